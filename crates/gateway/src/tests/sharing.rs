//! What a replica serves from the copies that it has pulled from another.

use std::collections::HashMap;

use op_onepassword::store::StoreError;
use serde_json::json;
use tokio::time::Instant;

use super::fake_store::{BOTH, Kind};
use super::harness::{TestGateway, advance, split};
use crate::cache::{Cursor, floor_key};
use crate::replicas::protocol::Page;

const DB: &str = "op://k8s-shop/db/f";
const API: &str = "op://k8s-shop/api/f";
const WAITS: &str = "!gateway-busy";

/// A leader that has served `db` and `api`, and a follower that has pulled from it.
async fn pair(kind: Kind) -> (TestGateway, TestGateway) {
    let leader = TestGateway::new(kind);
    leader.account().add_item("k8s-shop", "db");
    leader.account().add_item("k8s-shop", "api");
    leader.start_upkeep();
    leader.read_all("shop", &[DB.into(), API.into()]).await;
    let follower = leader.new_follower();
    follower.pull_all(&leader);
    advance(10).await;
    (leader, follower)
}

#[tokio::test(start_paused = true)]
async fn a_copy_gives_every_value_that_the_original_does_and_costs_nothing() {
    for kind in BOTH {
        let leader = TestGateway::new(kind);
        leader.account().add_item("k8s-shop", "db");
        let section = json!({"id": "s", "label": "Section"});
        let members = json!({
            "urls": [{"label": "site", "primary": true, "href": "https://db.example"}],
            "sections": [section],
            "fields": [
                {"id": "p", "type": "CONCEALED", "purpose": "PASSWORD", "label": "password", "value": "a\"\n\u{0}é"},
                {"id": "g", "label": "g", "value": "in section", "section": {"id": "s"}},
                {"id": "empty"},
                {"id": "otp", "type": "OTP", "value": "seed", "totp": "987654"},
            ],
            "files": [{"id": "k", "name": "key", "size": 3, "section": section}],
        });
        for (name, member) in members.as_object().unwrap() {
            leader.account().item("db")[name] = member.clone();
        }
        let references = ["password", "Section/g", "Section/key", "p?attribute=type"];
        let request = json!({
            "references": references.map(|rest| format!("op://k8s-shop/db/{rest}")),
            "items": [{"vault": "k8s-shop", "item": "db", "withAttachments": true}],
        });
        let original = leader.answer("shop", request.clone()).await;
        assert!(original.serves_every_entry());

        let calls = leader.account().calls;
        let follower = leader.new_follower();
        follower.pull_all(&leader);
        assert_eq!(follower.answer("shop", request).await.body, original.body);
        assert_eq!(leader.account().calls, calls);
        assert_eq!(follower.read("bank", DB).await, "!not-allowed");
        let page = json!(leader.cache.changes_after(Cursor::default()));
        assert!(!page.to_string().contains("987654"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_keeps_its_age_through_any_number_of_replicas_until_max_stale() {
    for kind in BOTH {
        let (mut last, _) = pair(kind).await;
        last.cache.set_reader(false);
        for hours in 1..24 {
            advance(3600).await;
            let next = last.new_follower();
            next.pull_all(&last);
            last.pull_all(&next);
            let answer = next.answer("shop", json!({"references": [DB]})).await;
            assert_eq!(split(&answer).0.stale_seconds, Some(hours * 3600 + 10));
            last = next;
        }
        advance(3600).await;
        assert_eq!(last.read("shop", DB).await, WAITS);
    }
}

#[tokio::test(start_paused = true)]
async fn the_leaders_checks_keep_a_followers_copy_young() {
    for kind in BOTH {
        let (leader, follower) = pair(kind).await;
        let mut cursor = Cursor::default();
        follower.pull(&leader, &mut cursor);
        advance(30 * 3600).await;
        assert_eq!(follower.pull(&leader, &mut cursor), 2, "only the listings");
        assert_eq!(follower.read("shop", DB).await, "k8s-shop.db");
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_keeps_a_young_copy_of_an_item_whose_edit_is_listed_but_not_read() {
    let (leader, follower) = pair(Kind::ServiceAccount).await;
    let mut cursor = Cursor::default();
    for _ in 0..72 {
        follower.pull(&leader, &mut cursor);
        advance(3600).await;
    }
    leader.account().set_value("db", "new");
    leader.read("shop", API).await;
    follower.pull(&leader, &mut cursor);
    assert_eq!(follower.read("shop", DB).await, "k8s-shop.db");
}

#[tokio::test(start_paused = true)]
async fn a_stored_page_of_version_1_is_merged_whole() {
    let page = include_str!("../../../../tests/stored/gateway-page-v1.json");
    let page: Page = serde_json::from_str(page).unwrap();
    let replica = TestGateway::new(Kind::Connect).new_follower();
    replica.cache.adopt_health(&page.changes);
    replica.cache.merge(page.changes, Instant::now());
    let references = [DB, "op://k8s-shop/db/Keys/key"].map(String::from);
    let values = replica.read_all("shop", &references).await;
    assert_eq!(values, ["s3cret", "bytes"].map(|value| Ok(value.into())));
    assert!(
        replica
            .raw("shop", DB)
            .await
            .contains(r#""staleSeconds":90"#)
    );
    assert!(replica.raw("shop", API).await.contains("answers 503"));
}

#[tokio::test(start_paused = true)]
async fn a_leader_with_an_empty_cache_takes_nothing_away_and_gets_everything() {
    let (leader, follower) = pair(Kind::Connect).await;
    leader.account().outage = Some(StoreError::NotSynced(503));
    let restarted = TestGateway::with_store(leader.store.clone());
    follower.pull_all(&restarted);
    restarted.pull_all(&follower);
    for replica in [follower, restarted] {
        assert_eq!(replica.read("shop", DB).await, "k8s-shop.db");
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_behind_brings_back_neither_an_old_version_nor_what_is_gone() {
    for kind in BOTH {
        for change in ["edit", "deletion", "vault", "token"] {
            let (leader, behind) = pair(kind).await;
            match change {
                "edit" => leader.account().set_value("db", "new"),
                "deletion" => leader.account().edit("db")["state"] = "DELETED".into(),
                "vault" => leader.account().vaults.clear(),
                _ => leader.account().outage = Some(StoreError::TokenRefused),
            }
            leader.read("shop", DB).await;
            advance(10).await;
            leader.cache.set_reader(false);
            leader.pull_all(&behind);
            behind.pull_all(&leader);
            advance(10).await;

            let expected_items = match change {
                "edit" => 2,
                "deletion" => 1,
                _ => 0,
            };
            for replica in [&leader, &behind] {
                let value = replica.read("shop", DB).await;
                let is_right = value == "new" || (change != "edit" && value.starts_with('!'));
                assert!(is_right, "{kind:?} {change}: {value}");
                assert_eq!(replica.cache.item_count(), expected_items, "{change}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_only_a_read_has_shown_to_be_gone_is_forgotten_by_the_follower_too() {
    let (leader, follower) = pair(Kind::Connect).await;
    leader.account().item("db")["state"] = "DELETED".into();
    leader.account().item_lists_fail = true;
    assert!(leader.read("shop", DB).await.starts_with('!'));
    follower.pull_all(&leader);
    assert_eq!(follower.read("shop", DB).await, WAITS);
    assert_eq!(follower.read("shop", API).await, "k8s-shop.api");
}

#[tokio::test(start_paused = true)]
async fn a_new_token_fills_the_followers_cache_again() {
    let (leader, follower) = pair(Kind::Connect).await;
    let mut cursor = Cursor::default();
    leader.account().outage = Some(StoreError::TokenRefused);
    leader.read("shop", DB).await;
    advance(10).await;
    follower.pull(&leader, &mut cursor);
    leader.account().outage = None;
    advance(10).await;
    leader.read("shop", DB).await;
    follower.pull(&leader, &mut cursor);
    assert_eq!(follower.read("shop", DB).await, "k8s-shop.db");
    assert_eq!(follower.read("shop", API).await, WAITS);
}

#[tokio::test(start_paused = true)]
async fn a_large_cache_comes_in_pages_and_two_replicas_then_fall_silent() {
    let leader = TestGateway::new(Kind::Connect);
    let references: Vec<String> = (0..40).map(|n| format!("op://k8s-shop/i{n}/f")).collect();
    let vault = leader.account().add_vault("k8s-shop");
    for number in 0..40 {
        let (title, value) = (format!("i{number}"), "x".repeat(100_000));
        leader.account().add_item_at(vault, &title, &value);
    }
    leader.read_all("shop", &references).await;
    assert!(leader.cache.changes_after(Cursor::default()).has_more);

    let follower = leader.new_follower();
    let [mut there, mut back] = [Cursor::default(); 2];
    assert_eq!(follower.pull(&leader, &mut there), 42);
    assert_eq!(follower.cache.item_count(), 40);
    leader.pull(&follower, &mut back);
    assert_eq!(follower.pull(&leader, &mut there), 0);
    assert_eq!(leader.pull(&follower, &mut back), 0);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_behind_serves_nothing_below_a_floor_and_reads_it_when_it_may() {
    for kind in BOTH {
        let (leader, behind) = pair(kind).await;
        leader.account().set_value("db", "new");
        let vault = leader.account().vaults[0].clone();
        let key = floor_key(&vault.id, vault.items[0]["id"].as_str().unwrap());
        behind.cache.set_floors(HashMap::from([(key, 2)]));
        assert_eq!(behind.read("shop", DB).await, WAITS);
        assert_eq!(behind.read("shop", API).await, "k8s-shop.api");

        // With a quota, the listing that shows the edit may not be affordable.
        leader.account().vault_lists_fail = kind == Kind::ServiceAccount;
        behind.take_over_from(&leader);
        assert_eq!(behind.read("shop", DB).await, "new");
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_takes_over_in_an_outage_knows_of_it_and_sees_its_end() {
    for kind in BOTH {
        let (leader, follower) = pair(kind).await;
        follower.start_upkeep();
        leader.account().outage = Some(StoreError::NotSynced(503));
        leader.read("shop", DB).await;
        advance(10).await;
        let page = leader.cache.changes_after(Cursor::default());
        follower.cache.adopt_health(&page);
        assert!(follower.cache.outage().is_some(), "{kind:?}");

        follower.take_over_from(&leader);
        leader.account().item("db")["state"] = "DELETED".into();
        leader.account().outage = None;
        advance(6).await;
        assert_eq!(follower.read("shop", DB).await, "!no-such-item");
    }
}
