//! A gateway without its HTTP side, and the reading of its answers.

use std::num::NonZeroU32;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use op_contract::gateway::v1::{AnswerHead, FetchRequest, Outcome};
use op_contract::rules::Rules;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::fake_store::{Account, FakeStore, Kind};
use crate::cache::{CacheSettings, ItemCache};
use crate::error::EntryError;
use crate::fetch::{Answer, Fetch};
use crate::identity::Caller;
use crate::requester::Lanes;

pub struct TestGateway {
    pub store: Arc<FakeStore>,
    pub cache: Arc<ItemCache>,
    pub rules: Arc<Rules>,
    lanes: Lanes,
}

/// Each namespace may read its own vault, and `shop` also the Stripe items of the vault `shared`.
pub fn usual_rules() -> Value {
    json!([
        {"name": "own", "namespaces": ["*"], "vaults": ["k8s-{namespace}"]},
        {"name": "payments", "namespaces": ["shop"], "vaults": ["shared"], "items": ["stripe*"]},
    ])
}

/// `caller` is `namespace`, or `namespace/account`.
fn caller(text: &str) -> Caller {
    let (namespace, account) = text.split_once('/').unwrap_or((text, "default"));
    Caller {
        namespace: namespace.into(),
        service_account: account.into(),
        pod: "pod".into(),
        pod_uid: "uid".into(),
        node: None,
    }
}

pub async fn advance(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

impl TestGateway {
    pub fn new(kind: Kind) -> Self {
        let store = Arc::new(FakeStore::new(kind));
        let settings = CacheSettings {
            replicas: NonZeroU32::new(2).unwrap(),
            max_stale: Duration::from_hours(24),
        };
        let cache = ItemCache::new(store.clone(), settings, Arc::default());
        Self {
            store,
            lanes: Lanes::new(cache.has_quota()),
            cache: Arc::new(cache),
            rules: Rules::from_value(&usual_rules()).unwrap().into(),
        }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.store.account()
    }

    pub fn start_upkeep(&self) {
        tokio::spawn(self.cache.clone().follow_vaults());
    }

    pub async fn try_answer(&self, from: &str, request: Value) -> Result<Answer, EntryError> {
        let request: FetchRequest = serde_json::from_value(request).unwrap();
        let caller = caller(from);
        let requester = self.lanes.requester(&caller.namespace, Instant::now());
        let _turn = requester.enter_lane().await?;
        let fetch = Fetch {
            cache: self.cache.clone(),
            rules: self.rules.clone(),
            caller,
            requester,
            request,
        };
        fetch.answer().await
    }

    pub async fn answer(&self, from: &str, request: Value) -> Answer {
        self.try_answer(from, request).await.unwrap()
    }

    /// The value of each reference, or the code of its failure.
    pub async fn read_all(&self, from: &str, references: &[String]) -> Vec<Result<String, String>> {
        let answer = self.answer(from, json!({"references": references})).await;
        let (head, mut rest) = split(&answer);
        let outcomes = head.references.into_iter().map(|outcome| match outcome {
            Outcome::Served(served) => {
                let value = rest.split_off(..served.bytes).unwrap();
                Ok(String::from_utf8(value.into()).unwrap())
            }
            Outcome::Failed(failed) => Err(failed.diagnostic.code.to_string()),
        });
        outcomes.collect()
    }

    /// The value, or `!` and the code of the failure.
    pub async fn read(&self, from: &str, reference: &str) -> String {
        let outcome = self.read_all(from, &[reference.into()]).await.remove(0);
        outcome.unwrap_or_else(|code| format!("!{code}"))
    }

    /// The whole answer to one reference, as the pod would see it.
    pub async fn raw(&self, from: &str, reference: &str) -> String {
        let answer = self.answer(from, json!({"references": [reference]})).await;
        String::from_utf8(answer.body.into()).unwrap()
    }
}

/// The answer's head, and the values that follow it.
pub fn split(answer: &Answer) -> (AnswerHead, &[u8]) {
    let end = answer.body.iter().position(|byte| *byte == b'\n').unwrap();
    let head = serde_json::from_slice(&answer.body[..end]).unwrap();
    (head, &answer.body[end + 1..])
}
