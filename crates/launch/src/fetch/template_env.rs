//! Chooses which of a container's variables `op inject` is given, so that a template's references
//! can use them as `$VAR`.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::environment::Variables;
use op_contract::template;
use op_onepassword::op_env::OpEnv;

use super::notes::note;

// These variables would change what `op` itself does, so a template never gets them.
const WITHHELD_NAMES: [&str; 6] = [
    "GODEBUG",
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "HOME",
    "PATH",
    "TMPDIR",
];
const WITHHELD_PREFIXES: [&str; 4] = ["OP_", "LD_", "SSL_CERT_", "XDG_"];

/// The variables that `template` names. `label` names the template in notes.
pub fn select(template: &str, variables: &Variables, label: &str) -> OpEnv {
    let named = named_variables(template, variables);
    note_missing_variables(template, &named, label);
    let mut selected = OpEnv::default();
    for (name, value) in named {
        if !is_withheld(name) && !value.is_empty() {
            selected.insert(name, value);
        }
    }
    selected
}

/// `op` ignores the case of a name. So if a variable has exactly the name that the template uses,
/// the variables whose names differ only in case are left out.
fn named_variables<'a>(template: &str, variables: &'a Variables) -> BTreeMap<&'a str, &'a [u8]> {
    let (exact_names, other_names): (BTreeSet<&str>, BTreeSet<&str>) =
        template::variables(template).partition(|name| variables.contains_key(name.as_bytes()));
    let upper_case_names: BTreeSet<String> = other_names
        .into_iter()
        .map(str::to_ascii_uppercase)
        .collect();
    let mut named = BTreeMap::new();
    for (name, value) in variables {
        if let Ok(name) = str::from_utf8(name)
            && (exact_names.contains(name) || upper_case_names.contains(&name.to_ascii_uppercase()))
        {
            named.insert(name, value.as_slice());
        }
    }
    named
}

/// A reference that does not get its variable could lead to another secret than was meant.
fn note_missing_variables(template: &str, named: &BTreeMap<&str, &[u8]>, label: &str) {
    for reference in template::references(template).flatten() {
        let has_default = reference.contains(":-");
        for name in template::variables(reference) {
            let is_set = named.keys().any(|other| other.eq_ignore_ascii_case(name));
            if named.contains_key(name) && is_withheld(name) {
                note(format_args!(
                    "{label} does not get ${name}, which is withheld; \
                     use a variable of another name"
                ));
            } else if !is_set && !has_default {
                note(format_args!(
                    "{label} uses ${name}, which is not set; set it, or give it a default"
                ));
            }
        }
    }
}

fn is_withheld(name: &str) -> bool {
    WITHHELD_NAMES.contains(&name)
        || WITHHELD_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}
