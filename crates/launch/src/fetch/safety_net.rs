//! Looks for references in the volumes that are not rendered. A chart would take the text `op://…` for its password.

use std::path::Path;

use anyhow::{Result, bail};
use op_contract::document::{first_mention, line_of, whole_reference};
use op_contract::spec::{Handling, VolumeSpec};

use super::notes::note;
use super::source::Source;

pub fn search(spec: &VolumeSpec, root: &Path, container: &str) -> Result<()> {
    // The app does not need this search, so its failure must not keep the app from starting.
    let Ok(source) = Source::read(spec, root).inspect_err(|error| note(format_args!("{error:#}"))) else {
        return Ok(());
    };
    let remedy = format!("add \"{}\" to the setting render-volumes", spec.name);
    for file in &source.files {
        let label = source.label(file);
        if whole_reference(&file.content).is_some() {
            let fault = format!("{label} is a reference, and container \"{container}\" gets its text, not the secret");
            if spec.handling == Handling::Refuse {
                bail!("{fault}; {remedy}, or set that to none if the text is meant");
            }
            note(format_args!("{fault}; to resolve it, {remedy}"));
        } else if let Some(mention) = first_mention(&file.content) {
            let line = line_of(&file.content, mention);
            note(format_args!(
                "line {line} of {label} has a reference, which stays as it is; to resolve it, write {{{{ op://... }}}} and {remedy}"
            ));
        }
    }
    Ok(())
}
