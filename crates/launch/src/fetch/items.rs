//! A container's variables and files from whole items. A later item beats an earlier one, as in `envFrom`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use op_contract::item_keys::{self, KeyContent};
use op_contract::layout::capture_target;
use op_contract::paths::is_file_name;
use op_contract::records::Item;

use super::answers::Answers;
use super::job::Job;
use super::notes::note;
use super::resolver::LONGEST_VARIABLE;

/// Both `op` and `op-launch` are steered by such variables.
const WITHHELD_PREFIX: &str = "OP_";

/// Those that the container does not define itself, and the captures that stand for `$(NAME)` of any.
pub fn variables<'a>(job: &Job, answers: &'a Answers<'_>) -> Result<BTreeMap<String, &'a [u8]>> {
    let mut all = BTreeMap::new();
    for path in &job.env_items {
        for (key, source) in keys(&answers.items[&path.name]) {
            let name = format!("{}{key}", path.prefix);
            match source {
                KeyContent::Attachment(_) => {
                    note(format_args!(
                        "env-from-item leaves out the attachment {key}; use files-from-item"
                    ));
                }
                KeyContent::Text(_) if name.starts_with(WITHHELD_PREFIX) => {
                    note(format_args!(
                        "env-from-item leaves out {name}, as {WITHHELD_PREFIX}* is reserved; add a prefix"
                    ));
                }
                KeyContent::Text(text) => drop(all.insert(name, text.as_bytes())),
            }
        }
    }
    let captured = |capture: &String| Some((capture.clone(), *all.get(capture_target(capture)?)?));
    let captures: Vec<_> = job.open_captures.iter().filter_map(captured).collect();
    all.retain(|name, _| !job.own_names.contains(name.as_bytes()));
    all.extend(captures);
    for (name, value) in &all {
        ensure!(
            !value.contains(&0) && value.len() < LONGEST_VARIABLE,
            "the item's field for {name} is binary, or too long for a variable; use files-from-item"
        );
    }
    Ok(all)
}

pub fn files<'a>(job: &Job, answers: &'a Answers<'_>) -> BTreeMap<String, &'a [u8]> {
    let mut all = BTreeMap::new();
    for path in &job.file_items {
        for (key, source) in keys(&answers.items[&path.name]) {
            let content = match source {
                KeyContent::Text(text) => text.as_bytes(),
                KeyContent::Attachment(file) => {
                    &answers.attachments[&(path.name.clone(), file.id.clone())]
                }
            };
            let name = format!("{}{key}", path.prefix);
            if is_file_name(&name) {
                all.insert(name, content);
            } else {
                note(format_args!(
                    "files-from-item leaves out \"{name}\", which is no plain file name; rename it"
                ));
            }
        }
    }
    all
}

fn keys(item: &Item) -> BTreeMap<String, KeyContent<'_>> {
    for label in item_keys::keyless(item) {
        note(format_args!(
            "\"{label}\" is left out of its item, as it has no ASCII letter or digit; rename it"
        ));
    }
    item_keys::of(item)
}
