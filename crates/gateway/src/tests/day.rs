//! A simulated day of a busy cluster with two replicas and a service account. `make bench-quota`
//! prints its figures for more seeds.
//!
//! 600 pods use 100 items in 5 vaults. They start with an empty cache, and are all replaced within
//! the next five minutes. Each minute, 50 sidecars refresh, a `CronJob` runs and the restarter polls.
//! Ten items are edited, and their pods restarted. At noon the other replica takes over.

use std::collections::BTreeMap;

use op_contract::gateway::versions::{Purpose, VersionsRequest};
use serde_json::json;

use super::fake_store::Kind;
use super::harness::{TestGateway, advance};
use super::versions::used;
use crate::cache::Cursor;

const PODS: usize = 600;
const ITEMS: usize = 100;
const SIDECARS: usize = 50;
const EDITS: usize = 10;
const MINUTES: usize = 24 * 60;

#[derive(Clone, Copy)]
struct Plan {
    daily: u64,
    hourly: u64,
    /// The manual's limits, for pods and for the restarter.
    most_minutes_unseen: [usize; 2],
}

const PLANS: [Plan; 3] = [
    Plan {
        daily: 1000,
        hourly: 1000,
        most_minutes_unseen: [22, 45],
    },
    Plan {
        daily: 5000,
        hourly: 1000,
        most_minutes_unseen: [5, 10],
    },
    Plan {
        daily: 50_000,
        hourly: 10_000,
        most_minutes_unseen: [1, 1],
    },
];

#[derive(Debug, Default)]
struct Figures {
    cold_start: u64,
    replacement: u64,
    whole_day: u64,
    /// The longest time until a pod got an edit, and until the restarter was told of one.
    minutes_unseen: [usize; 2],
}

struct Cluster {
    leader: TestGateway,
    follower: TestGateway,
    cursor: Cursor,
    plan: Plan,
    poll: VersionsRequest,
    /// By item, the minute of each edit that pods, and the restarter, have not seen yet.
    unseen: [BTreeMap<usize, usize>; 2],
    figures: Figures,
}

fn namespace_of(item: usize) -> String {
    format!("team{}", item % 5)
}

fn path_of(item: usize) -> String {
    format!("op://k8s-{}/i{item}", namespace_of(item))
}

impl Cluster {
    fn new(plan: Plan) -> Self {
        let leader = TestGateway::new(Kind::ServiceAccount);
        for item in 0..ITEMS {
            let vault = format!("k8s-{}", namespace_of(item));
            leader.account().add_item(&vault, &format!("i{item}"));
        }
        let follower = leader.new_follower();
        let items = (0..ITEMS).map(|item| used(&namespace_of(item), &path_of(item)));
        let cluster = Self {
            leader,
            follower,
            cursor: Cursor::default(),
            plan,
            poll: VersionsRequest {
                purpose: Purpose::Poll,
                items: items.collect(),
            },
            unseen: Default::default(),
            figures: Figures::default(),
        };
        cluster.report_quota();
        cluster.leader.start_upkeep();
        cluster.follower.start_upkeep();
        cluster
    }

    fn cost(&self) -> u64 {
        self.leader.account().cost
    }

    fn report_quota(&self) {
        let Plan { daily, hourly, .. } = self.plan;
        let left = daily - self.cost();
        self.leader.account().rate_limits = json!([
            {"type": "token", "action": "read", "limit": hourly, "remaining": hourly},
            {"type": "account", "action": "read_write", "limit": daily, "remaining": left},
        ]);
    }

    /// A follower passes its fetches on, so all of them reach the leader's cache.
    async fn fetch(&self, item: usize) -> String {
        let reference = format!("{}/f", path_of(item));
        let value = self.leader.read(&namespace_of(item), &reference).await;
        assert!(!value.starts_with('!'), "{value}");
        value
    }

    /// The pods start in 60 waves, five seconds apart.
    async fn start_all_pods(&self) -> u64 {
        let before = self.cost();
        for pod in 0..PODS {
            self.fetch(pod % ITEMS).await;
            if pod % 10 == 9 {
                advance(5).await;
            }
        }
        self.cost() - before
    }

