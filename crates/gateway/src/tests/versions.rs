//! What the restarter and the commands are told about the items in use.

use op_contract::gateway::versions::{Coverage, PodAccount, Purpose, UsedItem, VersionsRequest};
use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_onepassword::store::StoreError;
use serde_json::json;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, advance};

/// The item at `path`, as a pod of the namespace has it from the gateway.
pub fn used(namespace: &str, path: &str) -> UsedItem {
    UsedItem {
        reader: Some(PodAccount {
            namespace: namespace.into(),
            service_account: "default".into(),
        }),
        causes_restarts: true,
        ..UsedItem::named(ItemName::parse(path).unwrap())
    }
}

fn request(purpose: Purpose, items: &[UsedItem]) -> VersionsRequest {
    let items = items.to_vec();
    VersionsRequest { purpose, items }
}

fn gateway(kind: Kind) -> TestGateway {
    let gateway = TestGateway::new(kind);
    for (vault, title) in [
        ("k8s-shop", "db"),
        ("k8s-shop", "unused"),
        ("k8s-bank", "ledger"),
        ("unused", "other"),
    ] {
        gateway.account().add_item(vault, title);
    }
    gateway
}

#[tokio::test(start_paused = true)]
async fn a_poll_reads_what_pods_hold_and_the_rules_allow_and_a_check_reads_nothing() {
    for kind in BOTH {
        let gateway = gateway(kind);
        gateway.account().item("db")["files"] = json!([{"id": "a", "name": "key", "size": 2}]);
        gateway.account().item("db")["tags"] = json!(["operator.1password.io:ignore-secret"]);
        let items = [
            used("shop", "op://k8s-shop/db"),
            used("shop", "op://k8s-bank/ledger"),
            used("shop", "op://k8s-shop/typo"),
            UsedItem {
                reader: None,
                ..used("bank", "op://k8s-bank/ledger")
            },
        ];
        let (answer, _) = gateway.versions(&request(Purpose::Check, &items)).await;
        assert_eq!(answer.coverage[0], Some(Coverage::NotCached));
        assert_eq!(gateway.account().calls, 0);

        let (answer, _) = gateway.versions(&request(Purpose::Poll, &items)).await;
        let expected = [Coverage::Cached, Coverage::Refused, Coverage::Missing].map(Some);
        assert_eq!(answer.coverage, [&expected[..], &[None]].concat());
        assert_eq!(gateway.cache.item_count(), 1);
        assert!(answer.vaults[0].items[0].is_ignored);
        let text = json!(answer).to_string();
        assert!(text.contains("ledger") && !text.contains("unused") && !text.contains(".db"));

        gateway.account().outage = Some(StoreError::NotSynced(503));
        advance(3600).await;
        assert_eq!(gateway.read("shop", "op://k8s-shop/db/key").await, "xx");
        let (answer, _) = gateway.versions(&request(Purpose::Poll, &items)).await;
        assert!(answer.fault.is_some());
        assert_eq!(answer.coverage[0], Some(Coverage::Cached));
        advance(24 * 3600).await;
        let (answer, _) = gateway.versions(&request(Purpose::Check, &items)).await;
        assert_eq!(answer.coverage[0], Some(Coverage::Expired));
    }
}

