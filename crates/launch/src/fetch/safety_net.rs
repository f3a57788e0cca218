//! Looks for references that nothing will resolve. A chart would take the text `op://…` for its password.

use std::path::Path;

use anyhow::{Result, bail};
use op_contract::document::{first_mention, is_one_reference, line_of};
use op_contract::environment::{self, Environment, Variables};
use op_contract::spec::{Handling, VolumeSpec};

use super::notes::note;
use super::source::Source;

/// Of a volume that is not rendered. It makes at most two notes, so that one volume cannot crowd out another.
pub fn search(spec: &VolumeSpec, root: &Path, container: &str) -> Result<()> {
    // The app does not need this search, so its failure must not keep the app from starting.
    let Ok(source) = Source::read(spec, root).inspect_err(|error| note(format_args!("{error:#}")))
    else {
        return Ok(());
    };
    let remedy = format!("add \"{}\" to the setting render-volumes", spec.name);
    let (whole, others): (Vec<_>, Vec<_>) = source
        .files
        .iter()
        .partition(|file| is_one_reference(&file.content));
    if let [file, rest @ ..] = &whole[..] {
        let (label, more) = (source.label(file), likewise(rest.len()));
        let fault = format!(
            "{label} is a reference{more}, and container \"{container}\" gets its text, not the secret"
        );
        if spec.handling == Handling::Refuse {
            bail!("{fault}; {remedy}, or set that to none if the text is meant");
        }
        note(format_args!("{fault}; to resolve it, {remedy}"));
    }
    let mut mentions = others
        .into_iter()
        .filter_map(|file| Some((file, first_mention(&file.content)?)));
    if let Some((file, mention)) = mentions.next() {
        let (line, label, more) = (
            line_of(&file.content, mention),
            source.label(file),
            likewise(mentions.count()),
        );
        note(format_args!(
            "line {line} of {label} has a reference{more}, which stays as it is; to resolve those in {{{{ }}}}, {remedy}"
        ));
    }
    Ok(())
}

fn likewise(files: usize) -> String {
    if files == 0 {
        String::new()
    } else {
        format!(" (and {files} more)")
    }
}

/// In mode `files`. Admission cannot see what comes from Secrets and `ConfigMap`s.
pub fn search_variables(variables: &Variables, container: &str) {
    let Ok(environment) = Environment::read(variables) else {
        return;
    };
    let mut holders = environment
        .secrets
        .iter()
        .filter(|(_, pieces)| pieces.iter().any(|piece| piece.reference().is_some()));
    if let Some((name, _)) = holders.next() {
        let (label, more) = (environment::label(name), likewise(holders.count()));
        note(format_args!(
            "{label} of container \"{container}\" has a reference{more}, which mode files does not resolve; use mode isolated"
        ));
    }
}
