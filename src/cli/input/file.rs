//! One file of manifests, and the objects in it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cli::manifests::{self, ManifestSyntaxError};

pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A file that has been read, but not yet parsed.
pub struct FileText {
    /// The file's path, or `standard input`.
    pub name: String,
    pub text: String,
    has_invalid_bytes: bool,
}

pub struct ManifestFile {
    /// The file's path, or `standard input`.
    pub name: String,
    pub text: String,
    pub documents: Vec<Value>,
}

#[derive(Debug, thiserror::Error)]
pub enum ParseFileError {
    #[error("it is not valid UTF-8; save it as UTF-8")]
    Encoding,
    #[error(transparent)]
    Syntax(#[from] ManifestSyntaxError),
}

/// The position of a value in the input.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputPosition {
    /// The index of the file among all files of the input.
    pub file: usize,
    /// The index of the document in that file.
    pub document: usize,
    /// A JSON pointer into that document.
    pub pointer: String,
}

/// A Kubernetes object: either a whole document, or an item of a `List`.
pub struct InputObject<'a> {
    pub value: &'a Value,
    pub file: &'a Path,
    pub position: InputPosition,
    /// The position in words, such as `app.yaml: document 2 (List), items[0] (Pod web)`.
    pub description: String,
}

impl FileText {
    /// The path `-` stands for standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" {
            "standard input".to_owned()
        } else {
            path.display().to_string()
        };
        let bytes = read_bytes(path).with_context(|| name.clone())?;
        // Windows PowerShell's `>` writes UTF-16 with a byte order mark, which kubectl accepts.
        // `decode` follows such a mark.
        let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self {
            name,
            text: text.into_owned(),
            has_invalid_bytes,
        })
    }

    pub fn parse(self) -> Result<ManifestFile, ParseFileError> {
        if self.has_invalid_bytes {
            return Err(ParseFileError::Encoding);
        }
        let mut documents = manifests::parse(&self.text)?;
        documents.iter_mut().for_each(fill_in_item_kinds);
        Ok(ManifestFile {
            name: self.name,
            text: self.text,
            documents,
        })
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than 64 MiB; split it"
    );
    Ok(bytes)
}

impl ManifestFile {
    /// Gives text such as `app.yaml: document 2 (Pod web)`.
    pub fn describe_document(&self, index: usize) -> String {
        let title = title(&self.documents[index]);
        format!("{}: document {}{title}", self.name, index + 1)
    }
}

impl InputPosition {
    /// The position that these field names or list indexes lead to.
    pub fn join(&self, steps: &[&str]) -> Self {
        let mut position = self.clone();
        for step in steps {
            position.pointer.push('/');
            position.pointer += &step.replace('~', "~0").replace('/', "~1");
        }
        position
    }
}

/// All objects in the files, with each `List` replaced by its items.
pub fn objects_in(files: &[ManifestFile]) -> Vec<InputObject<'_>> {
    let mut objects = Vec::new();
    for (file_index, file) in files.iter().enumerate() {
        for (document_index, value) in file.documents.iter().enumerate() {
            let document = InputObject {
                value,
                file: Path::new(&file.name),
                position: InputPosition {
                    file: file_index,
                    document: document_index,
                    pointer: String::new(),
                },
                description: file.describe_document(document_index),
            };
            document.flatten_into(&mut objects);
        }
    }
    objects
}

impl<'a> InputObject<'a> {
    pub fn kind(&self) -> &'a str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> Option<&'a str> {
        name_of(self.value)
    }

    fn flatten_into(self, objects: &mut Vec<Self>) {
        let is_list = item_kind(self.value).is_some();
        let items = match self.value["items"].as_array() {
            Some(items) if is_list => items,
            _ => return objects.push(self),
        };
        for (index, value) in items.iter().enumerate() {
            let item = Self {
                value,
                file: self.file,
                position: self.position.join(&["items", &index.to_string()]),
                description: format!("{}, items[{index}]{}", self.description, title(value)),
            };
            item.flatten_into(objects);
        }
    }
}

/// Gives `Pod` for a `PodList`, empty text for a plain `List`, and `None` for any other object.
fn item_kind(object: &Value) -> Option<&str> {
    object["kind"].as_str()?.strip_suffix("List")
}

/// The items of a typed list, such as a `PodList`, need not repeat their kind.
fn fill_in_item_kinds(list: &mut Value) {
    let Some(kind) = item_kind(list).map(String::from) else {
        return;
    };
    let api_version = list["apiVersion"].clone();
    let Some(items) = list.get_mut("items").and_then(Value::as_array_mut) else {
        return;
    };
    for item in items {
        if !kind.is_empty()
            && let Some(fields) = item.as_object_mut()
        {
            fields.entry("apiVersion").or_insert(api_version.clone());
            fields.entry("kind").or_insert(kind.clone().into());
        }
        fill_in_item_kinds(item);
    }
}

fn name_of(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str())
}

/// Gives text such as ` (Pod web)`, or empty text if the object lacks a kind or a name.
fn title(object: &Value) -> String {
    match (object["kind"].as_str(), name_of(object)) {
        (Some(kind), Some(name)) => format!(" ({kind} {name})"),
        _ => String::new(),
    }
}
