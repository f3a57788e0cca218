//! Lists everything that a fetch must ask 1Password for.
//!
//! Containers that have the same credentials and proxy settings form one [`CredentialGroup`]. A
//! group asks for each value, file and item only once, however many of its containers use it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow};
use op_contract::document::{self, Document, DocumentError};
use op_contract::environment::{self, Environment};
use op_contract::item_path::ItemName;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::template;
use op_contract::value::Piece;
use op_onepassword::error::PrivateValue;
use op_onepassword::op_env::OpEnv;

use super::job::{FileContent, Job};
use super::notes::note;
use super::source_volume::{SourceFile, SourceVolume};
use super::template_env;

#[derive(Default)]
pub struct CredentialGroup<'a> {
    /// The credentials and the proxy settings.
    pub connection_env: OpEnv,
    /// One share for each container.
    pub shares: Vec<ContainerShare<'a>>,
    /// The references in variables and inside the files of rendered volumes. One call resolves all.
    pub values: BTreeMap<&'a [u8], Origin<'a>>,
    /// The files that each take a call of their own.
    pub files: BTreeMap<FileRequest<'a>, Origin<'a>>,
    pub items: BTreeMap<&'a ItemName, ItemRequest<'a>>,
    /// The references that are in the files of a Secret. Messages must not show them.
    references_from_secrets: Vec<&'a [u8]>,
}

/// What one container gets out of its group's answers.
pub struct ContainerShare<'a> {
    pub job: &'a Job,
    /// The references in the container's environment.
    pub references: BTreeSet<&'a [u8]>,
    /// The files of the container's secrets volume, by name.
    pub files: Vec<(&'a str, FileRequest<'a>)>,
    /// For each of the job's volumes to render, the parsed content of each file.
    pub documents: Vec<Vec<Document<'a>>>,
}

#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRequest<'a> {
    /// The file is the value of one reference.
    Reference(&'a [u8]),
    /// The file is this template, rendered with these variables.
    Template(&'a [u8], OpEnv),
}

pub struct ItemRequest<'a> {
    pub origin: Origin<'a>,
    pub with_attachments: bool,
}

/// Where a container asks for something. If the call fails, the message names this place.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub job: &'a Job,
    place: Place<'a>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Variable(&'a [u8]),
    /// A file of the secrets volume.
    File(&'a str),
    /// A whole file of a rendered volume.
    VolumeFile(&'a SourceVolume, &'a SourceFile),
    /// A reference inside such a file, as a slice of the file's content.
    VolumeLine(&'a SourceVolume, &'a SourceFile, &'a [u8]),
    /// A setting that lists items, and an index into its list. The item's own name is not shown,
    /// because `$(VAR)` may have put the value of a Secret into it.
    Item(&'static str, usize),
}

impl<'a> Origin<'a> {
    fn new(job: &'a Job, place: Place<'a>) -> Self {
        Self { job, place }
    }

    pub fn label(&self) -> String {
        self.job.label(match self.place {
            Place::Variable(name) => environment::label(name),
            Place::File(name) => format!("file {name}"),
            Place::VolumeFile(volume, file) => volume.label(file),
            Place::VolumeLine(volume, file, reference) => {
                let line = document::line_of(&file.content, reference);
                format!("line {line} of {}", volume.label(file))
            }
            Place::Item(setting, index) => format!("item {} of {setting}", index + 1),
        })
    }
}

impl FileRequest<'_> {
    /// The references that the file needs, with their variables filled in.
    pub fn references(&self) -> Vec<String> {
        match self {
            Self::Reference(reference) => vec![String::from_utf8_lossy(reference).into()],
            Self::Template(text, variables) => template::references(&String::from_utf8_lossy(text))
                .flatten()
                .map(|reference| variables.fill_reference(reference))
                .collect(),
        }
    }
}

/// The groups are in the order of their first containers.
pub fn group_by_credentials(jobs: &[Job]) -> Result<Vec<CredentialGroup<'_>>> {
    let mut groups: Vec<CredentialGroup<'_>> = Vec::new();
    for job in jobs {
        let connection_env = OpEnv::for_connection(&job.variables);
        let existing = groups
            .iter()
            .position(|group| group.connection_env == connection_env);
        let group = match existing {
            Some(index) => &mut groups[index],
            None => groups.push_mut(CredentialGroup {
                connection_env,
                ..CredentialGroup::default()
            }),
        };
        group.add(job)?;
    }
    Ok(groups)
}

/// The gateway needs no credentials, so one request serves all the containers.
pub fn one_group(jobs: &[Job]) -> Result<Vec<CredentialGroup<'_>>> {
    let mut group = CredentialGroup::default();
    for job in jobs {
        group.add(job)?;
    }
    Ok(vec![group])
}

/// A hash of what is asked for and with which credentials. Other variables do not change it.
pub fn fingerprint(groups: &[CredentialGroup<'_>]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for group in groups {
        group.connection_env.hash(&mut hasher);
        group.values.keys().collect::<Vec<_>>().hash(&mut hasher);
        group.files.keys().collect::<Vec<_>>().hash(&mut hasher);
        group.items.keys().collect::<Vec<_>>().hash(&mut hasher);
    }
    hasher.finish()
}

