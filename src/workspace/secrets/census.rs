//! Counts how many files of a root have each private value.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Value;

/// A value that this many files have is a constant of the project, such as a pinned hash or an address.
const FILES: u32 = 3;

/// A value, known without its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub hash: u64,
    is_secret: bool,
}

impl Fingerprint {
    pub fn of(text: &str, value: &Value) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_64(text[value.range.clone()].as_bytes()), is_secret: value.is_secret }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Count {
    files: u32,
    /// How many of them have it as a secret.
    as_secret: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Census(FxHashMap<u64, Count>);

impl Census {
    /// Counts the distinct values of one file.
    pub fn add(&mut self, values: &[Fingerprint]) {
        for value in values {
            let count = self.0.entry(value.hash).or_default();
            count.files += 1;
            count.as_secret += u32::from(value.is_secret);
        }
    }

    /// The reverse of [`Self::add`].
    pub fn remove(&mut self, values: &[Fingerprint]) {
        for value in values {
            let count = self.0.get_mut(&value.hash).expect("it was added");
            count.files -= 1;
            count.as_secret -= u32::from(value.is_secret);
            if count.files == 0 {
                self.0.remove(&value.hash);
            }
        }
    }

    /// Whether a value may leave its files. One that any file calls a secret never does.
    pub fn is_shared(&self, hash: u64) -> bool {
        self.0.get(&hash).is_some_and(|count| count.files >= FILES && count.as_secret == 0)
    }
}
