//! Finds the field or attachment that a reference names in its item, and picks the attribute that
//! the reference asks for. A *member* of an item is one of its fields or attachments.

use op_contract::failure_codes::UNUSABLE_REFERENCE;
use op_contract::records::{Field, File, Item, Section};
use op_contract::reference::Reference;

use crate::matching::{Candidate, pick};
use crate::store::{NameKind, StoreError};

/// What a reference stands for.
pub enum Selection<'a> {
    Text(String),
    /// The content of an attachment, which takes a request of its own.
    ContentOf(&'a File),
}

#[derive(Clone, Copy)]
enum Member<'a> {
    Field(&'a Field),
    Attachment(&'a File),
}

pub fn select<'a>(item: &'a Item, reference: &Reference<'_>) -> Result<Selection<'a>, StoreError> {
    let attribute = reference
        .query_value(&["attribute", "attr"])
        .map(str::to_ascii_lowercase);
    match find_member(item, reference)? {
        Member::Field(field) => field_attribute(field, attribute.as_deref()).map(Selection::Text),
        Member::Attachment(file) => attachment_attribute(file, attribute.as_deref()),
    }
}

fn field_attribute(field: &Field, attribute: Option<&str>) -> Result<String, StoreError> {
    match attribute {
        None | Some("value") => Ok(field.value.clone().unwrap_or_default()),
        Some("otp") => field
            .totp
            .clone()
            .ok_or_else(|| bad_query("the field is no one-time password")),
        Some("id") => Ok(field.id.clone()),
        // `op` prints the type and the purpose in lower case.
        Some("type") => Ok(field.kind.as_deref().unwrap_or_default().to_lowercase()),
        Some("purpose") => Ok(field.purpose.as_deref().unwrap_or_default().to_lowercase()),
        Some(_) => Err(bad_query(
            "a field has the attributes value, otp, id, type and purpose",
        )),
    }
}

fn attachment_attribute<'a>(
    file: &'a File,
    attribute: Option<&str>,
) -> Result<Selection<'a>, StoreError> {
    match attribute {
        None | Some("content") => Ok(Selection::ContentOf(file)),
        Some("id") => Ok(Selection::Text(file.id.clone())),
        Some("type") => Ok(Selection::Text("file".into())),
        Some("name") => Ok(Selection::Text(file.name.clone().unwrap_or_default())),
        Some("size") => Ok(Selection::Text(file.size.unwrap_or(0).to_string())),
        Some(_) => Err(bad_query(
            "a file has the attributes content, id, type, name and size",
        )),
    }
}

fn bad_query(cause: &str) -> StoreError {
    StoreError::unusable(UNUSABLE_REFERENCE, cause, "correct the reference's query")
}

fn find_member<'a>(item: &'a Item, reference: &Reference<'_>) -> Result<Member<'a>, StoreError> {
    let fields = item.fields.iter().map(Member::Field);
    let attachments = item.files.iter().map(Member::Attachment);
    let mut members: Vec<Member<'a>> = fields.chain(attachments).collect();

    let mut names: Vec<&str> = reference.field().collect();
    let member_name = names.pop().unwrap_or_default();
    if let Some(section_name) = names.pop() {
        let id = find_section_id(item, &members, section_name)?;
        members.retain(|member| member.section().is_some_and(|section| section.id == id));
    }
    let candidates: Vec<Candidate<'_>> = members.iter().map(Member::candidate).collect();
    Ok(members[pick(NameKind::Member, member_name, &candidates)?])
}

/// An item's own list of sections may lack a section that one of its members names.
fn find_section_id<'a>(
    item: &'a Item,
    members: &[Member<'a>],
    wanted: &str,
) -> Result<&'a str, StoreError> {
    let mut sections: Vec<&Section> = item.sections.iter().collect();
    sections.extend(members.iter().filter_map(Member::section));
    sections.sort_by_key(|section| &section.id);
    sections.dedup_by_key(|section| &section.id);
    let candidates: Vec<Candidate<'_>> = sections
        .iter()
        .map(|section| Candidate::new(&section.id, section.label.as_deref()))
        .collect();
    Ok(&sections[pick(NameKind::Section, wanted, &candidates)?].id)
}

impl<'a> Member<'a> {
    fn section(&self) -> Option<&'a Section> {
        let section = match self {
            Self::Field(field) => &field.section,
            Self::Attachment(file) => &file.section,
        };
        section.as_ref().filter(|section| !section.id.is_empty())
    }

    fn candidate(&self) -> Candidate<'a> {
        let (id, name) = match self {
            Self::Field(field) => (&field.id, &field.label),
            Self::Attachment(file) => (&file.id, &file.name),
        };
        Candidate {
            id,
            name: name.as_deref(),
            is_in_section: self.section().is_some(),
        }
    }
}