impl<'a> CredentialGroup<'a> {
    /// Every reference that the group's calls will ask for, with the first place that has it.
    pub fn references(&self) -> BTreeMap<String, Origin<'a>> {
        let mut references = BTreeMap::new();
        for (reference, origin) in &self.values {
            references.insert(String::from_utf8_lossy(reference).into(), *origin);
        }
        for (file, origin) in &self.files {
            for reference in file.references() {
                references.entry(reference).or_insert(*origin);
            }
        }
        references
    }

    /// The private values that a resolver is given, and that its errors may therefore quote.
    pub fn private_values(&self) -> Vec<PrivateValue<'_>> {
        let mut private = Vec::new();
        for file in self.files.keys() {
            if let FileRequest::Template(_, variables) = file {
                private.extend(variables.iter());
            }
        }
        private.extend(self.connection_env.iter());
        for share in &self.shares {
            for (name, value) in &share.job.private_values {
                private.push((name.as_str(), value.as_slice()));
            }
        }
        for reference in &self.references_from_secrets {
            private.push(("from the Secret", reference));
        }
        private
    }

    fn add(&mut self, job: &'a Job) -> Result<()> {
        let references = self
            .add_variables(job)
            .with_context(|| format!("cannot read {}", job.label("the environment")))?;
        let files = self.add_files(job);
        let mut documents = Vec::new();
        for volume in &job.volumes_to_render {
            let of_volume = volume
                .files
                .iter()
                .map(|file| self.add_volume_file(job, volume, file));
            documents.push(of_volume.collect::<Result<_>>()?);
        }
        self.add_items(job);
        self.shares.push(ContainerShare {
            job,
            references,
            files,
            documents,
        });
        Ok(())
    }

    fn add_variables(&mut self, job: &'a Job) -> Result<BTreeSet<&'a [u8]>> {
        let mut references = BTreeSet::new();
        if !job.wants_values {
            return Ok(references);
        }
        // The first variable that has a reference is the one that a message blames. So the simplest
        // variables come first, and the user's own variables come before ours.
        let mut variables = Vec::from_iter(Environment::read(&job.variables)?.secrets);
        variables.sort_by_key(|(name, pieces)| {
            (pieces.len(), name.starts_with(RESERVED_PREFIX.as_bytes()))
        });
        for (name, pieces) in variables {
            for reference in pieces.iter().filter_map(Piece::reference) {
                let origin = Origin::new(job, Place::Variable(name));
                self.values.entry(reference).or_insert(origin);
                references.insert(reference);
            }
        }
        Ok(references)
    }

    fn add_files(&mut self, job: &'a Job) -> Vec<(&'a str, FileRequest<'a>)> {
        let mut files = Vec::new();
        for (name, content) in &job.files {
            let request = match content {
                FileContent::Reference(reference) => FileRequest::Reference(reference),
                FileContent::Template(text) => {
                    let label = job.label(format_args!("template {name}"));
                    let template = String::from_utf8_lossy(text);
                    let variables = template_env::select(&template, &job.variables, &label);
                    FileRequest::Template(text, variables)
                }
            };
            let origin = Origin::new(job, Place::File(name));
            self.files.entry(request.clone()).or_insert(origin);
            files.push((name.as_str(), request));
        }
        files
    }

    fn add_items(&mut self, job: &'a Job) {
        for (index, path) in job.env_items.iter().enumerate() {
            self.items.entry(&path.name).or_insert(ItemRequest {
                origin: Origin::new(job, Place::Item("env-from-item", index)),
                with_attachments: false,
            });
        }
        // These replace any earlier request for the same item, because they need more of it.
        for (index, path) in job.file_items.iter().enumerate() {
            let request = ItemRequest {
                origin: Origin::new(job, Place::Item("files-from-item", index)),
                with_attachments: true,
            };
            self.items.insert(&path.name, request);
        }
    }

    fn add_volume_file(
        &mut self,
        job: &'a Job,
        volume: &'a SourceVolume,
        file: &'a SourceFile,
    ) -> Result<Document<'a>> {
        let document = document::read(&file.content).map_err(|DocumentError { line, what }| {
            anyhow!("line {line} of {} has {what}", volume.label(file))
        })?;
        let mut references = Vec::new();
        match &document {
            Document::Reference(reference) => {
                let origin = Origin::new(job, Place::VolumeFile(volume, file));
                let request = FileRequest::Reference(reference);
                self.files.entry(request).or_insert(origin);
                references.push(*reference);
            }
            Document::Pieces(pieces) => {
                for reference in pieces.iter().filter_map(Piece::reference) {
                    let origin = Origin::new(job, Place::VolumeLine(volume, file, reference));
                    self.values.entry(reference).or_insert(origin);
                    references.push(reference);
                }
                if let Some(mention) = pieces.iter().find_map(reference_outside_braces) {
                    let label = Origin::new(job, Place::VolumeLine(volume, file, mention)).label();
                    note(format_args!(
                        "{label} has a reference that stays as it is; \
                         to resolve it, write {{{{ op://... }}}}"
                    ));
                }
            }
        }
        if volume.is_secret {
            self.references_from_secrets.append(&mut references);
        }
        Ok(document)
    }
}

fn reference_outside_braces<'a>(piece: &Piece<'a>) -> Option<&'a [u8]> {
    if let Piece::Text(text) = piece {
        document::first_mention(text)
    } else {
        None
    }
}
