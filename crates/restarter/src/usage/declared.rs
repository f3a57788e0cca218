//! The items that a pod's spec names. They stand in where there is no whole receipt, as in mode `run`.

use std::collections::{BTreeSet, HashMap};

use op_contract::credentials::is_credential;
use op_contract::expansion::{self, Token};
use op_contract::item_path::{ItemName, ItemPath};
use op_contract::layout::RESERVED_PREFIX;
use op_contract::value::{self, Piece};
use op_contract::{literal, template};

use op_core::observe::{Observation, Observed};
use op_core::pod::ValueFrom;
use op_core::settings::{self, Key, Mode};

/// With these, a made-up pod stays cheap.
const LONGEST_TEXT: usize = 512;
const MOST_ITEMS: usize = 100;

#[derive(Default)]
pub struct Declared<'a> {
    pub items: BTreeSet<ItemName>,
    /// Whether the container may read more, by references that the spec does not show.
    pub is_partial: bool,
    /// The variables whose text is known.
    plain: HashMap<&'a str, &'a str>,
}

impl<'a> Declared<'a> {
    pub fn by(app: &Observed<'a>, mode: Mode, observation: &Observation<'_>) -> Self {
        let container = app.container;
        let is_partial =
            !container.env_from.is_empty() || container.argv().any(|word| word == "--env-file");
        let mut this = Self {
            is_partial,
            ..Self::default()
        };
        for entry in container
            .env
            .iter()
            .filter(|entry| !entry.name.starts_with(RESERVED_PREFIX))
        {
            let (name, text) = (&*entry.name, entry.value());
            if let Some(source) = entry.value_from {
                this.is_partial |= ValueFrom::read(source).may_change() && !is_credential(name);
                continue;
            }
            match mode {
                Mode::Run => this.add_reference(text),
                Mode::Isolated if !literal::is_among(literal::DEFAULT_PATTERNS, name) => {
                    for reference in value::whole(text.as_bytes())
                        .iter()
                        .flatten()
                        .filter_map(Piece::reference)
                    {
                        this.add_reference(&String::from_utf8_lossy(reference));
                    }
                }
                _ => {}
            }
            if text.len() <= LONGEST_TEXT {
                this.plain.insert(name, text);
            }
        }
        for setting in observation.earlier_settings(app.name()) {
            match setting.key {
                Some(Key::File) => this.add_reference(setting.value),
                Some(Key::Template) => {
                    template::references(setting.value)
                        .flatten()
                        .for_each(|found| this.add_reference(found));
                }
                Some(Key::EnvFromItem | Key::FilesFromItem) => {
                    for path in settings::list(setting.value).filter_map(ItemPath::parse) {
                        this.add_reference(&path.name.to_string());
                    }
                }
                _ => {}
            }
        }
        this
    }

    fn add_reference(&mut self, text: &str) {
        let filled =
            expansion::tokens(&text[..text.floor_char_boundary(LONGEST_TEXT)]).map(|token| {
                match token {
                    Token::Literal(text) => text,
                    Token::Variable(name) => self.plain.get(name).copied().unwrap_or("$"),
                }
            });
        let Some(name) = ItemName::of_reference(&filled.collect::<String>()) else {
            return;
        };
        let written = name.to_string();
        if written.contains('$') || written.len() > LONGEST_TEXT || self.items.len() == MOST_ITEMS {
            self.is_partial = true;
        } else {
            self.items.insert(name);
        }
    }
}
