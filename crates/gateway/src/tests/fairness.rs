//! One namespace cannot take what another needs.

use std::sync::Arc;

use serde_json::json;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, split};

/// The clock stands still while a call hangs, so the other namespace cannot be served by waiting.
#[tokio::test(start_paused = true)]
async fn a_flood_of_calls_that_hang_does_not_hold_up_another_namespace() {
    for kind in BOTH {
        let gateway = Arc::new(TestGateway::new(kind));
        gateway.account().add_item("k8s-shop", "db");
        gateway.account().hanging_vault = Some("k8s-flood".into());
        let mut flood = tokio::task::JoinSet::new();
        for number in 0..40 {
            gateway.account().add_item("k8s-flood", &number.to_string());
        }
        for number in 0..200 {
            let (gateway, reference) =
                (gateway.clone(), format!("op://k8s-flood/{}/f", number % 40));
            flood.spawn(async move { gateway.read("flood", &reference).await });
        }
        let calls_in_a_lane = if kind == Kind::Connect { 4 } else { 2 };
        while gateway.account().hanging_calls < calls_in_a_lane {
            tokio::task::yield_now().await;
        }
        assert_eq!(
            gateway.read("shop", "op://k8s-shop/db/f").await,
            "k8s-shop.db"
        );
        assert_eq!(gateway.account().hanging_calls, calls_in_a_lane);

        gateway.store.release_hanging_calls();
        assert!(
            flood
                .join_all()
                .await
                .iter()
                .all(|value| value.starts_with("k8s-flood."))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn answers_that_are_never_read_take_only_their_own_namespaces_memory() {
    let gateway = TestGateway::new(Kind::Connect);
    for namespace in ["flood", "shop"] {
        gateway
            .account()
            .add_item(&format!("k8s-{namespace}"), namespace);
        gateway.account().item(namespace)["files"] =
            json!([{"id": "b", "name": "big", "size": 7 << 20}]);
    }
    let big = "op://k8s-flood/flood/big";
    let mut unread = Vec::new();
    for _ in 0..4 {
        let answer = gateway.answer("flood", json!({"references": [big]})).await;
        assert_eq!(split(&answer).1.len(), 7 << 20);
        unread.push(answer);
    }
    assert_eq!(gateway.read("flood", big).await, "!gateway-busy");
    assert_eq!(
        gateway.read("shop", "op://k8s-shop/shop/big").await.len(),
        7 << 20
    );

    unread.clear();
    let outcomes = gateway.read_all("flood", &vec![big.to_owned(); 5]).await;
    assert!(outcomes[3].is_ok());
    assert_eq!(outcomes[4], Err("value-too-large".into()));
}

/// This runtime has one thread, so the other namespace runs only where the flood gives way.
#[tokio::test(start_paused = true)]
async fn a_request_with_thousands_of_entries_gives_way_after_each() {
    let gateway = Arc::new(TestGateway::new(Kind::Connect));
    gateway.account().add_item("k8s-flood", "db");
    gateway.read("flood", "op://k8s-flood/db/f").await;
    let missing = (0..2000).map(|number| format!("op://k8s-flood/no-{number}/f"));
    for request in [
        json!({"items": vec![json!({"vault": "k8s-flood", "item": "db"}); 2000]}),
        json!({"references": missing.collect::<Vec<_>>()}),
    ] {
        let gateway = gateway.clone();
        let flood = tokio::spawn(async move { gateway.answer("flood", request).await });
        let mut turns_of_others = 0;
        while !flood.is_finished() {
            turns_of_others += 1;
            tokio::task::yield_now().await;
        }
        assert!(turns_of_others >= 500, "{turns_of_others}");
    }
}
