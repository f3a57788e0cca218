//! Finds the field, attachment or URL that a reference names in its item, and picks the attribute
//! that the reference asks for. A *member* of an item is one of its fields or attachments.

use op_contract::failure_codes::{AMBIGUOUS_NAME, UNUSABLE_REFERENCE};
use op_contract::records::{Field, File, Item, Section, Url};
use op_contract::reference::Reference;

use crate::matching::{Candidate, Placement, Suggest, pick};
use crate::shadowing::find_hidden_field;
use crate::store::{NameKind, StoreError};

/// The id of the section that holds the custom fields for which the user has chosen no section.
const UNNAMED_SECTION: &str = "add more";

/// What a reference stands for.
pub struct Selection<'a> {
    pub content: Content<'a>,
    /// True if another member has the same name, and lost only by its section or its case.
    pub has_namesake: bool,
}

pub enum Content<'a> {
    Text(String),
    /// The content of an attachment, which takes a request of its own.
    Attachment(&'a File),
}

#[derive(Clone, Copy)]
enum Member<'a> {
    Field(&'a Field),
    Attachment(&'a File),
}

pub fn select<'a>(
    item: &'a Item,
    reference: &Reference<'_>,
    suggest: Suggest,
) -> Result<Selection<'a>, StoreError> {
    let mut names: Vec<&str> = reference.field().collect();
    let member_name = names.pop().unwrap_or_default();
    let section_name = names.pop();
    let members = members_in(item, section_name, suggest)?;
    let matches = distinct_matches(&members, member_name);

    if matches.is_empty()
        && section_name.is_none()
        && let Some(url) = find_url(item, member_name)?
    {
        return Ok(Selection {
            content: url_attribute(url, reference)?,
            has_namesake: false,
        });
    }
    // If nothing matches, all members are passed on, so that one of them can be suggested.
    let among = if matches.is_empty() {
        &members
    } else {
        &matches
    };
    let candidates: Vec<Candidate<'_>> = among.iter().map(Member::candidate).collect();
    let content = match among[pick(NameKind::Member, member_name, &candidates, suggest)?] {
        Member::Field(field) => Content::Text(field_attribute(item, field, reference)?),
        Member::Attachment(file) => attachment_attribute(file, reference)?,
    };
    Ok(Selection {
        content,
        has_namesake: matches.len() > 1,
    })
}

/// The members of the section of this name, or all members if there is no name.
fn members_in<'a>(
    item: &'a Item,
    section_name: Option<&str>,
    suggest: Suggest,
) -> Result<Vec<Member<'a>>, StoreError> {
    let fields = item.fields.iter().map(Member::Field);
    let attachments = item.files.iter().map(Member::Attachment);
    let mut members: Vec<Member<'a>> = fields.chain(attachments).collect();
    if let Some(name) = section_name {
        let id = find_section_id(item, &members, name, suggest)?;
        members.retain(|member| member.section().is_some_and(|section| section.id == id));
    }
    Ok(members)
}

/// An item's own list of sections may lack a section that one of its members names.
fn find_section_id<'a>(
    item: &'a Item,
    members: &[Member<'a>],
    wanted: &str,
    suggest: Suggest,
) -> Result<&'a str, StoreError> {
    let mut sections: Vec<&Section> = item.sections.iter().collect();
    sections.extend(members.iter().filter_map(Member::section));
    sections.sort_by_key(|section| &section.id);
    sections.dedup_by_key(|section| &section.id);
    let candidates: Vec<Candidate<'_>> = sections
        .iter()
        .map(|section| Candidate::new(&section.id, section.label.as_deref()))
        .collect();
    Ok(&sections[pick(NameKind::Section, wanted, &candidates, suggest)?].id)
}

/// The members that have this name. 1Password lists some members twice, and each counts once.
fn distinct_matches<'a>(members: &[Member<'a>], name: &str) -> Vec<Member<'a>> {
    let mut matches = members.to_vec();
    matches.retain(|member| member.candidate().matches(name));
    matches.sort_by_key(Member::identity);
    matches.dedup_by_key(|member| member.identity());
    matches
}

