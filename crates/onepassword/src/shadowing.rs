//! Finds a custom field that an empty built-in field hides.
//!
//! Every login has a built-in `password`, even an empty one. If its owner keeps the real password in
//! a custom field of that name, a reference finds the built-in field, and the app gets nothing.

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::failure_codes::AMBIGUOUS_NAME;
use op_contract::records::Item;
use op_contract::reference::Reference;

/// `reference` has given an empty value. Returns the error if a field of the same name has one.
pub fn find_hidden_field(item: &Item, reference: &Reference<'_>) -> Option<Diagnostic> {
    let [name] = reference.field().collect::<Vec<_>>()[..] else {
        return None;
    };
    let namesakes = item.fields.iter().filter(|field| field.has_name(name));
    let built_in = namesakes
        .clone()
        .find(|field| field.section.is_none() && field.text().is_empty())?;
    let custom = namesakes.clone().find(|field| !field.text().is_empty())?;
    let cause = format!(
        "the built-in field {} is empty, and hides the field with the id {}, which has a value",
        Quoted(built_in.label.as_deref().unwrap_or(&built_in.id)),
        Quoted(&custom.id.replace(char::is_control, " "))
    );
    let remedy = "use that id or its section in the reference, or fill in the built-in field";
    Some(Diagnostic::new(AMBIGUOUS_NAME, cause).with_remedy(remedy))
}
