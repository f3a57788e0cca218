//! The entries of a request, each of which is a reference or a whole item.

use std::collections::BTreeMap;

use op_contract::gateway::v1::FetchRequest;
use op_contract::reference::Reference;
use op_onepassword::references::values::parse_reference;
use op_onepassword::store::StoreError;

pub struct Entry<'a> {
    /// The references come first, and then the whole items, each in the request's order.
    pub position: usize,
    pub wanted: Wanted<'a>,
}

pub enum Wanted<'a> {
    Value(Reference<'a>),
    Malformed(StoreError),
    WholeItem {
        vault: &'a str,
        item: &'a str,
        with_attachments: bool,
    },
}

/// The entries that spell their vault and item in the same way.
pub struct ItemEntries<'a> {
    pub vault: &'a str,
    pub item: &'a str,
    pub entries: Vec<&'a Entry<'a>>,
}

impl<'a> Entry<'a> {
    /// The vault and the item, as the pod has written them.
    pub fn names(&self) -> Option<(&'a str, &'a str)> {
        match &self.wanted {
            Wanted::Value(reference) => Some((reference.vault(), reference.item())),
            Wanted::WholeItem { vault, item, .. } => Some((vault, item)),
            Wanted::Malformed(_) => None,
        }
    }

    pub fn asks_for_code(&self) -> bool {
        matches!(&self.wanted, Wanted::Value(reference) if reference.asks_for_one_time_code())
    }
}

pub fn read_all(request: &FetchRequest) -> Vec<Entry<'_>> {
    let values = request
        .references
        .iter()
        .map(|text| parse_reference(text).map_or_else(Wanted::Malformed, Wanted::Value));
    let whole_items = request.items.iter().map(|whole| Wanted::WholeItem {
        vault: &whole.vault,
        item: &whole.item,
        with_attachments: whole.with_attachments,
    });
    values
        .chain(whole_items)
        .enumerate()
        .map(|(position, wanted)| Entry { position, wanted })
        .collect()
}

/// The second list has the entries that name no item, each with its error.
pub fn group_by_item<'a>(
    entries: &'a [Entry<'a>],
) -> (Vec<ItemEntries<'a>>, Vec<(&'a Entry<'a>, &'a StoreError)>) {
    let mut by_names: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut malformed = Vec::new();
    for entry in entries {
        if let Wanted::Malformed(error) = &entry.wanted {
            malformed.push((entry, error));
        } else if let Some(names) = entry.names() {
            by_names.entry(names).or_default().push(entry);
        }
    }
    let groups = by_names
        .into_iter()
        .map(|((vault, item), entries)| ItemEntries {
            vault,
            item,
            entries,
        });
    (groups.collect(), malformed)
}