#[tokio::test(start_paused = true)]
async fn a_floor_is_the_listed_version_of_an_item_that_the_gateway_has_read() {
    for kind in BOTH {
        let gateway = gateway(kind);
        let vault_id = gateway.account().vaults[0].id.clone();
        let item_id: String = gateway.account().item("db")["id"].as_str().unwrap().into();
        let poll_holding = |version| {
            let mut item = used("shop", "op://k8s-shop/db");
            item.held = Some(ItemVersion {
                vault_id: vault_id.clone(),
                item_id: item_id.clone(),
                version: Some(version),
            });
            request(Purpose::Poll, &[item])
        };
        assert_eq!(gateway.versions(&poll_holding(1)).await.1, []);

        gateway.account().set_value("db", "new");
        advance(900).await;
        let (answer, floors) = gateway.versions(&poll_holding(1)).await;
        assert_eq!(answer.vaults[0].items[0].version, Some(2));
        assert_eq!(floors, [(format!("{vault_id}/{item_id}"), 2)]);
        assert_eq!(gateway.versions(&poll_holding(2)).await.1, []);
        let unknown = request(Purpose::Poll, &[used("shop", "op://k8s-shop/db")]);
        for poll in [poll_holding(999), unknown] {
            assert_eq!(gateway.versions(&poll).await.1, floors);
        }
        gateway.account().outage = Some(StoreError::NotSynced(503));
        assert_eq!(gateway.read("shop", "op://k8s-shop/db/f").await, "new");
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_that_the_gateway_cannot_afford_to_read_is_marked() {
    let gateway = gateway(Kind::ServiceAccount);
    gateway.account().item("db")["fields"][0]["totp"] = "111111".into();
    let code = "op://k8s-shop/db/f?attribute=otp";
    while gateway.read("shop", code).await == "111111" {}
    gateway.account().set_value("db", "new");
    advance(900).await;
    let poll = request(Purpose::Poll, &[used("shop", "op://k8s-shop/db")]);
    let (answer, _) = gateway.versions(&poll).await;
    assert_eq!(answer.coverage, [Some(Coverage::Outdated)]);

    advance(24 * 3600).await;
    let (answer, _) = gateway
        .versions(&request(Purpose::Check, &poll.items))
        .await;
    assert_eq!(answer.coverage, [Some(Coverage::NotCached)]);
}

#[tokio::test(start_paused = true)]
async fn polls_leave_the_checks_to_pods_and_a_person_is_told_when_they_are_used_up() {
    let gateway = gateway(Kind::ServiceAccount);
    let items = [used("shop", "op://k8s-shop/db")];
    for _ in 0..120 {
        gateway.versions(&request(Purpose::Poll, &items)).await;
        advance(60).await;
    }
    for value in ["second", "third"] {
        gateway.account().set_value("db", value);
        advance(6).await;
        assert_eq!(gateway.read("shop", "op://k8s-shop/db/f").await, value);
    }

    let mut ages = Vec::new();
    for _ in 0..20 {
        advance(6).await;
        let (answer, _) = gateway.versions(&request(Purpose::ListStale, &items)).await;
        ages.push(answer.unchecked_seconds);
    }
    assert!(ages[0].is_none() && ages[19] > Some(5), "{ages:?}");
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_crashes_all_day_leaves_the_other_teams_their_quota() {
    let mut gateway = gateway(Kind::ServiceAccount);
    let mut items = Vec::new();
    for number in 0..100 {
        gateway
            .account()
            .add_item("k8s-shop", &format!("i{number}"));
        items.push(used("shop", &format!("op://k8s-shop/i{number}")));
    }
    // Two replicas that are each restarted every five minutes.
    for _ in 0..24 * 24 - 1 {
        let restarted = gateway.new_follower();
        restarted.take_over_from(&gateway);
        let left = 1000 - gateway.account().cost;
        gateway.account().rate_limits =
            json!([{"type": "account", "action": "read", "limit": 1000, "remaining": left}]);
        gateway = restarted;
        gateway.start_upkeep();
        advance(1).await;
        gateway.versions(&request(Purpose::Poll, &items)).await;
        gateway.read("shop", "op://k8s-shop/db/f").await;
        // The process is gone, so its time passes only for the saved budget.
        gateway.cache.set_reader(false);
        advance(149).await;
    }
    let cost = gateway.account().cost;
    assert!(cost < 700, "{cost}");
    gateway.cache.set_reader(true);
    let value = gateway.read("bank", "op://k8s-bank/ledger/f").await;
    assert_eq!(value, "k8s-bank.ledger");
}

#[tokio::test(start_paused = true)]
async fn an_edit_counts_as_cached_only_with_the_attachments_that_pods_have_used() {
    let gateway = gateway(Kind::ServiceAccount);
    let files = |size: u64| json!([{"id": "a", "name": "key", "size": size}, {"id": "b", "name": "unused", "size": 1}]);
    gateway.account().item("db")["files"] = files(1);
    gateway.read("shop", "op://k8s-shop/db/key").await;
    gateway.account().edit("db")["files"] = files(2);
    advance(10).await;
    gateway.read("shop", "op://k8s-shop/db/f").await;

    let items = [used("shop", "op://k8s-shop/db")];
    let (answer, _) = gateway.versions(&request(Purpose::Check, &items)).await;
    assert_eq!(answer.coverage, [Some(Coverage::NotCached)]);
    let calls = gateway.account().calls;
    let (answer, _) = gateway.versions(&request(Purpose::Poll, &items)).await;
    assert_eq!(answer.coverage, [Some(Coverage::Cached)]);
    assert_eq!(gateway.account().calls, calls + 1);
}

/// The clock stands still while a call hangs, so only the test moves it.
#[tokio::test(start_paused = true)]
async fn a_namespace_whose_reads_hang_does_not_keep_the_poll_from_anothers_items() {
    let gateway = std::sync::Arc::new(gateway(Kind::Connect));
    let mut items = Vec::new();
    for title in ["a", "b", "c"] {
        gateway.account().add_item("k8s-bank", title);
        items.push(used("bank", &format!("op://k8s-bank/{title}")));
    }
    items.push(used("shop", "op://k8s-shop/db"));
    gateway.account().hanging_vault = Some("k8s-bank".into());
    let shared = gateway.clone();
    let poll = tokio::spawn(async move { shared.versions(&request(Purpose::Poll, &items)).await });
    while gateway.account().hanging_calls == 0 {
        tokio::task::yield_now().await;
    }
    for _ in 0..250 {
        tokio::time::advance(std::time::Duration::from_millis(100)).await;
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    }
    gateway.store.release_hanging_calls();
    assert_eq!(poll.await.unwrap().0.coverage[3], Some(Coverage::Cached));
}
