//! Keeps the names that a pod's author wrote from steering a request to another path.

/// Whether `name` is one step of a URL's path, as the name of every Secret, `ConfigMap`, workload
/// and API group is.
pub fn is_safe_in_path(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_name_character)
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '.'
}
