use fastrand::Rng;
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
        (
            &[("*", "k8s.{namespace}.*"), ("shop", "k8s.prod.{namespace}")],
            two_names,
        ),
        (&[("*", "k8s_*_{namespace}_*")], "a longer name"),
        (
            &[("shop,prod", "k8s.{namespace}.*,k8s.*.{namespace}")],
            "belongs to prod",
        ),
        (
            &[("team-*", "k8s-{namespace}"), ("team-b", "k8s-team-b-prod")],
            "add team-b-prod",
        ),
        (
            &[("b", "k8s-{namespace}-*"), ("b-prod", "k8s-b-prod")],
            "add b to",
        ),
        (
            &[("*", "k8s-{namespace}.*"), ("a", "k8s-pool.*")],
            "add pool to",
        ),
        (
            &[("*", "k8s-{namespace}.prod"), ("a", "k8s-pay.*")],
            "add pay to",
        ),
        (
            &[("pay", "k8s-{namespace}.prod"), ("a", "k8s-pay.p*")],
            "add pay to",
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
        &[
            ("team-*", "k8s-{namespace}"),
            ("team-a,team-b", "k8s-team-b"),
            ("a", "k8s-shared"),
        ],
        &[
            ("t-*", "k8s-{namespace},k8s-{namespace}.*"),
            ("admin", "*,k8s-*,k8s-t-*"),
        ],
        &[("*", "k8s-{namespace}.prod"), ("shop", "k8s-shop.*")],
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
fn items_overlap_only_in_a_vault_that_both_rules_may_have() {
    let id = "a".repeat(26);
    for (vault, is_accepted) in [
        ("other", true),
        ("shared", false),
        ("s*", false),
        (&id, false),
    ] {
        let list = json!([
            {"name": "own", "namespaces": ["*"], "vaults": ["shared"], "items": ["{namespace}"]},
            {"name": "pki", "namespaces": ["pki"], "vaults": [vault], "items": ["root-ca"]},
        ]);
        assert_eq!(Rules::from_value(&list).is_ok(), is_accepted, "{vault}");
    }
}

#[test]
fn a_vault_that_is_shared_in_part_cannot_fall_whole_to_a_new_namespace() {
    for (namespaces, items, is_accepted) in [
        (json!(["team-*"]), "app.{namespace}.*", false),
        (json!(["team-*", "team-shared"]), "{namespace}.*", false),
        (json!(["*"]), "ca-cert", false),
        (json!(["team-*", "team-shared"]), "ca-cert", true),
        (json!(["team-*"]), "*", true),
    ] {
        let list = json!([
            {"name": "own", "namespaces": ["team-*"], "vaults": ["k8s-{namespace}"]},
            {"name": "shared", "namespaces": namespaces, "vaults": ["k8s-team-shared"], "items": [items]},
        ]);
        assert_eq!(Rules::from_value(&list).is_ok(), is_accepted, "{list}");
    }
}

#[test]
fn an_item_of_each_namespaces_vault_cannot_fall_to_a_namespace_of_its_name() {
    let list = json!([
        {"name": "own", "namespaces": ["*"], "vaults": ["app-{namespace}"], "items": ["db"]},
        {"name": "exports", "namespaces": ["*"], "vaults": ["app-*"], "items": ["{namespace}"]},
    ]);
    let error = Rules::from_value(&list).unwrap_err().to_string();
    assert!(
        error.contains("namespace db") && error.contains("a rule of its own"),
        "{error}"
    );
}

fn random_text(rng: &mut Rng, pieces: &[&str]) -> String {
    (0..rng.u8(..3))
        .map(|_| *rng.choice(pieces).unwrap())
        .collect()
}

#[test]
fn under_an_accepted_list_no_vault_belongs_to_two_namespaces() {
    const NAMESPACES: [&str; 6] = ["a", "b", "a-b", "b-a", "ab", "a-a"];
    let mut accepted = 0;
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let [one, other] = [(); 2].map(|()| {
            let before = random_text(rng, &["a", "a-", "a.", "b.", "*", "*."]);
            let after = random_text(rng, &["b", "-b", "-a", ".a", ".b", "*", ".*"]);
            (
                rng.choice(["*", "a*", "a,a-b", "b,a"]).unwrap(),
                format!("{before}{NAMESPACE_PLACEHOLDER}{after}"),
            )
        });
        let Ok(rules) = rules(&[(one.0, &one.1), (other.0, &other.1)]) else {
            continue;
        };
        accepted += 1;
        for rule in rules.all() {
            for owner in NAMESPACES.iter().filter(|name| rule.names_namespace(name)) {
                for filling in ["", "a", "-b", "b.a", ".b", "a-b"] {
                    let vault = rule.vaults[0].replace(NAMESPACE_PLACEHOLDER, owner);
                    let vault = vault.replace('*', filling);
                    let mut readers = NAMESPACES.to_vec();
                    readers.retain(|name| may_read(&rules, name, &vault));
                    assert_eq!(readers, [*owner], "{one:?} {other:?}: {vault}");
                }
            }
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn a_pattern_heeds_case_so_that_a_grant_cannot_pass_to_a_namesake() {
    let rules = rules(&[("a", "ops"), ("b", "Ops")]).unwrap();
    assert!(may_read(&rules, "a", "ops") && may_read(&rules, "b", "Ops"));
    assert!(!may_read(&rules, "a", "Ops") && !may_read(&rules, "b", "ops"));
}
