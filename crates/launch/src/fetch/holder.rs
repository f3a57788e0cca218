//! Where a container has a reference, for messages.

use op_contract::document::line_of;
use op_contract::environment;

use super::job::Job;
use super::source::{Source, SourceFile};

#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub job: &'a Job,
    pub place: Place<'a>,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Variable(&'a [u8]),
    /// In the secrets volume.
    File(&'a str),
    Source(&'a Source, &'a SourceFile),
    /// With the reference itself, as a slice of the file.
    Line(&'a Source, &'a SourceFile, &'a [u8]),
    /// The setting's name, and the index in its list. An item's own name may hold a Secret's value.
    Item(&'static str, usize),
}

impl Holder<'_> {
    pub fn label(&self) -> String {
        self.job.label(match self.place {
            Place::Variable(name) => environment::label(name),
            Place::File(name) => format!("file {name}"),
            Place::Source(source, file) => source.label(file),
            Place::Line(source, file, part) => {
                format!(
                    "line {} of {}",
                    line_of(&file.content, part),
                    source.label(file)
                )
            }
            Place::Item(setting, index) => format!("item {} of {setting}", index + 1),
        })
    }
}
