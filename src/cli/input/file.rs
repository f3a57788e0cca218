//! One file of manifests, and the objects in it.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::cli::manifests;

const LARGEST: u64 = 64 << 20;

pub struct File {
    pub name: String,
    pub text: String,
    pub documents: Vec<Value>,
}

pub struct Text {
    pub text: String,
    is_damaged: bool,
}

/// A place in the input.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub file: usize,
    pub document: usize,
    /// A JSON pointer into the document.
    pub pointer: String,
}

impl Spot {
    pub fn below(&self, steps: &[&str]) -> Self {
        let steps = steps
            .iter()
            .flat_map(|step| ["/".into(), step.replace('~', "~0").replace('/', "~1")]);
        Self {
            pointer: std::iter::once(self.pointer.clone()).chain(steps).collect(),
            ..*self
        }
    }
}

/// A document, or an item of a `List`.
pub struct Object<'a> {
    pub value: &'a Value,
    pub file: &'a Path,
    pub spot: Spot,
    /// Such as `app.yaml: document 2 (List), items[0] (Pod web)`.
    pub place: String,
}

impl File {
    pub fn name_of(path: &Path) -> String {
        if path == "-" {
            "standard input".into()
        } else {
            path.display().to_string()
        }
    }

    pub fn read_text(path: &Path) -> Result<Text> {
        let source: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(LARGEST + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= LARGEST,
            "it is larger than 64 MiB; split it"
        );
        // Windows PowerShell's `>` writes UTF-16 with a byte order mark, which kubectl accepts.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Text {
            text: text.into_owned(),
            is_damaged,
        })
    }

    pub fn parse(path: &Path, Text { text, is_damaged }: Text) -> Result<Self> {
        ensure!(!is_damaged, "it is not valid UTF-8; save it as UTF-8");
        let mut documents = manifests::parse(&text)?;
        documents.iter_mut().for_each(name_kinds_of_items);
        Ok(Self {
            name: Self::name_of(path),
            text,
            documents,
        })
    }

    pub fn place(&self, document: usize) -> String {
        format!(
            "{}: document {}{}",
            self.name,
            document + 1,
            title(&self.documents[document])
        )
    }

    pub fn objects(files: &[Self]) -> Vec<Object<'_>> {
        let mut objects = Vec::new();
        for (index, file) in files.iter().enumerate() {
            for (document, value) in file.documents.iter().enumerate() {
                let spot = Spot {
                    file: index,
                    document,
                    pointer: String::new(),
                };
                Object {
                    value,
                    file: Path::new(&file.name),
                    spot,
                    place: file.place(document),
                }
                .unpack_into(&mut objects);
            }
        }
        objects
    }
}

impl<'a> Object<'a> {
    fn unpack_into(self, objects: &mut Vec<Self>) {
        let Some(items) = kind_of_items(self.value).and(self.value["items"].as_array()) else {
            return objects.push(self);
        };
        for (index, value) in items.iter().enumerate() {
            let (spot, place) = (
                self.spot.below(&["items", &index.to_string()]),
                format!("{}, items[{index}]{}", self.place, title(value)),
            );
            Self {
                value,
                file: self.file,
                spot,
                place,
            }
            .unpack_into(objects);
        }
    }

    pub fn kind(&self) -> &'a str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> Option<&'a str> {
        name(self.value)
    }
}

fn kind_of_items(list: &Value) -> Option<&str> {
    list["kind"].as_str()?.strip_suffix("List")
}

/// The items of a typed list, such as a `PodList`, need not repeat their kind.
fn name_kinds_of_items(list: &mut Value) {
    let Some(kind) = kind_of_items(list).map(String::from) else {
        return;
    };
    let api_version = list["apiVersion"].clone();
    for item in list
        .get_mut("items")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
            fields.entry("apiVersion").or_insert(api_version.clone());
            fields.entry("kind").or_insert(kind.clone().into());
        }
        name_kinds_of_items(item);
    }
}

fn name(object: &Value) -> Option<&str> {
    object["metadata"]["name"]
        .as_str()
        .or(object["metadata"]["generateName"].as_str())
}

fn title(object: &Value) -> String {
    object["kind"]
        .as_str()
        .zip(name(object))
        .map(|(kind, name)| format!(" ({kind} {name})"))
        .unwrap_or_default()
}
