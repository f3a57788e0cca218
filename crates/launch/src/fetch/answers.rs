//! What 1Password has said to one account's calls.

use std::collections::BTreeMap;

use op_contract::item_keys::{self, KeyContent};
use op_contract::item_path::ItemName;
use op_contract::records::Item;
use op_contract::reference::SCHEME;

use super::resolver::{Failure, Resolver};
use super::steps::Call;
use super::wanted::File;

#[derive(Default)]
pub struct Answers<'a> {
    pub values: BTreeMap<&'a [u8], Vec<u8>>,
    /// Of the references that are whole files.
    wholes: BTreeMap<&'a [u8], Vec<u8>>,
    templates: BTreeMap<&'a File<'a>, Vec<u8>>,
    pub items: BTreeMap<ItemName, Item>,
    /// By item, and the file's id.
    pub attachments: BTreeMap<(ItemName, String), Vec<u8>>,
}

impl<'a> Answers<'a> {
    pub fn ask(&mut self, resolver: &dyn Resolver, call: &Call<'a>) -> Result<(), Failure> {
        match *call {
            Call::Values(ref references) => {
                self.values.extend(
                    references
                        .iter()
                        .copied()
                        .zip(resolver.resolve(references)?),
                );
            }
            Call::File(_, File::Reference(reference)) => {
                if !self.values.contains_key(reference) {
                    self.wholes.insert(reference, resolver.read(reference)?);
                }
            }
            Call::File(_, file @ File::Template(text, variables)) => {
                self.templates
                    .insert(file, resolver.render(text, variables)?);
            }
            Call::Item(_, name, with_attachments) => {
                let item = resolver.item(name)?;
                if with_attachments {
                    self.read_attachments(resolver, name, &item)?;
                }
                self.items.insert(name.clone(), item);
            }
        }
        Ok(())
    }

    /// By ids, as their names may hold any character.
    fn read_attachments(
        &mut self,
        resolver: &dyn Resolver,
        name: &ItemName,
        item: &Item,
    ) -> Result<(), Failure> {
        let vault = item.vault.as_ref().map_or(&name.vault, |vault| &vault.id);
        for source in item_keys::of(item).into_values() {
            if let KeyContent::Attachment(file) = source {
                let content =
                    resolver.read(format!("{SCHEME}{vault}/{}/{}", item.id, file.id).as_bytes())?;
                self.attachments
                    .insert((name.clone(), file.id.clone()), content);
            }
        }
        Ok(())
    }

    pub fn whole(&self, reference: &[u8]) -> Option<&[u8]> {
        self.values
            .get(reference)
            .or_else(|| self.wholes.get(reference))
            .map(Vec::as_slice)
    }

    pub fn file(&self, file: &'a File<'a>) -> Option<&[u8]> {
        match file {
            File::Reference(reference) => self.whole(reference),
            File::Template(..) => self.templates.get(file).map(Vec::as_slice),
        }
    }
}
