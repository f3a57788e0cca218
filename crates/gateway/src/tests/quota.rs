//! What the gateway takes from a service account's quota, on the smallest plan of 1,000 requests a
//! day.

use serde_json::json;

use super::fake_store::Kind;
use super::harness::{TestGateway, advance};

const DB: &str = "op://k8s-shop/db/f";
const MINUTES_IN_A_DAY: u64 = 24 * 60;

fn gateway() -> TestGateway {
    let gateway = TestGateway::new(Kind::ServiceAccount);
    gateway.account().add_item("k8s-shop", "db");
    gateway
}

fn take_cost(gateway: &TestGateway) -> u64 {
    std::mem::take(&mut gateway.account().cost)
}

#[tokio::test(start_paused = true)]
async fn an_item_is_read_only_when_its_version_has_moved() {
    let gateway = gateway();
    gateway.account().add_item("k8s-shop", "api");
    gateway.read("shop", DB).await;
    assert_eq!(take_cost(&gateway), 1 + 2 + 2);
    for (edited, cost) in [(None, 1), (Some("api"), 1 + 2), (Some("db"), 1 + 2 + 2)] {
        if let Some(title) = edited {
            gateway.account().set_value(title, "new");
        }
        advance(10).await;
        gateway.read("shop", DB).await;
        assert_eq!(take_cost(&gateway), cost, "{edited:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_day_of_constant_fetches_and_edits_leaves_half_of_the_quota() {
    let gateway = gateway();
    gateway.account().add_item("k8s-shop", "busy");
    gateway.start_upkeep();
    let mut minutes_with_an_old_value = 0;
    for minute in 0..MINUTES_IN_A_DAY {
        gateway.account().set_value("busy", "new");
        if minute == 600 {
            gateway.account().set_value("db", "edited");
        }
        let value = gateway.read("shop", DB).await;
        assert!(!value.starts_with('!'), "{value}");
        minutes_with_an_old_value += u32::from(minute >= 600 && value != "edited");
        advance(60).await;
    }
    // Once the checks are used up, the namespace pays for listing its busy vault.
    assert!(take_cost(&gateway) <= 500);
    assert!(
        minutes_with_an_old_value <= 25,
        "{minutes_with_an_old_value}"
    );
}

#[tokio::test(start_paused = true)]
async fn names_that_do_not_exist_are_answered_from_the_listing() {
    let gateway = gateway();
    let missing: Vec<_> = (0..20)
        .map(|item| format!("op://k8s-shop/no-{item}/f"))
        .collect();
    for _ in 0..MINUTES_IN_A_DAY {
        let outcomes = gateway.read_all("shop", &missing).await;
        assert_eq!(outcomes[19], Err("no-such-item".into()));
        advance(60).await;
    }
    assert!(take_cost(&gateway) <= 250 + 51);
}

#[tokio::test(start_paused = true)]
async fn a_namespace_finds_its_new_item_although_another_has_used_up_the_checks() {
    let gateway = gateway();
    gateway.account().add_item("k8s-bank", "ledger");
    gateway.read("shop", DB).await;
    for _ in 0..100 {
        advance(6).await;
        gateway.read("bank", "op://k8s-bank/typo/f").await;
    }
    gateway.account().add_item("k8s-shop", "new");
    advance(6).await;
    assert_eq!(
        gateway.read("shop", "op://k8s-shop/new/f").await,
        "k8s-shop.new"
    );
}

#[tokio::test(start_paused = true)]
async fn a_namespace_that_reads_without_end_is_stopped_and_the_others_are_not() {
    let gateway = gateway();
    gateway.account().add_item("k8s-bank", "login");
    gateway.account().item("login")["fields"][0]["totp"] = "123456".into();
    let code = "op://k8s-bank/login/f?attribute=otp";
    for _ in 0..1000 {
        gateway.read("bank", code).await;
    }
    assert_eq!(gateway.read("bank", code).await, "!rate-limited");
    assert!(take_cost(&gateway) <= 1000 / 4 + 1);
    assert_eq!(
        gateway.read("bank", "op://k8s-bank/login/f").await,
        "k8s-bank.login"
    );
    assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db");
    advance(24 * 3600).await;
    assert_eq!(gateway.read("bank", code).await, "123456");
}

#[tokio::test(start_paused = true)]
async fn the_upkeep_of_many_busy_vaults_stays_within_the_checks() {
    let gateway = gateway();
    let teams: Vec<String> = (0..20).map(|team| format!("team{team}")).collect();
    for team in &teams {
        gateway.account().add_item(&format!("k8s-{team}"), team);
    }
    for team in &teams {
        let value = gateway
            .read(team, &format!("op://k8s-{team}/{team}/f"))
            .await;
        assert!(value.starts_with("k8s-"), "{value}");
    }
    take_cost(&gateway);
    gateway.start_upkeep();
    for _ in 0..24 {
        for team in &teams {
            gateway.account().set_value(team, "new");
        }
        advance(3600).await;
    }
    assert!(take_cost(&gateway) <= 250);
}

#[tokio::test(start_paused = true)]
async fn edits_in_many_vaults_do_not_hold_back_the_next_check_for_hours() {
    let gateway = gateway();
    let teams: Vec<String> = (0..30).map(|team| format!("team{team}")).collect();
    for team in &teams {
        gateway.account().add_item(&format!("k8s-{team}"), team);
    }
    for (value, minutes) in [("first", 1), ("second", 1), ("third", 90)] {
        for team in &teams {
            gateway.account().set_value(team, value);
        }
        advance(60 * minutes).await;
        for team in &teams {
            let reference = format!("op://k8s-{team}/{team}/f");
            assert_eq!(gateway.read(team, &reference).await, value);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_keeps_failing_is_not_paid_for_all_day() {
    for is_cached in [false, true] {
        let gateway = gateway();
        if is_cached {
            gateway.read("shop", DB).await;
            gateway.account().set_value("db", "new");
            gateway.account().item_lists_fail = true;
        } else {
            gateway.account().vault_lists_fail = true;
        }
        for _ in 0..MINUTES_IN_A_DAY {
            advance(60).await;
            gateway.read("shop", DB).await;
        }
        // The checks and the namespace's own share.
        assert!(take_cost(&gateway) <= 250 + 250, "{is_cached}");

        gateway.account().vault_lists_fail = false;
        gateway.account().item_lists_fail = false;
        advance(600).await;
        assert!(!gateway.read("shop", DB).await.starts_with('!'));
    }
}

#[tokio::test(start_paused = true)]
async fn one_failed_check_stops_no_pod_and_a_failed_listing_is_soon_tried_again() {
    let gateway = gateway();
    gateway.read("shop", DB).await;
    gateway.account().vault_lists_fail = true;
    advance(20).await;
    assert_eq!(gateway.read("shop", DB).await, "k8s-shop.db");

    gateway.account().vault_lists_fail = false;
    gateway.account().item_lists_fail = true;
    gateway.account().set_value("db", "new");
    advance(5).await;
    assert!(gateway.raw("shop", DB).await.contains("staleSeconds"));
    gateway.account().item_lists_fail = false;
    advance(5).await;
    assert_eq!(gateway.read("shop", DB).await, "new");
}

#[tokio::test(start_paused = true)]
async fn a_namespace_gets_its_share_of_an_hourly_limit_again_each_hour() {
    let gateway = gateway();
    gateway.account().rate_limits = json!([
        {"type": "token", "action": "read", "limit": 1000, "remaining": 1000},
        {"type": "account", "action": "read_write", "limit": 50_000, "remaining": 50_000},
    ]);
    gateway.account().item("db")["fields"][0]["totp"] = "123456".into();
    gateway.start_upkeep();
    for _ in 0..3 {
        advance(3601).await;
        take_cost(&gateway);
        while gateway.read("shop", &format!("{DB}?attribute=otp")).await == "123456" {}
        assert!((240..=260).contains(&take_cost(&gateway)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_made_before_the_first_report_costs_no_more_than_the_real_plan_says() {
    let gateway = gateway();
    gateway.read("shop", DB).await;
    gateway.account().rate_limits = json!([
        {"type": "account", "action": "read_write", "limit": 50_000, "remaining": 50_000},
    ]);
    gateway.start_upkeep();
    gateway.account().set_value("db", "new");
    advance(5).await;
    assert_eq!(gateway.read("shop", DB).await, "new");
}
