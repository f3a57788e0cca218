//! Looks for references that nothing will resolve, because an app would take the text `op://…` for
//! its password. The webhook cannot do this, since it never sees what Secrets and `ConfigMap`s
//! hold.

use std::path::Path;

use anyhow::{Result, bail};
use op_contract::document::{first_mention, is_one_reference, line_of};
use op_contract::environment::{self, Environment, Variables};
use op_contract::spec::{ReferenceHandling, VolumeSpec};

use super::notes::note;
use super::source_volume::SourceVolume;

/// Checks a volume that is not rendered. This writes at most two notes, so that the notes about one
/// volume cannot crowd out those about another.
pub fn check_volume(spec: &VolumeSpec, sources_dir: &Path, container: &str) -> Result<()> {
    let volume = match SourceVolume::read(spec, sources_dir) {
        Ok(volume) => volume,
        // The app does not need this check, so an unreadable volume must not stop the pod.
        Err(error) => {
            note(format_args!("{error:#}"));
            return Ok(());
        }
    };
    let remedy = format!("add \"{}\" to the setting render-volumes", spec.name);
    let (whole_references, other_files): (Vec<_>, Vec<_>) = volume
        .files
        .iter()
        .partition(|file| is_one_reference(&file.content));

    if let [file, rest @ ..] = &whole_references[..] {
        let cause = format!(
            "{} is a reference{}, and container \"{container}\" gets its text, not the secret",
            volume.label(file),
            and_more(rest.len())
        );
        if spec.handling == ReferenceHandling::Refuse {
            bail!("{cause}; {remedy}, or set that to none if the text is meant");
        }
        note(format_args!("{cause}; to resolve it, {remedy}"));
    }

    let mut mentions = other_files
        .into_iter()
        .filter_map(|file| Some((file, first_mention(&file.content)?)));
    if let Some((file, mention)) = mentions.next() {
        note(format_args!(
            "line {} of {} has a reference{}, which stays as it is; \
             to resolve those in {{{{ }}}}, {remedy}",
            line_of(&file.content, mention),
            volume.label(file),
            and_more(mentions.count())
        ));
    }
    Ok(())
}

/// Checks the environment of a container in mode `files`, which resolves no variable.
pub fn check_variables(variables: &Variables, container: &str) {
    let Ok(environment) = Environment::read(variables) else {
        return;
    };
    let mut names = environment
        .secrets
        .iter()
        .filter(|(_, pieces)| pieces.iter().any(|piece| piece.reference().is_some()))
        .map(|(name, _)| name);
    if let Some(name) = names.next() {
        note(format_args!(
            "{} of container \"{container}\" has a reference{}, \
             which mode files does not resolve; use mode isolated",
            environment::label(name),
            and_more(names.count())
        ));
    }
}

/// A note names only the first place, and this says how many further places there are.
fn and_more(count: usize) -> String {
    if count == 0 {
        String::new()
    } else {
        format!(" (and {count} more)")
    }
}
