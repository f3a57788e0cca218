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
