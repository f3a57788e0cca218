//! The variables that `op` is given. `op` gets no other variable of the app's, because many
//! variables would change what it does.

use std::collections::BTreeMap;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN};
use op_contract::environment::Variables;
use op_contract::reference::SCHEME;
use op_contract::{template, value};

/// The credentials, and the variables with which Go programs choose a proxy.
const CONNECTION_VARIABLES: [&str; 9] = [
    SERVICE_ACCOUNT_TOKEN,
    CONNECT_TOKEN,
    CONNECT_HOST,
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// A set of variables for `op`. Our own client for Connect reads the same variables as `op` does.
///
/// This type has no `Debug`, so that a token cannot be printed by accident.
#[derive(Clone, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpEnv(BTreeMap<String, Vec<u8>>);

impl OpEnv {
    /// Picks the credentials and the proxy settings out of an environment.
    pub fn for_connection(variables: &Variables) -> Self {
        let mut env = Self::default();
        for name in CONNECTION_VARIABLES {
            let Some(value) = variables.get(name.as_bytes()) else {
                continue;
            };
            // A Secret that was made with `echo`, or from a file, ends in a line break.
            let value = value.trim_ascii();
            // A value that holds a reference is not known until after the fetch.
            if !value.is_empty() && !value::contains(value, SCHEME.as_bytes()) {
                env.insert(name, value);
            }
        }
        env
    }

    pub fn insert(&mut self, name: &str, value: &[u8]) {
        self.0.insert(name.into(), value.into());
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_slice()))
    }

    pub fn credentials(&self) -> Credentials<&[u8]> {
        Credentials::choose(|name| self.get(name))
    }

    /// Fills in each `$VAR` of a reference inside a template, as `op inject` would.
    pub fn fill_reference(&self, reference: &str) -> String {
        template::with_variables(reference, |name| self.get_in_any_case(name))
            .trim_end()
            .into()
    }

    /// A variable with exactly this name wins over a variable whose name differs in case.
    fn get_in_any_case(&self, name: &str) -> Option<&[u8]> {
        self.get(name).or_else(|| {
            self.iter()
                .find(|(other, _)| other.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        })
    }
}
