//! All that one fetch asks for. Containers with the same credentials ask for each thing only once.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow};
use op_contract::document::{self, Document, DocumentError};
use op_contract::environment::Environment;
use op_contract::item_path::ItemName;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::template;
use op_contract::value::Piece;

use super::holder::{Holder, Place};
use super::job::{Content, Job};
use super::notes::note;
use super::passed::{self, Passed};
use super::source::{Source, SourceFile};

/// What is asked with one set of credentials.
#[derive(Default)]
pub struct Account<'a> {
    pub credentials: Passed<'a>,
    /// Of the containers that have them.
    pub shares: Vec<Share<'a>>,
    /// Each distinct reference in their environments and inside their files, with what holds it most directly.
    pub values: BTreeMap<&'a [u8], Holder<'a>>,
    /// Each distinct file that takes a call of its own.
    pub files: BTreeMap<File<'a>, Holder<'a>>,
    /// Each distinct whole item, and whether its attachments are wanted.
    pub items: BTreeMap<&'a ItemName, (Holder<'a>, bool)>,
    /// The references that stand in a Secret's files.
    hidden: Vec<&'a [u8]>,
}

/// What one container gets.
pub struct Share<'a> {
    pub job: &'a Job,
    /// Those in its environment.
    pub references: BTreeSet<&'a [u8]>,
    /// By name in its secrets volume.
    pub files: Vec<(&'a str, File<'a>)>,
    /// For each of its sources, that of each file.
    pub documents: Vec<Vec<Document<'a>>>,
}

#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum File<'a> {
    Reference(&'a [u8]),
    /// With the variables that it uses.
    Template(&'a [u8], Passed<'a>),
}

impl File<'_> {
    pub fn references(&self) -> Vec<String> {
        match self {
            Self::Reference(reference) => vec![String::from_utf8_lossy(reference).into()],
            Self::Template(text, variables) => template::references(&String::from_utf8_lossy(text))
                .flatten()
                .map(|found| passed::in_reference(found, variables))
                .collect(),
        }
    }
}

pub fn by_account(jobs: &[Job]) -> Result<Vec<Account<'_>>> {
    let mut accounts: Vec<Account<'_>> = Vec::new();
    for job in jobs {
        let credentials = passed::for_every_call(&job.variables);
        let account = match accounts
            .iter()
            .position(|account| account.credentials == credentials)
        {
            Some(index) => &mut accounts[index],
            None => accounts.push_mut(Account {
                credentials,
                ..Account::default()
            }),
        };
        account.add(job)?;
    }
    Ok(accounts)
}

impl<'a> Account<'a> {
    fn add(&mut self, job: &'a Job) -> Result<()> {
        let references = self
            .add_variables(job)
            .with_context(|| format!("cannot read {}", job.label("the environment")))?;
        let mut files = Vec::new();
        for (name, content) in &job.files {
            let file = match content {
                Content::Reference(reference) => File::Reference(reference),
                Content::Template(text) => {
                    let label = job.label(format_args!("template {name}"));
                    File::Template(
                        text,
                        passed::for_template(
                            &String::from_utf8_lossy(text),
                            &job.variables,
                            &label,
                        ),
                    )
                }
            };
            self.files.entry(file.clone()).or_insert(Holder {
                job,
                place: Place::File(name),
            });
            files.push((&**name, file));
        }
        let mut documents = Vec::new();
        for source in &job.sources {
            documents.push(
                source
                    .files
                    .iter()
                    .map(|file| self.add_document(job, source, file))
                    .collect::<Result<_>>()?,
            );
        }
        for (index, path) in job.env_items.iter().enumerate() {
            self.items.entry(&path.name).or_insert((
                Holder {
                    job,
                    place: Place::Item("env-from-item", index),
                },
                false,
            ));
        }
        for (index, path) in job.file_items.iter().enumerate() {
            self.items.insert(
                &path.name,
                (
                    Holder {
                        job,
                        place: Place::Item("files-from-item", index),
                    },
                    true,
                ),
            );
        }
        self.shares.push(Share {
            job,
            references,
            files,
            documents,
        });
        Ok(())
    }

    fn add_variables(&mut self, job: &'a Job) -> Result<BTreeSet<&'a [u8]>> {
        let mut references = BTreeSet::new();
        if job.wants_values {
            let mut by_directness = Vec::from_iter(Environment::read(&job.variables)?.secrets);
            by_directness.sort_by_key(|(name, pieces)| {
                (pieces.len(), name.starts_with(RESERVED_PREFIX.as_bytes()))
            });
            for (name, pieces) in by_directness {
                for reference in pieces.iter().filter_map(Piece::reference) {
                    self.values.entry(reference).or_insert(Holder {
                        job,
                        place: Place::Variable(name),
                    });
                    references.insert(reference);
                }
            }
        }
        Ok(references)
    }

    fn add_document(
        &mut self,
        job: &'a Job,
        source: &'a Source,
        file: &'a SourceFile,
    ) -> Result<Document<'a>> {
        let document = document::read(&file.content).map_err(|DocumentError { line, what }| {
            anyhow!("line {line} of {} has {what}", source.label(file))
        })?;
        let pieces = match &document {
            Document::Reference(reference) => {
                self.files
                    .entry(File::Reference(reference))
                    .or_insert(Holder {
                        job,
                        place: Place::Source(source, file),
                    });
                self.hidden.extend(source.is_secret.then_some(reference));
                return Ok(document);
            }
            Document::Pieces(pieces) => pieces,
        };
        for reference in pieces.iter().filter_map(Piece::reference) {
            self.values.entry(reference).or_insert(Holder {
                job,
                place: Place::Line(source, file, reference),
            });
            self.hidden.extend(source.is_secret.then_some(reference));
        }
        let bare = |piece: &Piece<'a>| {
            if let Piece::Text(text) = piece {
                document::first_mention(text)
            } else {
                None
            }
        };
        if let Some(mention) = pieces.iter().find_map(bare) {
            let label = Holder {
                job,
                place: Place::Line(source, file, mention),
            }
            .label();
            note(format_args!(
                "{label} has a reference that stays as it is; to resolve it, write {{{{ op://... }}}}"
            ));
        }
        Ok(document)
    }

    /// The values that a resolver is given and may quote, each with a name to show in its place.
    pub fn private_values(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let in_templates = self.files.keys().filter_map(|file| match file {
            File::Reference(_) => None,
            File::Template(_, variables) => Some(variables),
        });
        let passed = in_templates
            .flatten()
            .chain(&self.credentials)
            .map(|(name, value)| (*name, *value));
        let hidden = self
            .shares
            .iter()
            .flat_map(|share| &share.job.hidden)
            .map(|(name, value)| (&**name, &**value));
        passed.chain(hidden).chain(
            self.hidden
                .iter()
                .map(|reference| ("from the Secret", *reference)),
        )
    }
}

/// Changes with the references and the credentials, and with nothing else in the environment.
pub fn fingerprint(accounts: &[Account<'_>]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for account in accounts {
        account.credentials.hash(&mut hasher);
        account
            .values
            .keys()
            .for_each(|reference| reference.hash(&mut hasher));
        account.files.keys().for_each(|file| file.hash(&mut hasher));
        account.items.keys().for_each(|name| name.hash(&mut hasher));
    }
    hasher.finish()
}
