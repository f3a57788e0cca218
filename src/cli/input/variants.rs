//! The objects of the input that have the same namespace, kind and name. A repository often has a
//! variant for each environment.

use std::collections::HashMap;
use std::path::Path;

pub struct Variants<'a, T> {
    all: Vec<T>,
    /// For each file and each folder above it, the index of the last variant in there.
    last_within: HashMap<&'a Path, usize>,
}

impl<T> Default for Variants<'_, T> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            last_within: HashMap::new(),
        }
    }
}

impl<'a, T> Variants<'a, T> {
    pub fn add(&mut self, file: &'a Path, variant: T) {
        for place in file.ancestors() {
            self.last_within.insert(place, self.all.len());
        }
        self.all.push(variant);
    }

    pub fn all(&self) -> &[T] {
        &self.all
    }

    /// The variant whose path shares the most with `file`. If several are equally near, the last
    /// one wins, as it does with `kubectl apply`.
    pub fn nearest(&self, file: &Path) -> Option<&T> {
        let mut places = file.ancestors().filter(|place| *place != Path::new(""));
        match places.find_map(|place| self.last_within.get(place)) {
            Some(index) => self.all.get(*index),
            None => self.all.last(),
        }
    }
}
