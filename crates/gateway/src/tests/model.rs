//! For random rules, vaults, callers and spellings, the gateway must agree with a simple model. The
//! model has no cache, no index and no shortcut, and shares no code with the gateway.

use fastrand::Rng;
use op_contract::rules::Rules;
use serde_json::{Value, json};

use super::fake_store::{BOTH, FakeVault};
use super::harness::{TestGateway, split};

const NAMESPACES: [&str; 3] = ["a", "b", "a-b"];
const ACCOUNTS: [&str; 2] = ["api", "web"];
const VAULT_NAMES: [&str; 7] = [
    "k8s-a", "K8S-A", "k8s-b", "k8s-a-b", "shared", "Shared", "a",
];
const TITLES: [&str; 6] = ["db", "DB", "a.db", "stripe", "Stripe-live", "not-stripe"];
const VAULT_PATTERNS: [&str; 7] = [
    "k8s-{namespace}",
    "shared",
    "SHARED",
    "k8s-*",
    "*",
    "a*",
    "{namespace}",
];
const ITEM_PATTERNS: [&str; 6] = ["db", "Db", "stripe*", "{namespace}.*", "a*", "*e"];

/// An id and a name.
type Named<'a> = (&'a str, &'a str);

fn glob(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|at| glob(rest, &text[at..]))),
    }
}

fn patterns<'a>(rule: &'a Value, field: &str) -> Vec<&'a str> {
    match rule[field].as_array() {
        Some(list) => list.iter().map(|text| text.as_str().unwrap()).collect(),
        None => vec!["*"],
    }
}

fn covers(pattern: &str, namespace: &str, (id, name): Named<'_>) -> bool {
    if pattern.len() == 26 {
        return pattern == id;
    }
    glob(&pattern.replace("{namespace}", namespace), name)
}

/// An id beats an exact name, which beats a name in another case. A tie finds nothing.
fn resolve<'a>(wanted: &str, among: &[Named<'a>]) -> Option<&'a str> {
    let tests: [&dyn Fn(Named<'_>) -> bool; 3] = [
        &|(id, _)| id == wanted,
        &|(_, name)| name == wanted,
        &|(id, name)| id.eq_ignore_ascii_case(wanted) || name.eq_ignore_ascii_case(wanted),
    ];
    for test in tests {
        match among
            .iter()
            .filter(|named| test(**named))
            .collect::<Vec<_>>()[..]
        {
            [] => {}
            [(id, _)] => return Some(id),
            _ => return None,
        }
    }
    None
}

fn items_of(vault: &FakeVault) -> Vec<Named<'_>> {
    let items = vault.items.iter();
    items
        .map(|item| {
            (
                item["id"].as_str().unwrap(),
                item["title"].as_str().unwrap(),
            )
        })
        .collect()
}

fn named(vaults: &[FakeVault]) -> Vec<Named<'_>> {
    vaults
        .iter()
        .map(|vault| (&*vault.id, &*vault.name))
        .collect()
}

struct Model<'a> {
    vaults: &'a [FakeVault],
    rules: &'a [Value],
    namespace: &'a str,
    account: &'a str,
}

impl Model<'_> {
    fn matches(&self, rule: &Value, field: &str, one: Named<'_>) -> bool {
        let patterns = patterns(rule, field);
        patterns
            .iter()
            .any(|pattern| covers(pattern, self.namespace, one))
    }

    fn rules_for(&self, vault: Named<'_>) -> Vec<&Value> {
        let is_named =
            |rule, field, name| patterns(rule, field).iter().any(|each| glob(each, name));
        let rules = self.rules.iter().filter(|rule| {
            is_named(rule, "namespaces", self.namespace)
                && is_named(rule, "serviceAccounts", self.account)
                && self.matches(rule, "vaults", vault)
        });
        rules.collect()
    }

    fn value(&self, vault: &str, item: &str) -> Option<String> {
        let mut visible = named(self.vaults);
        visible.retain(|vault| !self.rules_for(*vault).is_empty());
        let vault_id = resolve(vault, &visible)?;
        let vault = self.vaults.iter().find(|vault| vault.id == vault_id)?;
        let rules = self.rules_for((&vault.id, &vault.name));
        let mut allowed = items_of(vault);
        allowed.retain(|item| rules.iter().any(|rule| self.matches(rule, "items", *item)));
        let item_id = resolve(item, &allowed)?;
        let item = vault.items.iter().find(|item| item["id"] == item_id)?;
        Some(item["fields"][0]["value"].as_str()?.into())
    }
}

