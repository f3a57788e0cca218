//! The real gateway and a pod's fetch, while 1Password fails in each way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use op_contract::pod_output;

use crate::app_pod::AppPod;
use crate::support::connect::Connect;
use crate::support::gateway::{AMPLE_QUOTA, Gateway, UPSTREAMS, Upstream, rule_for_everything};
use crate::support::parallel::in_parallel;
use crate::support::resolvers::{Resolver, account_with};
use crate::support::{assert_mentions, injector, until, yaml};
use crate::volume::LOOPBACK;

const CACHED: &str = "op://v/cached/f";
const UNCACHED: &str = "op://v/uncached/f";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Status(u16),
    Hang,
    SpentQuota,
}

struct Setup {
    resolver: Resolver,
    hangs: Arc<AtomicBool>,
}

impl Setup {
    fn start(upstream: Upstream, max_stale: &str) -> Self {
        let hangs = Arc::new(AtomicBool::new(false));
        let is_hanging = hangs.clone();
        let account = account_with(&[CACHED, UNCACHED]);
        let store = Connect::with_faults(LOOPBACK, None, &account, move |_| {
            // A connection that hangs does not recover when the outage ends.
            if is_hanging.load(SeqCst) {
                std::thread::sleep(Duration::from_mins(2));
            }
            None
        });
        let mut command = injector();
        command.env("OP_INJECTOR_MAX_STALE", max_stale);
        let gateway = Gateway::start_from(command, upstream, store, &rule_for_everything(), None);
        let setup = Self {
            resolver: Resolver::Gateway(gateway.into()),
            hangs,
        };
        setup.pod(CACHED, "0s").fetch().ok();
        setup
    }

    fn gateway(&self) -> &Gateway {
        let Resolver::Gateway(gateway) = &self.resolver else {
            unreachable!()
        };
        gateway
    }

    fn pod(&self, reference: &str, timeout: &str) -> AppPod {
        let settings = [("file.f", reference), ("fetch-timeout", timeout)];
        AppPod::with_resolver(&self.resolver, &[], &settings)
    }

    fn begin(&self, fault: Fault) {
        let mut state = self.gateway().store.state();
        match fault {
            Fault::Status(status) => state.outage = Some(status),
            Fault::Hang => self.hangs.store(true, SeqCst),
            Fault::SpentQuota => state.used = AMPLE_QUOTA,
        }
        drop(state);
        Gateway::await_freshness();
    }

    fn end_fault(&self) {
        self.hangs.store(false, SeqCst);
        let mut state = self.gateway().store.state();
        (state.outage, state.used) = (None, 0);
    }
}

#[test]
fn a_pod_with_a_cached_item_starts_and_another_waits_for_the_end() {
    let faults = [Fault::Status(503), Fault::Status(429), Fault::Hang];
    let cases = UPSTREAMS
        .into_iter()
        .flat_map(|upstream| faults.map(|fault| (upstream, fault)))
        .chain(
            [Fault::Status(500), Fault::SpentQuota].map(|fault| (Upstream::ServiceAccount, fault)),
        );
    in_parallel(cases.collect::<Vec<_>>(), |(upstream, fault)| {
        let setup = Setup::start(upstream, "24h");
        let gateway = setup.gateway();
        setup.begin(fault);

        let ran = setup.pod(CACHED, "0s").fetch();
        assert_eq!(ran.code, Some(0), "{fault:?}: {ran:?}");
        assert_mentions(&ran.err, &["note: the gateway could not read 1Password"]);
        let audited = gateway.audit().pop().unwrap()["references"][0].take();
        assert_eq!(audited["stale"], true, "{fault:?}: {audited}");
        assert!(audited["ageSeconds"].as_u64().unwrap() >= 5);
        assert_eq!(gateway.metric("stale_age_seconds_count"), Some(1));
        until("the outage to show", || gateway.metric("outage") == Some(1));
        let errors = || gateway.metric("calls_total{outcome=\"error\"}");
        let errors_so_far = errors();
        until("a failed probe to count", || errors() > errors_so_far);
        let status = yaml(&gateway.admin("/status"));
        assert!(
            status["secondsSinceContact"].as_u64() >= Some(5),
            "{status}"
        );

        let waiting = setup.pod(UNCACHED, "45s");
        let ran = std::thread::scope(|scope| {
            scope.spawn(|| {
                until("a failed attempt", || {
                    gateway.audit_text().contains("failed")
                });
                setup.end_fault();
            });
            waiting.fetch()
        });
        assert_eq!(ran.code, Some(0), "{fault:?}: {ran:?}");
        assert!(pod_output::cause_of_wait(&ran.err).is_some(), "{ran:?}");
        assert_eq!(pod_output::fetch_notes(&ran.err).count(), 0, "{ran:?}");
        assert_eq!(gateway.metric("outage"), Some(0));
        assert!(gateway.metric("last_contact_timestamp_seconds") > Some(1_700_000_000));
        let has_quota = gateway.metric("quota_remaining{period=\"day\"}").is_some();
        assert_eq!(has_quota, upstream == Upstream::ServiceAccount);
    });
}

#[test]
fn no_copy_is_served_past_max_stale_or_under_a_revoked_token() {
    let cases = UPSTREAMS.map(|upstream| [(upstream, true), (upstream, false)]);
    in_parallel(cases.concat(), |(upstream, is_revoked)| {
        let setup = Setup::start(upstream, if is_revoked { "24h" } else { "5s" });
        if is_revoked {
            setup.gateway().set_token("revoked");
            Gateway::await_freshness();
            let message = setup.pod(CACHED, "15m").fetch().failure();
            assert_mentions(&message, &["refuses the token"]);
            until("an empty cache", || {
                setup.gateway().metric("cached_items") == Some(0)
            });
            setup.gateway().set_token("test-new");
        }
        setup.begin(Fault::Status(503));
        let message = setup.pod(CACHED, "0s").fetch().failure();
        assert_mentions(&message, &["the gateway cannot read 1Password"]);
    });
}
