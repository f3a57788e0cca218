//! Checks that a token's Secret exists, and has the token's key.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use op_contract::diagnostic::{Diagnostic, Quoted};
use op_core::codes::BAD_TOKEN_SECRET;

use super::output::CheckReport;
use crate::cli::codes;

/// Reports a fault under `check` if the token's Secret or its key is missing.
pub async fn check(
    secrets: &Api<Secret>,
    name: &str,
    key: &str,
    check: &'static str,
    report: &mut CheckReport,
) {
    let diagnostic = match secrets.get_opt(name).await {
        Ok(None) => {
            let cause = format!("the token's Secret {} does not exist", Quoted(name));
            Diagnostic::new(codes::TOKEN_SECRET_MISSING, cause)
                .with_remedy(format!("create it, with the key \"{key}\""))
        }
        Ok(Some(secret)) if !has_key(&secret, key) => {
            let cause = format!("the token's Secret {} has no key \"{key}\"", Quoted(name));
            Diagnostic::new(BAD_TOKEN_SECRET, cause)
                .with_remedy("add it, or name another as name/key")
        }
        // Most users may not read Secrets. The pod's status also shows a missing Secret.
        Ok(Some(_)) | Err(_) => return,
    };
    report.fault(check, diagnostic);
}

fn has_key(secret: &Secret, key: &str) -> bool {
    secret
        .data
        .as_ref()
        .is_some_and(|data| data.contains_key(key))
}
