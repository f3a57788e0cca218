//! Which of the container's variables `op` is given. The app's others must not steer it.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment::Variables;
use op_contract::reference::SCHEME;
use op_contract::template;

use super::notes::note;

const CREDENTIALS: [&str; 3] = [SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN, CONNECT_HOST];
const PROXIES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
const STEERING_NAMES: [&str; 6] = [
    "GODEBUG",
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "HOME",
    "PATH",
    "TMPDIR",
];
const STEERING_PREFIXES: [&str; 4] = ["OP_", "LD_", "SSL_CERT_", "XDG_"];

pub type Passed<'a> = BTreeMap<&'a str, &'a [u8]>;

/// Credentials and proxies. A Secret made with `echo` or from a file ends in a line break, which is dropped.
pub fn for_every_call(variables: &Variables) -> Passed<'_> {
    let entry = |name: &'static str| Some((name, variables.get(name.as_bytes())?.trim_ascii()));
    // One that is itself a secret cannot be of use before the fetch.
    let is_usable =
        |value: &[u8]| !value.is_empty() && !String::from_utf8_lossy(value).contains(SCHEME);
    CREDENTIALS
        .into_iter()
        .chain(PROXIES)
        .filter_map(entry)
        .filter(|(_, value)| is_usable(value))
        .collect()
}

/// Those that a template names. `op` ignores the case of names, so where the exact one exists, only that is passed.
pub fn for_template<'a>(text: &str, variables: &'a Variables, label: &str) -> Passed<'a> {
    let (exact, others): (BTreeSet<&str>, BTreeSet<&str>) =
        template::variables(text).partition(|name| variables.contains_key(name.as_bytes()));
    let in_any_case: BTreeSet<String> = others.into_iter().map(str::to_ascii_uppercase).collect();
    let is_named =
        |name: &str| exact.contains(name) || in_any_case.contains(&name.to_ascii_uppercase());
    let steers = |name: &str| {
        STEERING_NAMES.contains(&name)
            || STEERING_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
    };
    let named = variables
        .iter()
        .filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, &value[..])));
    let named: Passed<'a> = named.filter(|(name, _)| is_named(name)).collect();

    // Either could lead to another secret than was meant.
    for reference in template::references(text).flatten() {
        for name in template::variables(reference) {
            if named.contains_key(name) && steers(name) {
                note(format_args!(
                    "{label} does not get ${name}, which is withheld; use a variable of another name"
                ));
            } else if !reference.contains(":-")
                && !named.keys().any(|other| other.eq_ignore_ascii_case(name))
            {
                note(format_args!(
                    "{label} uses ${name}, which is not set; set it, or give it a default"
                ));
            }
        }
    }
    named
        .into_iter()
        .filter(|(name, value)| !steers(name) && !value.is_empty())
        .collect()
}

/// Fills a template's reference from the variables of [`for_template`], as `op` would.
pub fn in_reference(reference: &str, variables: &Passed<'_>) -> String {
    let value_of = |name: &str| {
        let in_any_case = || {
            variables
                .iter()
                .find(|(other, _)| other.eq_ignore_ascii_case(name))
        };
        variables
            .get_key_value(name)
            .or_else(in_any_case)
            .map(|(_, value)| *value)
    };
    template::with_variables(reference, value_of)
        .trim_end()
        .into()
}