    async fn run_minute(&mut self, minute: usize) {
        for pod in 0..=SIDECARS {
            self.fetch(pod).await;
            advance(1).await;
        }
        for (item, edited) in self.unseen[0].clone() {
            if self.fetch(item).await == "edited" {
                self.note_seen(0, item, minute - edited);
            }
        }
        self.poll(minute).await;
        advance(59 - SIDECARS as u64).await;
        self.report_quota();
        self.follower.pull(&self.leader, &mut self.cursor);
    }

    async fn poll(&mut self, minute: usize) {
        let (answer, _) = self.leader.versions(&self.poll).await;
        for (item, edited) in self.unseen[1].clone() {
            let mut listed = answer.vaults.iter().flat_map(|vault| &vault.items);
            if listed.any(|listed| listed.title == format!("i{item}") && listed.version > Some(1)) {
                self.note_seen(1, item, minute - edited);
                for _ in 0..PODS / ITEMS {
                    assert_eq!(self.fetch(item).await, "edited");
                }
            }
        }
    }

    /// The edit came at the start of its minute, and is looked for near the end of each.
    fn note_seen(&mut self, viewer: usize, item: usize, whole_minutes: usize) {
        self.unseen[viewer].remove(&item);
        let longest = &mut self.figures.minutes_unseen[viewer];
        *longest = (whole_minutes + 1).max(*longest);
    }

    fn edit(&mut self, item: usize, minute: usize) {
        let title = format!("i{item}");
        self.leader.account().set_value(&title, "edited");
        for unseen in &mut self.unseen {
            unseen.insert(item, minute);
        }
    }

    fn change_leader(&mut self) {
        self.follower.take_over_from(&self.leader);
        std::mem::swap(&mut self.leader, &mut self.follower);
    }
}

async fn simulate(plan: Plan, seed: u64) -> Figures {
    let mut random = fastrand::Rng::with_seed(seed);
    let items = random.choose_multiple(0..ITEMS, EDITS);
    let minutes = random.choose_multiple(10..MINUTES - 60, EDITS);
    let edits: BTreeMap<usize, usize> = minutes.into_iter().zip(items).collect();

    let mut cluster = Cluster::new(plan);
    cluster.figures.cold_start = cluster.start_all_pods().await;
    cluster.figures.replacement = cluster.start_all_pods().await;
    for minute in 10..MINUTES {
        if minute == MINUTES / 2 {
            cluster.change_leader();
        }
        if let Some(item) = edits.get(&minute) {
            cluster.edit(*item, minute);
        }
        cluster.run_minute(minute).await;
    }
    assert!(cluster.unseen.iter().all(BTreeMap::is_empty));
    cluster.leader.cache.set_reader(false);
    cluster.figures.whole_day = cluster.cost();
    cluster.figures
}

fn assert_within_limits(plan: Plan, figures: &Figures) {
    let [for_pods, for_restarter] = plan.most_minutes_unseen;
    assert!(figures.minutes_unseen[0] <= for_pods, "{figures:?}");
    assert!(figures.minutes_unseen[1] <= for_restarter, "{figures:?}");
    assert!(figures.whole_day < plan.daily / 2, "{figures:?}");
    if plan.daily == 1000 {
        assert!(figures.cold_start <= 260, "{figures:?}");
        assert!(figures.replacement <= 20, "{figures:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_cluster_takes_less_than_half_of_the_smallest_quota() {
    assert_within_limits(PLANS[0], &simulate(PLANS[0], 0).await);
}

#[tokio::test(start_paused = true)]
#[ignore = "it is a benchmark"]
async fn figures_of_each_plan() {
    for plan in PLANS {
        for seed in 0..5 {
            let figures = simulate(plan, seed).await;
            println!("{} a day, seed {seed}: {figures:?}", plan.daily);
            assert_within_limits(plan, &figures);
        }
    }
}
