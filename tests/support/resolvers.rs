//! Runs a test that is written for `op` and a service account under the other resolvers too.

use serde_json::{Value, json};

use super::connect::Connect;
use super::doubles::{from_hex, hex};
use super::gateway::{Gateway, UPSTREAMS, Upstream, rule_for_everything};
use super::in_process::TestInjector;
use super::{items, key};

const LOOPBACK: &str = "127.0.0.1";

pub enum Resolver {
    /// The double for `op` makes up a value for any reference.
    Op,
    OpThroughConnect(Connect),
    Connect(Connect),
    Gateway(Box<Gateway>),
    /// A gateway in the cluster, with the name of its install.
    InstalledGateway(&'static str),
}

/// The resolvers for which a pod has a token. The double for Connect is given the values that the
/// double for `op` makes up for `references`.
pub fn both(ip: &str, references: &[impl AsRef<str>]) -> [Resolver; 2] {
    [
        Resolver::Op,
        Resolver::Connect(Connect::start(ip, &account_with(references))),
    ]
}

/// As [`both`], and a gateway in front of each double, all on loopback.
pub fn all(references: &[impl AsRef<str>]) -> Vec<Resolver> {
    let with_tokens = both(LOOPBACK, references).into_iter();
    with_tokens
        .chain(gateways(&account_with(references)))
        .collect()
}

/// Each resolver on loopback, with a copy of `account` that a test can edit.
pub fn all_with_account(account: &Value) -> Vec<Resolver> {
    let connect = || Connect::start(LOOPBACK, account);
    let with_tokens = [
        Resolver::OpThroughConnect(connect()),
        Resolver::Connect(connect()),
    ];
    with_tokens.into_iter().chain(gateways(account)).collect()
}

/// The resolvers that pick a field from its item with our own code, and not with `op`'s.
pub fn connect_and_gateways(account: &Value) -> Vec<Resolver> {
    all_with_account(account).split_off(1)
}

pub fn gateways(account: &Value) -> [Resolver; 2] {
    UPSTREAMS.map(|upstream| {
        Resolver::Gateway(Gateway::start(upstream, account, &rule_for_everything()).into())
    })
}

impl Resolver {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Op | Self::OpThroughConnect(_) => "op",
            Self::Connect(_) => "connect",
            Self::Gateway(gateway) if gateway.upstream == Upstream::Connect => "gateway-connect",
            Self::Gateway(_) => "gateway-op",
            Self::InstalledGateway(name) => name,
        }
    }

    /// Rewrites a pod, or an object that holds a token, to use this resolver.
    pub fn adapt(&self, object: &Value) -> Value {
        match self {
            Self::Op => object.clone(),
            Self::OpThroughConnect(connect) => connect.serving(object, "op"),
            Self::Connect(connect) => connect.serving(object, "connect"),
            Self::Gateway(_) | Self::InstalledGateway(_) => without_token_settings(object),
        }
    }

    /// An injector that knows this resolver's gateway, if it has one.
    pub fn injector(&self) -> TestInjector {
        let injector = TestInjector::new(&[]);
        match self {
            Self::Gateway(gateway) => {
                injector.with_gateway(&gateway.rules, gateway.endpoint.clone())
            }
            _ => injector,
        }
    }

    /// Adapts and injects a pod, and checks that a second pass would change nothing.
    #[track_caller]
    pub fn inject(&self, pod: &Value) -> Value {
        let injector = self.injector();
        let injected = injector.inject(&self.adapt(pod));
        assert_eq!(injector.admit(&injected).patch, "", "{pod}");
        injected
    }

    /// The double that holds the account.
    pub fn store(&self) -> &Connect {
        match self {
            Self::OpThroughConnect(connect) | Self::Connect(connect) => connect,
            Self::Gateway(gateway) => &gateway.store,
            Self::Op | Self::InstalledGateway(_) => panic!("{} has no account here", self.name()),
        }
    }

    /// Waits until a fetch is sure to see the edits that were made in [`Self::store`].
    pub fn await_edits(&self) {
        if matches!(self, Self::Gateway(_)) {
            Gateway::await_freshness();
        }
    }

    /// The names of our init containers, in a pod that has one fetch.
    pub fn helpers<'a>(&self, fetch: &'a str) -> Vec<&'a str> {
        match self {
            Self::Op | Self::OpThroughConnect(_) => vec!["copy-op-launch", fetch],
            _ => vec![fetch],
        }
    }
}

/// A rule gives the resolver to a pod that has none of these settings.
fn without_token_settings(object: &Value) -> Value {
    let mut adapted = object.clone();
    if let Some(Value::Object(annotations)) = adapted.pointer_mut("/metadata/annotations") {
        for setting in ["service-account-secret", "connect-secret", "connect-host"] {
            annotations.remove(&key(setting));
        }
    }
    adapted
}

/// An account that holds a value for each reference, which must have no section. A value that is
/// not text becomes an attachment.
pub fn account_with(references: &[impl AsRef<str>]) -> Value {
    let mut account = json!([]);
    for reference in references {
        let parts: Vec<&str> = reference
            .as_ref()
            .strip_prefix("op://")
            .unwrap()
            .split('/')
            .collect();
        let [vault, item, field] = parts[..] else {
            panic!("{parts:?}")
        };
        let value = match item {
            "hex" => from_hex(field),
            "token" => b"TOKEN".into(),
            _ => format!("{vault}.{item}.{field}.s3cret").into(),
        };
        let item = entry(
            &mut entry(&mut account, "name", vault)["items"],
            "title",
            item,
        );
        match String::from_utf8(value) {
            Ok(text) => entry(&mut item["fields"], "label", field)["value"] = text.into(),
            Err(binary) => {
                entry(&mut item["files"], "name", field)["hex"] = hex(binary.as_bytes()).into();
            }
        }
    }
    account
}

fn entry<'a>(list: &'a mut Value, member: &str, name: &str) -> &'a mut Value {
    let index = items(list)
        .iter()
        .position(|entry| entry[member] == name)
        .unwrap_or_else(|| {
            *list = [items(list), &[json!({member: name})]].concat().into();
            items(list).len() - 1
        });
    &mut list[index]
}
