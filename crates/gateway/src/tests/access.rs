//! What a caller learns beyond the values that it may read: nothing.

use serde_json::json;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, advance};

#[tokio::test(start_paused = true)]
async fn forbidden_and_missing_get_the_same_answer_and_cost_no_request() {
    for kind in BOTH {
        let gateway = TestGateway::new(kind);
        gateway.account().add_item("shared", "stripe");
        let payroll = gateway.account().add_item("shared", "payroll");
        let other_item = gateway.account().add_item("k8s-bank", "db");
        let other_vault = gateway.account().vaults[1].id.clone();
        let no_id = "z".repeat(26);
        assert_eq!(
            gateway.read("shop", "op://shared/stripe/f").await,
            "shared.stripe"
        );

        advance(30).await;
        let calls = gateway.account().calls;
        let refusal = gateway.raw("shop", "op://nowhere/db/f").await;
        assert!(
            refusal.contains("no rule allows it for namespace shop and service account default")
        );
        for (vault, item) in [
            ("k8s-bank", "db"),
            ("K8S-BANK", "db"),
            ("k8s-bnak", "db"),
            ("k8s-bank", &other_item),
            (&other_vault, "db"),
            (&other_vault, &other_item),
            (&no_id, &no_id),
            ("shared", "payroll"),
            ("shared", "payrol"),
            ("shared", &payroll),
            ("shared", &other_item),
            ("shared", &no_id),
        ] {
            let reference = format!("op://{vault}/{item}/f");
            assert_eq!(
                gateway.raw("shop", &reference).await,
                refusal,
                "{reference}"
            );
        }
        assert_eq!(gateway.account().calls, calls, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_name_that_the_caller_may_read_is_suggested() {
    let gateway = TestGateway::new(Kind::Connect);
    for (vault, title) in [
        ("shared", "stripe-live"),
        ("shared", "stripx"),
        ("k8s-shoq", "db"),
    ] {
        gateway.account().add_item(vault, title);
    }
    let close_to_allowed = gateway.raw("shop", "op://shared/stripe-liev/f").await;
    assert!(close_to_allowed.contains(r#""suggestion":"stripe-live""#));
    for reference in ["op://shared/stripe/f", "op://k8s-shop/db/f"] {
        let answer = gateway.raw("shop", reference).await;
        assert!(
            answer.contains("no-such-") && !answer.contains("suggestion"),
            "{answer}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_renamed_out_of_the_grants_is_not_served_by_its_old_name_or_its_id() {
    for kind in BOTH {
        let gateway = TestGateway::new(kind);
        gateway.account().add_item("shared", "stripe-old");
        let id = gateway.account().add_item("shared", "stripe");
        gateway.read("shop", "op://shared/stripe-old/f").await;
        // The listing is still fresh, so only the item itself can show that it has been renamed.
        gateway.account().edit("stripe")["title"] = "payroll".into();
        assert_eq!(
            gateway.read("shop", "op://shared/stripe/f").await,
            "!no-such-item"
        );
        let by_id = format!("op://shared/{id}/f");
        assert_eq!(gateway.read("shop", &by_id).await, "!not-allowed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_item_becomes_known_by_its_id_without_any_request_for_it() {
    for (kind, seconds) in [(Kind::Connect, 61), (Kind::ServiceAccount, 3601)] {
        let gateway = TestGateway::new(kind);
        gateway.account().add_item("shared", "stripe");
        gateway.start_upkeep();
        gateway.read("shop", "op://shared/stripe/f").await;
        let id = gateway.account().add_item("shared", "stripe-new");
        advance(seconds).await;
        let by_id = format!("op://shared/{id}/f");
        assert_eq!(gateway.read("shop", &by_id).await, "shared.stripe-new");
    }
}

#[tokio::test(start_paused = true)]
async fn an_attachment_needs_the_same_rule_as_its_item() {
    let gateway = TestGateway::new(Kind::Connect);
    gateway.account().add_item("k8s-bank", "tls");
    gateway.account().item("tls")["files"] = json!([{"id": "k", "name": "key", "size": 3}]);
    assert_eq!(gateway.read("bank", "op://k8s-bank/tls/key").await, "xxx");
    assert_eq!(
        gateway.read("shop", "op://k8s-bank/tls/key").await,
        "!not-allowed"
    );
}
