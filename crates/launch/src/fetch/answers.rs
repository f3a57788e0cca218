//! What 1Password has said to one account's calls.

use std::collections::BTreeMap;

use super::job::Content;
use super::resolver::{Failure, Resolver};
use super::steps::Call;
use super::wanted::File;

#[derive(Default)]
pub struct Answers<'a> {
    pub values: BTreeMap<&'a [u8], Vec<u8>>,
    pub files: BTreeMap<&'a File<'a>, Vec<u8>>,
}

impl<'a> Answers<'a> {
    pub fn ask(&mut self, resolver: &dyn Resolver, call: &Call<'a>) -> Result<(), Failure> {
        match call {
            Call::Values(references) => {
                self.values.extend(references.iter().copied().zip(resolver.resolve(references)?));
            }
            Call::File(_, file) => {
                let content = match file.content {
                    Content::Reference(reference) => match self.values.get(&reference[..]) {
                        Some(value) => value.clone(),
                        None => resolver.read(reference)?,
                    },
                    Content::Template(text) => resolver.render(text, &file.variables)?,
                };
                self.files.insert(file, content);
            }
        }
        Ok(())
    }
}
