//! Caches that are bounded by an estimate of their memory.

use std::hash::Hash;
use std::sync::Arc;

use op_contract::records::{Item, Section};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// What the allocator adds to each allocation, on average.
const BYTES_PER_ALLOCATION: usize = 24;
/// The key of an entry, and the cache's own records about it.
const BYTES_PER_ENTRY: usize = 320;
const EXPECTED_ENTRIES: usize = 10_000;

pub type BoundedCache<K, V> = Cache<K, Arc<V>, ByMemory>;

pub trait MemoryUse {
    fn bytes(&self) -> usize;
}

#[derive(Clone)]
pub struct ByMemory;

impl<K, V: MemoryUse> Weighter<K, Arc<V>> for ByMemory {
    fn weight(&self, _key: &K, value: &Arc<V>) -> u64 {
        (BYTES_PER_ENTRY + value.bytes()) as u64
    }
}

/// When the cache is full, an entry that is used once does not push out entries that are used often.
pub fn bounded_cache<K: Hash + Eq, V: MemoryUse>(max_bytes: u64) -> BoundedCache<K, V> {
    let options = OptionsBuilder::new()
        .weight_capacity(max_bytes)
        .estimated_items_capacity(EXPECTED_ENTRIES)
        // The capacity is split among the shards, and one large entry must fit in a shard.
        .shards(1)
        .build()
        .expect("both capacities are given");
    let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
    Cache::with_options(options, ByMemory, hasher, lifecycle)
}

pub fn bytes_of_text(text: &str) -> usize {
    BYTES_PER_ALLOCATION + text.len()
}

impl MemoryUse for Item {
    fn bytes(&self) -> usize {
        let mut texts = vec![Some(self.id.as_str()), self.title.as_deref()];
        let mut sections: Vec<&Section> = self.sections.iter().collect();
        for field in &self.fields {
            texts.extend([&field.label, &field.kind, &field.purpose].map(Option::as_deref));
            texts.extend([Some(field.id.as_str()), Some(field.text())]);
            sections.extend(&field.section);
        }
        for file in &self.files {
            texts.extend([Some(file.id.as_str()), file.name.as_deref()]);
            sections.extend(&file.section);
        }
        for url in &self.urls {
            texts.extend([url.label.as_deref(), url.href.as_deref()]);
        }
        for section in sections {
            texts.extend([Some(section.id.as_str()), section.label.as_deref()]);
        }
        let of_texts: usize = texts.into_iter().flatten().map(bytes_of_text).sum();
        size_of::<Self>()
            + bytes_of_list(&self.fields)
            + bytes_of_list(&self.files)
            + bytes_of_list(&self.urls)
            + bytes_of_list(&self.sections)
            + of_texts
    }
}

/// The list itself, without what its entries point to.
pub fn bytes_of_list<T>(list: &Vec<T>) -> usize {
    BYTES_PER_ALLOCATION + list.capacity() * size_of::<T>()
}
