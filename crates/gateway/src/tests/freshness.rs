//! When a change in 1Password reaches a pod.

use op_onepassword::store::StoreError;
use serde_json::json;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, advance};

const DB: &str = "op://k8s-shop/db/f";

async fn with_cached_item(kind: Kind) -> TestGateway {
    let gateway = TestGateway::new(kind);
    gateway.account().add_item("k8s-shop", "db");
    assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db");
    gateway
}

#[tokio::test(start_paused = true)]
async fn an_edit_or_a_new_item_is_served_five_seconds_later() {
    for kind in BOTH {
        for has_content_version in [true, false] {
            let gateway = TestGateway::new(kind);
            gateway.account().add_item("k8s-shop", "db");
            if !has_content_version {
                gateway.account().vaults[0].content_version = None;
            }
            gateway.read("shop", DB).await;
            gateway.account().set_value("db", "new");
            advance(5).await;
            assert_eq!(gateway.read("shop", DB).await, "new", "{kind:?}");
            gateway.account().add_item("k8s-shop", "api");
            gateway.account().add_item("k8s-late", "api");
            advance(5).await;
            assert_eq!(
                gateway.read("shop", "op://k8s-shop/api/f").await,
                "k8s-shop.api"
            );
            assert_eq!(
                gateway.read("late", "op://k8s-late/api/f").await,
                "k8s-late.api"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn requests_at_the_same_time_share_their_calls() {
    for kind in BOTH {
        let gateway = TestGateway::new(kind);
        gateway.account().add_item("k8s-shop", "db");
        let reads = futures::future::join_all((0..50).map(|_| gateway.read("shop", DB))).await;
        assert_eq!(reads, ["k8s-shop.db"; 50]);
        assert_eq!(gateway.account().calls, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn an_archived_item_goes_although_its_vault_looks_unchanged() {
    for (kind, seconds) in [(Kind::Connect, 5), (Kind::ServiceAccount, 6 * 3600 + 1)] {
        let gateway = with_cached_item(kind).await;
        gateway.account().item("db")["state"] = "ARCHIVED".into();
        advance(seconds).await;
        assert_eq!(gateway.read("shop", DB).await, "!no-such-item");
    }
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_vault_and_a_revoked_token_end_the_serving() {
    for kind in BOTH {
        let gateway = with_cached_item(kind).await;
        gateway.account().outage = Some(StoreError::TokenRefused);
        for _ in 0..30 {
            advance(5).await;
            assert_eq!(gateway.read("shop", DB).await, "!token-refused");
        }
        gateway.account().outage = None;
        gateway.account().vaults.clear();
        advance(5).await;
        assert_eq!(gateway.read("shop", DB).await, "!no-such-vault");
    }
}

#[tokio::test(start_paused = true)]
async fn a_one_time_password_is_never_served_from_the_cache() {
    for kind in BOTH {
        let gateway = with_cached_item(kind).await;
        for code in ["111111", "222222"] {
            gateway.account().item("db")["fields"][0]["totp"] = code.into();
            assert_eq!(
                gateway.read("shop", &format!("{DB}?attribute=otp")).await,
                code
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_of_connect_that_lags_does_not_bring_an_old_value_back() {
    let gateway = with_cached_item(Kind::Connect).await;
    let old = gateway.account().vaults.clone();
    gateway.account().set_value("db", "new");
    advance(5).await;
    assert_eq!(gateway.read("shop", DB).await, "new");
    gateway.account().vaults = old;
    advance(5).await;
    assert_eq!(gateway.read("shop", DB).await, "new");
    advance(61).await;
    assert_eq!(gateway.read("shop", DB).await, "new");
}

#[tokio::test(start_paused = true)]
async fn one_answer_never_has_two_versions_of_an_item() {
    let gateway = with_cached_item(Kind::Connect).await;
    gateway.account().edit("db")["fields"][0]["totp"] = json!("111111");
    // The first spelling is served from the cache, and the code makes the second read anew.
    let references = ["op://k8s-shop/DB/f".into(), format!("{DB}?attribute=otp")];
    let outcomes = gateway.read_all("shop", &references).await;
    assert_eq!(outcomes[1], Err("server-error".into()));
    assert!(
        gateway
            .read_all("shop", &references)
            .await
            .iter()
            .all(Result::is_ok)
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_asked_for_again_by_each_reference() {
    for kind in BOTH {
        let gateway = TestGateway::new(kind);
        gateway.account().outage = Some(StoreError::NotSynced(503));
        let references: Vec<_> = (0..100)
            .map(|item| format!("op://k8s-shop/{item}/f"))
            .collect();
        assert!(
            gateway
                .read_all("shop", &references)
                .await
                .iter()
                .all(Result::is_err)
        );
        assert_eq!(gateway.account().calls, 1);
        assert!(
            gateway
                .raw("shop", DB)
                .await
                .contains(r#""isPassing":true"#)
        );
    }
}
