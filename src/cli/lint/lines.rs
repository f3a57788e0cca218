//! Finds the line on which a value starts. Parsed documents keep no lines, so this module reads the
//! file's text again, as a stream of YAML events.

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

const NULL_SPELLINGS: [&str; 5] = ["", "~", "null", "Null", "NULL"];

#[derive(Default)]
struct YamlNode {
    /// For a value in a mapping, this is the line of its key.
    line: u64,
    /// Each child with its key, or with its index in a list.
    children: Vec<(String, YamlNode)>,
    /// This is empty unless the node is a scalar.
    text: String,
    is_null: bool,
}

pub struct LineIndex {
    /// These are the documents that [`parse`](crate::cli::manifests::parse) gives, in its order.
    documents: Vec<YamlNode>,
}

impl LineIndex {
    pub fn of(text: &str) -> Self {
        let mut documents = Vec::new();
        let mut lines_before = 0;
        for part in split_json_objects(text).unwrap_or_else(|| vec![text]) {
            let mut events = Parser::new_from_str(part)
                .map_while(Result::ok)
                .map(|(event, span)| (event, lines_before + span.start.line() as u64));
            while let Some(document) = next_node(&mut events) {
                if !document.is_null {
                    documents.push(document);
                }
            }
            lines_before += part.matches('\n').count() as u64;
        }
        Self { documents }
    }

    /// If the JSON pointer leads into an alias or to an absent value, this returns the line of the
    /// last step that is written out.
    pub fn line_of(&self, document: usize, pointer: &str) -> u64 {
        let Some(mut node) = self.documents.get(document) else {
            return 1;
        };
        for escaped in pointer.split('/').skip(1) {
            let step = escaped.replace("~1", "/").replace("~0", "~");
            // If a key is repeated, its last value wins.
            match node.children.iter().rfind(|(name, _)| *name == step) {
                Some((_, child)) => node = child,
                None => break,
            }
        }
        node.line
    }
}

/// JSON objects that follow each other are not valid YAML, but each object by itself is. Returns
/// `None` if the text is not JSON.
fn split_json_objects(text: &str) -> Option<Vec<&str>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(object) = stream.next() {
        object.ok()?;
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(parts)
}

/// Each event comes with its line. Returns `None` at the end of a mapping, a list or the text.
fn next_node<'a>(events: &mut impl Iterator<Item = (Event<'a>, u64)>) -> Option<YamlNode> {
    loop {
        let (event, line) = events.next()?;
        let mut node = YamlNode {
            line,
            ..YamlNode::default()
        };
        match event {
            Event::MappingEnd | Event::SequenceEnd => return None,
            Event::MappingStart(..) => {
                while let Some(key) = next_node(events) {
                    let mut value = next_node(events)?;
                    value.line = key.line;
                    node.children.push((key.text, value));
                }
            }
            Event::SequenceStart(..) => {
                while let Some(item) = next_node(events) {
                    node.children.push((node.children.len().to_string(), item));
                }
            }
            Event::Scalar(text, style, ..) => {
                node.is_null = style == ScalarStyle::Plain && NULL_SPELLINGS.contains(&&*text);
                node.text = text.into_owned();
            }
            Event::Alias(_) => {}
            // The start and the end of a document or of the stream are no nodes.
            _ => continue,
        }
        return Some(node);
    }
}
