//! The line on which each part of a file's documents starts.

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// A node, on the line of its key if it has one.
#[derive(Default)]
struct Node {
    line: u64,
    /// By key or index.
    children: Vec<(String, Node)>,
    /// Of a scalar.
    text: String,
    is_null: bool,
}

/// The documents that [`parse`](crate::cli::manifests::parse) gives, in its order.
pub struct Lines(Vec<Node>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let (mut documents, mut lines_before) = (Vec::new(), 0);
        for part in json_objects(text).unwrap_or_else(|| vec![text]) {
            let events = Parser::new_from_str(part).map_while(Result::ok);
            let mut events =
                events.map(|(event, span)| (event, lines_before + span.start.line() as u64));
            while let Some(document) = next_node(&mut events) {
                documents.extend(Some(document).filter(|document| !document.is_null));
            }
            lines_before += part.matches('\n').count() as u64;
        }
        Self(documents)
    }

    /// Where the pointer leads into an alias or to nothing, the last part of it that is written out.
    pub fn find(&self, document: usize, pointer: &str) -> u64 {
        let Some(mut node) = self.0.get(document) else {
            return 1;
        };
        for step in pointer
            .split('/')
            .skip(1)
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
        {
            match node.children.iter().rfind(|(name, _)| *name == step) {
                Some((_, child)) => node = child,
                None => break,
            }
        }
        node.line
    }
}

/// JSON objects that follow each other are not YAML, but each of them is.
fn json_objects(text: &str) -> Option<Vec<&str>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(object) = stream.next() {
        object.ok()?;
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(parts)
}

/// `None` at the end of a mapping, a list or the text.
fn next_node<'a>(events: &mut impl Iterator<Item = (Event<'a>, u64)>) -> Option<Node> {
    loop {
        let (event, line) = events.next()?;
        let mut node = Node {
            line,
            ..Node::default()
        };
        match event {
            Event::MappingEnd | Event::SequenceEnd => return None,
            Event::MappingStart(..) => {
                while let Some(key) = next_node(events) {
                    node.children.push((
                        key.text,
                        Node {
                            line: key.line,
                            ..next_node(events)?
                        },
                    ));
                }
            }
            Event::SequenceStart(..) => {
                while let Some(item) = next_node(events) {
                    node.children.push((node.children.len().to_string(), item));
                }
            }
            Event::Scalar(text, style, ..) => {
                node.is_null = style == ScalarStyle::Plain
                    && ["", "~", "null", "Null", "NULL"].contains(&&*text);
                node.text = text.into_owned();
            }
            Event::Alias(_) => {}
            _ => continue,
        }
        return Some(node);
    }
}
