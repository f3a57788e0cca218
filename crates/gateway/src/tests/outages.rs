//! What pods get while 1Password is down, and afterwards.

use std::sync::Arc;
use std::time::Duration;

use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::failure_codes as codes;
use op_contract::rules::Rules;
use op_onepassword::store::StoreError;
use serde_json::json;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, advance, split};

const DB: &str = "op://k8s-shop/db/f";
const API: &str = "op://k8s-shop/api/f";
const HOUR: u64 = 3600;

/// The item `db` is cached, and `api` is not.
async fn running_gateway(kind: Kind) -> TestGateway {
    let gateway = TestGateway::new(kind);
    gateway.account().add_item("k8s-shop", "db");
    gateway.account().add_item("k8s-shop", "api");
    gateway.start_upkeep();
    assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db");
    advance(10).await;
    gateway
}

fn error_of_op(code: Code) -> StoreError {
    StoreError::Op(Box::new(Diagnostic::new(code, "op has failed").into()))
}

fn passing_faults() -> Vec<(Kind, StoreError)> {
    let of_connect = [408, 429, 503]
        .map(StoreError::NotSynced)
        .into_iter()
        .chain([StoreError::TimedOut { seconds: 10 }])
        .map(|error| (Kind::Connect, error));
    let of_op = [
        codes::UNREACHABLE,
        codes::NO_ANSWER,
        codes::RATE_LIMITED,
        codes::SIGN_IN_FAILED,
        codes::OP_FAILED,
    ]
    .map(|code| (Kind::ServiceAccount, error_of_op(code)));
    of_connect.chain(of_op).collect()
}

fn begin_outage(gateway: &TestGateway) {
    gateway.account().outage = Some(error_of_op(codes::UNREACHABLE));
}

async fn stale_seconds(gateway: &TestGateway) -> Option<u64> {
    let answer = gateway.answer("shop", json!({"references": [DB]})).await;
    assert!(answer.serves_every_entry());
    let source = answer.audit_entries[0].source.as_ref().unwrap();
    let seconds = split(&answer).0.stale_seconds;
    assert_eq!(source.is_stale.then_some(source.age_seconds), seconds);
    seconds
}

