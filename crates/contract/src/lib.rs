//! The syntax and stored formats that the webhook and the programs inside pods agree on.
//!
//! This crate does no I/O. It serves only the other crates of this workspace.

pub mod backend;
pub mod credentials;
pub mod diagnostic;
pub mod document;
pub mod environment;
pub mod expansion;
pub mod failure_codes;
pub mod filter;
pub mod gateway;
pub mod item_keys;
pub mod item_path;
pub mod layout;
pub mod literal;
pub mod log_record;
pub mod op_error;
pub mod paths;
pub mod pod_output;
pub mod quota;
pub mod receipt;
pub mod records;
pub mod reference;
pub mod refresh;
pub mod restore;
pub mod rules;
pub mod saved;
pub mod spec;
pub mod spelling;
pub mod template;
pub mod value;
pub mod wildcard;
mod yaml_scalar;