/// Now and then a name is the id of another vault or item.
fn random_account(gateway: &TestGateway, rng: &mut Rng) -> (Vec<FakeVault>, Vec<String>) {
    let mut account = gateway.account();
    let mut ids: Vec<String> = Vec::new();
    for _ in 0..6 {
        let vault = account.add_vault(&name_or_id(rng, &VAULT_NAMES, &ids));
        ids.push(account.vaults[vault].id.clone());
        for number in 0..4 {
            let title = name_or_id(rng, &TITLES, &ids);
            ids.push(account.add_item_at(vault, &title, &format!("value {vault} {number}")));
        }
    }
    (account.vaults.clone(), ids)
}

fn name_or_id(rng: &mut Rng, names: &[&str], ids: &[String]) -> String {
    match rng.choice(ids) {
        Some(id) if rng.u8(..6) == 0 => id.clone(),
        _ => (*rng.choice(names).unwrap()).into(),
    }
}

fn random_rules(rng: &mut Rng, ids: &[String]) -> Vec<Value> {
    let mut rules = Vec::new();
    while rules.len() < 4 {
        let mut rule = json!({
            "name": rules.len().to_string(),
            "namespaces": [rng.choice(["a", "b", "a*", "*", "*b"])],
            "vaults": [name_or_id(rng, &VAULT_PATTERNS, ids), name_or_id(rng, &VAULT_PATTERNS, ids)],
        });
        if rng.u8(..4) > 0 {
            rule["items"] = json!([name_or_id(rng, &ITEM_PATTERNS, ids)]);
        }
        if rng.u8(..3) == 0 {
            rule["serviceAccounts"] = json!([rng.choice(ACCOUNTS)]);
        }
        rules.push(rule);
        if Rules::from_value(&json!(rules)).is_err() {
            rules.pop();
        }
    }
    rules
}

fn spell(rng: &mut Rng, (id, name): Named<'_>) -> String {
    match rng.u8(..7) {
        0 | 1 => id.into(),
        2 => id.to_uppercase(),
        3 => name.to_uppercase(),
        4 => name.to_lowercase(),
        _ => name.into(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_is_returned_exactly_when_the_model_allows_it() {
    let (mut served, mut refused) = (0, 0);
    for seed in 0..300_u64 {
        let rng = &mut Rng::with_seed(seed);
        let mut gateway = TestGateway::new(rng.choice(BOTH).unwrap());
        let (vaults, ids) = random_account(&gateway, rng);
        let rules = random_rules(rng, &ids);
        gateway.rules = Rules::from_value(&json!(rules)).unwrap().into();
        for _ in 0..60 {
            let model = Model {
                vaults: &vaults,
                rules: &rules,
                namespace: rng.choice(NAMESPACES).unwrap(),
                account: rng.choice(ACCOUNTS).unwrap(),
            };
            let vault = rng.choice(&vaults).unwrap();
            // An item's id may be asked for under another vault's name.
            let owner = if rng.u8(..8) == 0 {
                rng.choice(&vaults).unwrap()
            } else {
                vault
            };
            let item = rng.choice(items_of(owner)).unwrap();
            let (vault, item) = (spell(rng, (&vault.id, &vault.name)), spell(rng, item));

            let from = format!("{}/{}", model.namespace, model.account);
            let request = json!({
                "references": [format!("op://{vault}/{item}/f")],
                "items": [{"vault": vault, "item": item}],
            });
            let answer = gateway.answer(&from, request).await;
            let expected = model.value(&vault, &item).unwrap_or_default();
            assert_eq!(
                String::from_utf8_lossy(split(&answer).1),
                expected.repeat(2),
                "seed {seed}: {from} asks for {vault}/{item}"
            );
            *(if expected.is_empty() {
                &mut refused
            } else {
                &mut served
            }) += 1;
        }
    }
    assert!(served > 2000 && refused > 2000, "{served} and {refused}");
}