/// Among several URLs of one label, the primary URL wins.
fn find_url<'a>(item: &'a Item, label: &str) -> Result<Option<&'a Url>, StoreError> {
    let mut urls: Vec<&Url> = item.urls.iter().collect();
    urls.retain(|url| {
        let own_label = url.label.as_ref();
        own_label.is_some_and(|own| own.eq_ignore_ascii_case(label))
    });
    if urls.len() <= 1 {
        return Ok(urls.pop());
    }
    match urls.into_iter().find(|url| url.primary == Some(true)) {
        Some(primary) => Ok(Some(primary)),
        None => Err(StoreError::unusable(
            AMBIGUOUS_NAME,
            "several of the item's websites have that label",
            "give each its own label",
        )),
    }
}

fn field_attribute(
    item: &Item,
    field: &Field,
    reference: &Reference<'_>,
) -> Result<String, StoreError> {
    if reference.asks_for_one_time_code() {
        let code = field.one_time_code().map(String::from);
        return code.ok_or_else(|| bad_query("the field is no one-time password"));
    }
    match reference.attribute().as_deref() {
        None | Some("value") => field_value(item, field, reference),
        Some("id") => Ok(field.id.clone()),
        // `op` prints the type and the purpose in lower case.
        Some("type") => Ok(field.kind.as_deref().unwrap_or_default().to_lowercase()),
        Some("purpose") => Ok(field.purpose.as_deref().unwrap_or_default().to_lowercase()),
        Some(_) => Err(bad_query(
            "a field has the attributes value, otp, id, type and purpose",
        )),
    }
}

fn field_value(
    item: &Item,
    field: &Field,
    reference: &Reference<'_>,
) -> Result<String, StoreError> {
    if field.text().is_empty()
        && let Some(diagnostic) = find_hidden_field(item, reference)
    {
        return Err(StoreError::Unusable(diagnostic.into()));
    }
    Ok(field.text().into())
}

fn attachment_attribute<'a>(
    file: &'a File,
    reference: &Reference<'_>,
) -> Result<Content<'a>, StoreError> {
    match reference.attribute().as_deref() {
        None | Some("content") => Ok(Content::Attachment(file)),
        Some("id") => Ok(Content::Text(file.id.clone())),
        Some("type") => Ok(Content::Text("file".into())),
        Some("name") => Ok(Content::Text(file.name.clone().unwrap_or_default())),
        Some("size") => Ok(Content::Text(file.size.unwrap_or(0).to_string())),
        Some(_) => Err(bad_query(
            "a file has the attributes content, id, type, name and size",
        )),
    }
}

fn url_attribute<'a>(url: &Url, reference: &Reference<'_>) -> Result<Content<'a>, StoreError> {
    match reference.attribute().as_deref() {
        None | Some("value") => Ok(Content::Text(url.href.clone().unwrap_or_default())),
        Some(_) => Err(bad_query("a website has only the attribute value")),
    }
}

fn bad_query(cause: &str) -> StoreError {
    StoreError::unusable(UNUSABLE_REFERENCE, cause, "correct the reference's query")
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
        let placement = match self.section() {
            None => Placement::BuiltIn,
            Some(section) if section.id == UNNAMED_SECTION => Placement::UnnamedSection,
            Some(_) => Placement::NamedSection,
        };
        Candidate {
            id,
            name: name.as_deref(),
            placement,
        }
    }

    /// The id, name, section and value. Two members that agree in all of these are the same.
    fn identity(&self) -> [Option<&'a str>; 4] {
        let Candidate { id, name, .. } = self.candidate();
        let value = match self {
            Self::Field(field) => Some(field.text()),
            Self::Attachment(_) => None,
        };
        let section_id = self.section().map(|section| &*section.id);
        [Some(id), name, section_id, value]
    }
}