async fn must_wait(gateway: &TestGateway, reference: &str) -> bool {
    let answer = gateway.raw("shop", reference).await;
    answer.contains(r#""isPassing":true"#)
}

#[tokio::test(start_paused = true)]
async fn a_cached_item_is_served_and_another_waits_until_five_seconds_after_the_outage() {
    for (kind, fault) in passing_faults() {
        let gateway = running_gateway(kind).await;
        assert_eq!(stale_seconds(&gateway).await, None);
        gateway.account().outage = Some(fault.clone());
        let calls_before = gateway.account().calls;
        for step in 1..=200 {
            advance(18).await;
            assert_eq!(stale_seconds(&gateway).await, Some(18 * step), "{fault}");
            assert!(must_wait(&gateway, API).await, "{fault}");
            assert!(must_wait(&gateway, "op://k8s-shop/new/f").await, "{fault}");
        }
        let calls = gateway.account().calls - calls_before;
        assert!(kind == Kind::Connect || calls <= 10, "{fault}: {calls}");

        gateway.account().outage = None;
        advance(6).await;
        assert_eq!(gateway.read("shop", API).await, "k8s-shop.api", "{fault}");
        assert_eq!(stale_seconds(&gateway).await, None, "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_is_an_outage_that_ends_with_the_report_of_a_new_one() {
    let gateway = running_gateway(Kind::ServiceAccount).await;
    let report = |left: u64| json!([{"type": "account", "action": "read", "limit": 1000, "remaining": left}]);
    gateway.account().rate_limits = report(0);
    advance(HOUR).await;
    let calls_before = gateway.account().calls;
    assert!(stale_seconds(&gateway).await.is_some());
    assert_eq!(gateway.read("shop", API).await, "!rate-limited");
    assert!(must_wait(&gateway, API).await);
    assert_eq!(gateway.account().calls, calls_before);

    gateway.account().rate_limits = report(1000);
    advance(6).await;
    assert_eq!(gateway.read("shop", API).await, "k8s-shop.api");
}

#[tokio::test(start_paused = true)]
async fn an_op_that_cannot_report_its_limits_is_no_outage_and_costs_no_more() {
    let mut costs = Vec::new();
    for report_error in [None, Some(error_of_op(codes::OP_FAILED))] {
        let gateway = running_gateway(Kind::ServiceAccount).await;
        gateway.account().report_error = report_error;
        advance(3 * HOUR).await;
        assert_eq!(gateway.read("shop", API).await, "k8s-shop.api");
        costs.push(gateway.account().cost);
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_is_served_for_a_day_after_it_was_last_confirmed_however_long_ago_it_was_read() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        advance(30 * HOUR).await;
        begin_outage(&gateway);
        advance(22 * HOUR).await;
        assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db", "{kind:?}");
        advance(2 * HOUR).await;
        assert!(must_wait(&gateway, DB).await, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_no_pod_has_fetched_is_in_the_cache_with_its_attachment() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        let file = "op://k8s-shop/db/key";
        gateway.account().edit("db")["files"] = json!([{"id": "a", "name": "key", "size": 1}]);
        assert_eq!(gateway.read("shop", file).await, "x");
        gateway.account().edit("db")["files"] = json!([{"id": "b", "name": "key", "size": 2}]);
        advance(HOUR).await;
        begin_outage(&gateway);
        advance(10).await;
        assert_eq!(gateway.read("shop", file).await, "xx", "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_rules_hold_in_an_outage_and_a_one_time_password_waits() {
    for kind in BOTH {
        let mut gateway = running_gateway(kind).await;
        gateway.account().item("db")["fields"][0]["totp"] = "111111".into();
        let code = format!("{DB}?attribute=otp");
        assert_eq!(gateway.read("shop", &code).await, "111111");
        begin_outage(&gateway);
        advance(10).await;
        assert!(must_wait(&gateway, &code).await);

        let by_ids = {
            let vault = &gateway.account().vaults[0];
            format!(
                "op://{}/{}/f",
                vault.id,
                vault.items[0]["id"].as_str().unwrap()
            )
        };
        for reference in [DB, &by_ids] {
            assert_eq!(gateway.read("shop", reference).await, "k8s-shop.db");
            assert_eq!(gateway.read("bank", reference).await, "!not-allowed");
        }
        gateway.rules = Rules::default().into();
        assert_eq!(gateway.read("shop", DB).await, "!not-allowed");
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_deleted_in_an_outage_is_served_neither_after_it_nor_in_the_next() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        gateway.read("shop", API).await;
        begin_outage(&gateway);
        advance(10).await;
        gateway.read("shop", DB).await;
        gateway.account().item("db")["state"] = "DELETED".into();
        advance(60).await;
        gateway.account().outage = None;
        advance(6).await;
        assert_eq!(gateway.read("shop", DB).await, "!no-such-item", "{kind:?}");

        begin_outage(&gateway);
        advance(10).await;
        assert!(must_wait(&gateway, DB).await, "{kind:?}");
        assert_eq!(gateway.read("shop", API).await, "k8s-shop.api", "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_does_not_bring_back_what_a_revoked_token_or_a_withdrawn_vault_has_ended() {
    for kind in BOTH {
        for is_token_revoked in [true, false] {
            let gateway = running_gateway(kind).await;
            if is_token_revoked {
                gateway.account().outage = Some(StoreError::TokenRefused);
            } else {
                gateway.account().vaults.clear();
            }
            advance(HOUR).await;
            begin_outage(&gateway);
            advance(10).await;
            assert!(must_wait(&gateway, DB).await, "{kind:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_401_of_a_connect_that_has_restarted_does_not_empty_the_cache() {
    let gateway = running_gateway(Kind::Connect).await;
    begin_outage(&gateway);
    gateway.read("shop", DB).await;
    advance(3).await;
    gateway.account().outage = Some(StoreError::TokenRefused);
    let calls_before = gateway.account().calls;
    while gateway.account().calls == calls_before {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    begin_outage(&gateway);
    advance(10).await;
    assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db");
}

async fn await_hanging_calls(gateway: &TestGateway, count: usize) {
    while gateway.account().hanging_calls < count {
        tokio::task::yield_now().await;
    }
}

/// The clock stands still while a call hangs, so only the test moves it.
#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_delays_only_the_first_pod_and_its_late_answer_is_kept() {
    for kind in BOTH {
        let gateway = Arc::new(running_gateway(kind).await);
        gateway.account().set_value("db", "new");
        gateway.account().hangs = true;
        let shared = gateway.clone();
        let first = tokio::spawn(async move { shared.read("shop", DB).await });
        // First the request's own check hangs, and then the probe.
        for calls in [1, 2] {
            await_hanging_calls(&gateway, calls).await;
            tokio::time::advance(Duration::from_millis(3001)).await;
        }
        assert_eq!(first.await.unwrap(), "k8s-shop.db", "{kind:?}");
        assert!(stale_seconds(&gateway).await.is_some());
        assert_eq!(gateway.account().hanging_calls, 2);

        gateway.store.release_hanging_calls();
        advance(1).await;
        begin_outage(&gateway);
        advance(10).await;
        assert_eq!(gateway.read("shop", DB).await, "new", "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_another_item_does_not_make_a_copy_old() {
    let gateway = running_gateway(Kind::ServiceAccount).await;
    advance(29 * HOUR).await;
    gateway.account().item_lists_fail = true;
    gateway.account().set_value("api", "new");
    advance(HOUR).await;
    begin_outage(&gateway);
    assert!(stale_seconds(&gateway).await.unwrap() < 2 * HOUR);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_was_deleted_long_before_an_outage_is_not_served_in_it() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        gateway.account().item("db")["state"] = "DELETED".into();
        advance(8 * HOUR).await;
        begin_outage(&gateway);
        advance(10).await;
        assert!(must_wait(&gateway, DB).await, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_attachment_is_renewed_although_another_pod_has_fetched_the_edit_first() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        let file = "op://k8s-shop/db/key";
        gateway.account().edit("db")["files"] = json!([{"id": "a", "name": "key", "size": 1}]);
        assert_eq!(gateway.read("shop", file).await, "x");
        gateway.account().set_value("db", "new");
        advance(6).await;
        assert_eq!(gateway.read("shop", DB).await, "new");
        advance(HOUR).await;
        begin_outage(&gateway);
        assert_eq!(gateway.read("shop", file).await, "x", "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_vault_that_cannot_be_listed_after_an_outage_is_not_confirmed_by_its_version() {
    for kind in BOTH {
        let gateway = running_gateway(kind).await;
        begin_outage(&gateway);
        gateway.read("shop", DB).await;
        advance(60).await;
        gateway.account().item_lists_fail = true;
        gateway.account().outage = None;
        advance(25 * HOUR).await;
        assert!(gateway.read("shop", DB).await.starts_with('!'), "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_field_that_a_stale_copy_lacks_is_waited_for() {
    let gateway = running_gateway(Kind::Connect).await;
    let field = "op://k8s-shop/db/new";
    assert!(!must_wait(&gateway, field).await);
    begin_outage(&gateway);
    advance(10).await;
    assert!(must_wait(&gateway, field).await);
}

#[tokio::test(start_paused = true)]
async fn a_refused_token_stops_a_pod_only_once_the_probe_has_confirmed_it() {
    let gateway = running_gateway(Kind::Connect).await;
    gateway.account().outage = Some(StoreError::TokenRefused);
    assert!(must_wait(&gateway, DB).await);
    advance(2).await;
    assert!(!must_wait(&gateway, DB).await);
    assert_eq!(gateway.read("shop", DB).await, "!token-refused");
}

#[tokio::test(start_paused = true)]
async fn an_outdated_copy_is_marked_if_its_namespace_cannot_pay_for_the_edit() {
    let gateway = running_gateway(Kind::ServiceAccount).await;
    gateway.account().item("api")["fields"][0]["totp"] = "111111".into();
    while gateway.read("shop", &format!("{API}?attribute=otp")).await == "111111" {}
    gateway.account().set_value("db", "new");
    advance(10).await;
    assert!(stale_seconds(&gateway).await.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_read_that_hangs_while_the_probe_does_not_delays_a_cached_pod_by_ten_seconds() {
    let gateway = Arc::new(running_gateway(Kind::Connect).await);
    gateway.account().hanging_vault = Some("k8s-shop".into());
    let shared = gateway.clone();
    let pod = tokio::spawn(async move { shared.read("shop", DB).await });
    await_hanging_calls(&gateway, 1).await;
    // A small step at a time lets the probe answer before it is late.
    for _ in 0..105 {
        tokio::time::advance(Duration::from_millis(100)).await;
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    }
    let is_answered = pod.is_finished();
    gateway.store.release_hanging_calls();
    assert!(is_answered);
    assert_eq!(pod.await.unwrap(), "k8s-shop.db");
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_is_asked_about_again_when_it_is_to_start_over() {
    let gateway = running_gateway(Kind::ServiceAccount).await;
    let report = |left: u64| json!([{"type": "account", "action": "read", "limit": 1000, "remaining": left, "reset": 120}]);
    gateway.account().rate_limits = report(0);
    while gateway.cache.outage().is_none() {
        advance(1).await;
    }
    gateway.account().rate_limits = report(1000);
    advance(110).await;
    assert!(gateway.cache.outage().is_some());
    advance(11).await;
    assert!(gateway.cache.outage().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_name_that_the_listing_lacks_is_waited_for_if_the_check_has_failed() {
    let gateway = running_gateway(Kind::ServiceAccount).await;
    gateway.account().vault_lists_fail = true;
    assert!(must_wait(&gateway, "op://k8s-shop/new/f").await);
}
