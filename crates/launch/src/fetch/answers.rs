//! What 1Password has answered to the calls of one
//! [`CredentialGroup`](super::groups::CredentialGroup).

use std::collections::BTreeMap;

use op_contract::item_keys::{self, KeyContent};
use op_contract::item_path::ItemName;
use op_contract::records::Item;
use op_contract::reference::SCHEME;
use op_onepassword::error::ReadError;
use op_onepassword::resolver::Resolver;

use super::groups::FileRequest;

#[derive(Default)]
pub struct Answers<'a> {
    /// The values for variables and for `{{ }}` in rendered volumes, by reference. Each is text.
    pub values: BTreeMap<&'a [u8], Vec<u8>>,
    /// The values that were read for a file alone, by reference. These may be binary or large.
    file_values: BTreeMap<&'a [u8], Vec<u8>>,
    rendered_templates: BTreeMap<&'a FileRequest<'a>, Vec<u8>>,
    pub items: BTreeMap<ItemName, Item>,
    /// The contents of the items' attachments, by the item's name and the file's id.
    pub attachments: BTreeMap<(ItemName, String), Vec<u8>>,
}

impl<'a> Answers<'a> {
    pub fn ask_for_values(
        &mut self,
        resolver: &dyn Resolver,
        references: &[&'a [u8]],
    ) -> Result<(), ReadError> {
        let values = resolver.resolve(references)?;
        self.values.extend(references.iter().copied().zip(values));
        Ok(())
    }

    pub fn ask_for_file(
        &mut self,
        resolver: &dyn Resolver,
        request: &'a FileRequest<'a>,
    ) -> Result<(), ReadError> {
        match request {
            // The same reference was among the values, so it needs no further call.
            FileRequest::Reference(reference) if self.values.contains_key(reference) => {}
            FileRequest::Reference(reference) => {
                let value = resolver.read(reference)?;
                self.file_values.insert(reference, value);
            }
            FileRequest::Template(text, variables) => {
                let rendered = resolver.render(text, variables)?;
                self.rendered_templates.insert(request, rendered);
            }
        }
        Ok(())
    }

    pub fn ask_for_item(
        &mut self,
        resolver: &dyn Resolver,
        name: &ItemName,
        with_attachments: bool,
    ) -> Result<(), ReadError> {
        let item = resolver.item(name)?;
        if with_attachments {
            self.ask_for_attachments(resolver, name, &item)?;
        }
        self.items.insert(name.clone(), item);
        Ok(())
    }

    /// The attachments are read by their ids, because some file names are not valid in a reference.
    fn ask_for_attachments(
        &mut self,
        resolver: &dyn Resolver,
        name: &ItemName,
        item: &Item,
    ) -> Result<(), ReadError> {
        let vault = item.vault.as_ref().map_or(&name.vault, |vault| &vault.id);
        for content in item_keys::by_key(item).into_values() {
            if let KeyContent::Attachment(file) = content {
                let reference = format!("{SCHEME}{vault}/{}/{}", item.id, file.id);
                let bytes = resolver.read(reference.as_bytes())?;
                self.attachments
                    .insert((name.clone(), file.id.clone()), bytes);
            }
        }
        Ok(())
    }

    /// The value of a reference, whether it was read for a variable or for a file.
    pub fn value_of(&self, reference: &[u8]) -> Option<&[u8]> {
        self.values
            .get(reference)
            .or_else(|| self.file_values.get(reference))
            .map(Vec::as_slice)
    }

    pub fn content_of(&self, request: &'a FileRequest<'a>) -> Option<&[u8]> {
        match request {
            FileRequest::Reference(reference) => self.value_of(reference),
            FileRequest::Template(..) => self.rendered_templates.get(request).map(Vec::as_slice),
        }
    }
}
