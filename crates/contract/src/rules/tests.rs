use serde_json::{Value, json};

use super::{NAMESPACE_PLACEHOLDER, Rules, Subject};

/// Each rule is given as its namespaces and its vaults, both split at commas.
fn rules(list: &[(&str, &str)]) -> Result<Rules, String> {
    let split = |text: &str| text.split(',').collect::<Value>();
    let rule = |(index, (namespaces, vaults)): (usize, &(&str, &str))| json!({"name": index.to_string(), "namespaces": split(namespaces), "vaults": split(vaults)});
    let list = list.iter().enumerate().map(rule).collect();
    Rules::from_value(&list).map_err(|error| error.to_string())
}

fn may_read(rules: &Rules, namespace: &str, vault: &str) -> bool {
    let vault = Subject {
        id: "",
        name: vault,
    };
    !rules
        .grants(namespace, "default")
        .for_vault(vault)
        .is_empty()
}

#[test]
fn a_list_that_lets_one_namespace_into_anothers_vault_is_refused() {
    let two_names = "can give one name for two namespaces";
    for (list, cause) in [
        (&[("*", "{namespace}")][..], "would give any vault"),
        (&[("*", "{namespace} *")], "would give any vault"),
        (&[("team-*", "k8s-{namespace}-*")], "a longer name"),
        (
            &[("team-*", "k8s-{namespace},k8s-{namespace}-prod")],
            two_names,
        ),
        (
            &[("*", "k8s-prod-{namespace}"), ("*", "k8s-{namespace}-dev")],
            two_names,
        ),
        (
            &[("*", "k8s-{namespace}"), ("shop", "k8s-{namespace}-prod")],
            two_names,
        ),
        (
            &[("*", "k8s-{namespace}-db"), ("shop", "k8s-{namespace}-*")],
            two_names,
        ),
        (
            &[("shop,shop-prod", "{namespace}-*")],
            "belongs to shop-prod",
        ),
        (
            &[("shop", "{namespace}-prod"), ("shop-prod", "{namespace}")],
            "belongs to shop-prod",
        ),
        (&[("*", "k8s-${namespace}")], "a plain name"),
        (&[("*", "op://shared")], "a plain name"),
        (&[("*", "k8s-{namespace}.{namespace}")], "only once"),
    ] {
        let error = rules(list).unwrap_err();
        assert!(error.contains(cause), "{list:?}: {error}");
    }
}

#[test]
fn the_remedies_are_accepted() {
    for list in [
        &[(
            "team-*",
            "k8s-{namespace},k8s-{namespace}.prod,k8s-{namespace} *",
        )][..],
        &[
            ("*", "k8s-{namespace}"),
            ("a*", "apps-{namespace},k8s-{namespace}"),
        ],
        &[("*", "k8s-{namespace}-dev,k8s-{namespace}-prod")],
        &[
            ("shop,bank", "{namespace},{namespace}-*"),
            ("*", "shared,*"),
        ],
    ] {
        rules(list).unwrap();
    }
}

#[test]
fn under_an_accepted_list_no_two_namespaces_share_a_vault() {
    let mut patterns = Vec::new();
    for before in ["a-", "a-b-", "b-", "a-*", "ab"] {
        for after in ["", "-a", "-b-a", "-b", "-*", ".*", ".a"] {
            patterns.push(format!("{before}{NAMESPACE_PLACEHOLDER}{after}"));
        }
    }
    let names = ["a", "b", "a-b", "b-a", "b-b", "a-b-a", "b-a-b"];
    let mut accepted = 0;
    for (one, other) in patterns
        .iter()
        .flat_map(|one| patterns.iter().map(move |other| (one, other)))
    {
        for namespaces in ["*", "a,a-b,b-a"] {
            let Ok(rules) = rules(&[("*", one), (namespaces, other)]) else {
                continue;
            };
            accepted += 1;
            for (owner, rule) in names
                .iter()
                .flat_map(|name| rules.all().iter().map(move |rule| (name, rule)))
            {
                let vault = rule.vaults[0]
                    .replace(NAMESPACE_PLACEHOLDER, owner)
                    .replace('*', "x");
                let mut readers = names.iter().filter(|name| may_read(&rules, name, &vault));
                let has_only_its_owner = readers.all(|name| name == owner);
                assert!(
                    has_only_its_owner || !rule.names_namespace(owner),
                    "{one} {other}: {vault}"
                );
            }
        }
    }
    assert!(accepted > 500, "{accepted}");
}

#[test]
fn a_pattern_heeds_case_so_that_a_grant_cannot_pass_to_a_namesake() {
    let rules = rules(&[("a", "ops"), ("b", "Ops")]).unwrap();
    assert!(may_read(&rules, "a", "ops") && may_read(&rules, "b", "Ops"));
    assert!(!may_read(&rules, "a", "Ops") && !may_read(&rules, "b", "ops"));
}
