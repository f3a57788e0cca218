//! The field or attachment that a reference names in its item, and what its query asks of that.

use op_contract::records::{Field, File, Item, Section};
use op_contract::reference::Reference;

use super::fault::{Fault, Kind};
use super::matching::{Candidate, pick};

pub enum Answer<'a> {
    Text(String),
    /// Takes a request of its own.
    ContentOf(&'a File),
}

#[derive(Clone, Copy)]
enum Member<'a> {
    Field(&'a Field),
    File(&'a File),
}

pub fn answer<'a>(item: &'a Item, reference: &Reference<'_>) -> Result<Answer<'a>, Fault> {
    let attribute = reference
        .asks(&["attribute", "attr"])
        .map(str::to_ascii_lowercase);
    let unfit = |cause: &str| Fault::Unfit(format!("{cause}; correct the reference's query"));
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    Ok(Answer::Text(
        match (find(item, reference)?, attribute.as_deref()) {
            (Member::Field(field), None | Some("value")) => text(&field.value),
            (Member::Field(field), Some("otp")) => field
                .totp
                .clone()
                .ok_or_else(|| unfit("the field is no one-time password"))?,
            (Member::Field(field), Some("id")) => field.id.clone(),
            // `op` prints these two in lower case.
            (Member::Field(field), Some("type")) => text(&field.kind).to_lowercase(),
            (Member::Field(field), Some("purpose")) => text(&field.purpose).to_lowercase(),
            (Member::Field(_), Some(_)) => {
                return Err(unfit(
                    "a field has the attributes value, otp, id, type and purpose",
                ));
            }

            (Member::File(file), None | Some("content")) => return Ok(Answer::ContentOf(file)),
            (Member::File(file), Some("id")) => file.id.clone(),
            (Member::File(_), Some("type")) => "file".into(),
            (Member::File(file), Some("name")) => text(&file.name),
            (Member::File(file), Some("size")) => file.size.unwrap_or(0).to_string(),
            (Member::File(_), Some(_)) => {
                return Err(unfit(
                    "a file has the attributes content, id, type, name and size",
                ));
            }
        },
    ))
}

fn find<'a>(item: &'a Item, reference: &Reference<'_>) -> Result<Member<'a>, Fault> {
    let mut members: Vec<Member<'a>> = item
        .fields
        .iter()
        .map(Member::Field)
        .chain(item.files.iter().map(Member::File))
        .collect();
    let mut parts: Vec<&str> = reference.field().collect();
    let name = parts.pop().unwrap_or_default();
    if let Some(section) = parts.pop() {
        let id = section_id(item, &members, section)?;
        members.retain(|member| member.section().is_some_and(|section| section.id == id));
    }
    let candidates: Vec<Candidate<'_>> = members.iter().map(Member::candidate).collect();
    Ok(members[pick(Kind::Member, name, &candidates)?])
}

/// Members name their sections too, and an item need not list those again.
fn section_id<'a>(item: &'a Item, members: &[Member<'a>], wanted: &str) -> Result<&'a str, Fault> {
    let mut sections: Vec<&Section> = item
        .sections
        .iter()
        .chain(members.iter().filter_map(Member::section))
        .collect();
    sections.sort_by_key(|section| &section.id);
    sections.dedup_by_key(|section| &section.id);
    let candidates: Vec<_> = sections
        .iter()
        .map(|one| Candidate::new(&one.id, one.label.as_deref()))
        .collect();
    Ok(&sections[pick(Kind::Section, wanted, &candidates)?].id)
}

impl<'a> Member<'a> {
    fn section(&self) -> Option<&'a Section> {
        let section = match self {
            Self::Field(field) => &field.section,
            Self::File(file) => &file.section,
        };
        section.as_ref().filter(|section| !section.id.is_empty())
    }

    fn candidate(&self) -> Candidate<'a> {
        let (id, name) = match self {
            Self::Field(field) => (&field.id, &field.label),
            Self::File(file) => (&file.id, &file.name),
        };
        Candidate {
            id,
            name: name.as_deref(),
            comes_second: self.section().is_some(),
        }
    }
}
