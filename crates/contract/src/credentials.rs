//! The variables that hold 1Password credentials, and the rule that chooses among them.

pub const SERVICE_ACCOUNT_TOKEN: &str = "OP_SERVICE_ACCOUNT_TOKEN";
pub const CONNECT_TOKEN: &str = "OP_CONNECT_TOKEN";
pub const CONNECT_HOST: &str = "OP_CONNECT_HOST";

pub fn is_token(name: &str) -> bool {
    name == SERVICE_ACCOUNT_TOKEN || name == CONNECT_TOKEN
}

pub fn is_credential(name: &str) -> bool {
    is_token(name) || name == CONNECT_HOST
}

/// The credentials that `op`, and so each of our programs, uses out of those in an environment.
///
/// `T` is the type of a variable's value. The webhook never sees a value, so it uses `()`.
/// This type has no `Debug`, so that a token cannot be printed by accident.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credentials<T> {
    Connect {
        host: T,
        token: T,
    },
    ServiceAccount {
        token: T,
    },
    /// The environment has no token, or has a Connect token without a host.
    Missing,
}

impl<T> Credentials<T> {
    /// Connect is used if both its host and its token are set, even beside a service account's
    /// token. `value_of` must return `None` for a variable that is empty.
    pub fn choose(value_of: impl Fn(&str) -> Option<T>) -> Self {
        if let (Some(host), Some(token)) = (value_of(CONNECT_HOST), value_of(CONNECT_TOKEN)) {
            return Self::Connect { host, token };
        }
        match value_of(SERVICE_ACCOUNT_TOKEN) {
            Some(token) => Self::ServiceAccount { token },
            None => Self::Missing,
        }
    }

    pub fn is_connect(&self) -> bool {
        matches!(self, Self::Connect { .. })
    }

    pub fn is_service_account(&self) -> bool {
        matches!(self, Self::ServiceAccount { .. })
    }
}

impl Credentials<()> {
    /// Makes the same choice when only the names of the variables are known.
    pub fn choose_by_name(is_set: impl Fn(&str) -> bool) -> Self {
        Self::choose(|name| is_set(name).then_some(()))
    }
}

#[cfg(test)]
mod tests {
    use super::{CONNECT_HOST, CONNECT_TOKEN, Credentials, SERVICE_ACCOUNT_TOKEN};

    fn choose(set: &[&str]) -> Credentials<String> {
        Credentials::choose(|name| set.contains(&name).then(|| name.to_owned()))
    }

    #[test]
    fn connect_wins_only_with_both_its_host_and_its_token() {
        let connect = Credentials::Connect {
            host: CONNECT_HOST.into(),
            token: CONNECT_TOKEN.into(),
        };
        let service_account = Credentials::ServiceAccount {
            token: SERVICE_ACCOUNT_TOKEN.into(),
        };
        assert!(choose(&[CONNECT_HOST, CONNECT_TOKEN]) == connect);
        assert!(choose(&[CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN]) == connect);
        assert!(choose(&[SERVICE_ACCOUNT_TOKEN]) == service_account);
        for half in [CONNECT_HOST, CONNECT_TOKEN] {
            assert!(choose(&[half, SERVICE_ACCOUNT_TOKEN]) == service_account);
            assert!(choose(&[half]) == Credentials::Missing);
        }
        assert!(choose(&[]) == Credentials::Missing);
    }
}
