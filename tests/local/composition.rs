//! Mode `isolated` against a model of the kubelet. The oracle is the same pod with a `secretKeyRef`
//! for each reference.

use std::collections::BTreeSet;

use crate::kubelet::Kubelet;
use crate::support::in_process::TestInjector;
use crate::support::resolvers::{account_with, both, gateways};
use crate::support::{edits, names, twins};
use crate::volume::{LOOPBACK, OnePassword, SHOW};

#[test]
fn composition_is_that_of_secret_key_ref() {
    let (injector, one_password) = (TestInjector::new(&[]), OnePassword::answering(&[200]));
    let (mut composed, mut with_several_tokens, mut saved_references) = (0, 0, 0);
    for seed in 0..500 {
        let [asked, oracle] = twins::pods(seed, "app", SHOW.to_str().unwrap());
        let injected = injector.inject(&asked);
        assert_eq!(
            names(&injected["spec"]["initContainers"]),
            ["copy-op-launch", "op-fetch-app-0"]
        );
        assert_eq!(injector.admit(&injected).patch, "", "seed {seed}");
        composed += usize::from(injected.to_string().contains("OP_LAUNCH_LAYOUT"));

        let [kubelet, oracle] = [&injected, &oracle].map(|pod| Kubelet::new(pod, twins::objects()));
        let calls_before = one_password.calls().len();
        assert_eq!(
            kubelet.fetch("op-fetch-app-0", &[one_password.proxy()]).err,
            "",
            "seed {seed}: {asked}"
        );
        let tokens: Vec<String> = one_password.calls()[calls_before..]
            .iter()
            .map(|call| call.header("account").into())
            .collect();
        assert_eq!(
            tokens.len(),
            BTreeSet::from_iter(&tokens).len(),
            "seed {seed}: one call for each token"
        );
        with_several_tokens += usize::from(tokens.len() > 1);

        for name in names(&asked["spec"]["containers"]) {
            kubelet.assert_starts_like(&oracle, name);
            let (own, saved) = (kubelet.start(name).0, kubelet.file(name, "..values"));
            assert!(
                !saved.contains("test-"),
                "seed {seed}: {name} can read a token"
            );
            let keys = saved
                .split_once('\n')
                .unwrap()
                .1
                .split_terminator('\0')
                .step_by(2);
            for reference in keys.filter(|key| key.starts_with("op://")) {
                saved_references += 1;
                assert!(
                    own.values().any(|value| value.contains(reference)),
                    "seed {seed}: {name} can read {reference}"
                );
            }
        }
    }
    assert!(
        composed > 250 && with_several_tokens > 100 && saved_references > 500,
        "{composed} {with_several_tokens} {saved_references}"
    );
}

#[test]
fn it_is_so_with_resolver_connect() {
    let injector = TestInjector::new(&[]);
    let [_, connect] = both(LOOPBACK, &twins::references("apps"));
    for seed in 0..300 {
        let [asked, oracle] = twins::pods(seed, "app", SHOW.to_str().unwrap());
        let injected = injector.inject(&connect.adapt(&asked));
        assert_eq!(
            names(&injected["spec"]["initContainers"]),
            ["op-fetch-app-0"]
        );
        assert_eq!(injector.admit(&injected).patch, "", "seed {seed}");
        let [kubelet, oracle] = [&injected, &oracle].map(|pod| Kubelet::new(pod, twins::objects()));
        assert_eq!(
            kubelet.fetch("op-fetch-app-0", &[]).err,
            "",
            "seed {seed}: {asked}"
        );
        for name in names(&asked["spec"]["containers"]) {
            kubelet.assert_starts_like(&oracle, name);
            assert!(
                !kubelet.file(name, "..values").contains("test-"),
                "seed {seed}: {name} can read a token"
            );
        }
    }
}

/// A container with a token of its own keeps it, so many of these pods have two fetches.
#[test]
fn it_is_so_with_the_gateway_and_after_other_webhooks_edits() {
    let show = SHOW.to_str().unwrap();
    for gateway in gateways(&account_with(&twins::references("apps"))) {
        let mut pods_by_fetches = [0; 3];
        for seed in 0..150 {
            let [asked, mut oracle] = twins::pods(seed, "app", show);
            let mut injected = gateway.inject(&asked);
            if seed % 2 == 0 {
                edits::edit(&mut oracle, seed, "app", show);
                edits::edit(&mut injected, seed, "app", show);
                injected = gateway.inject(&injected);
            }
            let [kubelet, oracle] =
                [&injected, &oracle].map(|pod| Kubelet::new(pod, twins::objects()));
            let fetches = kubelet.fetches();
            pods_by_fetches[fetches.len()] += 1;
            for fetch in fetches {
                assert_eq!(kubelet.fetch(fetch, &[]).err, "", "seed {seed}: {injected}");
            }
            for name in names(&asked["spec"]["containers"]) {
                kubelet.assert_starts_like(&oracle, name);
            }
        }
        assert!(pods_by_fetches[2] > 30, "{pods_by_fetches:?}");
    }
}

#[test]
fn it_stays_so_after_other_webhooks_edits() {
    let (injector, show) = (TestInjector::new(&[]), SHOW.to_str().unwrap());
    let resolvers = both(LOOPBACK, &twins::references("apps"));
    for (resolver, seed) in resolvers
        .iter()
        .flat_map(|resolver| (0..150).map(move |seed| (resolver, seed)))
    {
        let [asked, mut oracle] = twins::pods(seed, "app", show);
        let mut edited = injector.inject(&resolver.adapt(&asked));
        for pod in [&mut edited, &mut oracle] {
            edits::edit(pod, seed, "app", show);
        }
        let injected = injector.inject(&edited);
        assert_eq!(injector.admit(&injected).patch, "", "seed {seed}");
        let [kubelet, oracle] = [&injected, &oracle].map(|pod| Kubelet::new(pod, twins::objects()));
        assert_eq!(
            kubelet.fetch("op-fetch-app-0", &[]).err,
            "",
            "seed {seed}: {injected}"
        );
        for name in names(&asked["spec"]["containers"]) {
            kubelet.assert_starts_like(&oracle, name);
        }
    }
}
