//! What rgrind records of a part beside its costs, and that the callgrind format has no place for.

use crate::memory::{Heap, SharedUse};
use crate::profile::{Header, Name};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The further records of a profile. See [`crate::profile::Profile::extras`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Extras {
    /// A hash of the text of each line that has cost, by source file and line.
    pub line_hashes: FxHashMap<Name, BTreeMap<u32, LineHash>>,
    /// Where library code was inlined into the user's, by the object and address of each of its instructions.
    pub inlined_at: FxHashMap<(Name, u64), InlineSite>,
    /// The allocation stacks of `--heap`.
    #[doc(hidden)]
    pub heap: Heap,
    /// The contended lines of `--sharing`.
    #[doc(hidden)]
    pub shared: Vec<SharedUse>,
}

impl Extras {
    /// Adds the records of another part, whose names `translate` turns into this one's.
    pub fn add(&mut self, other: &Self, translate: impl Fn(Name) -> Name) {
        for (&file, hashes) in &other.line_hashes {
            self.line_hashes.entry(translate(file)).or_default().extend(hashes);
        }
        self.inlined_at.extend(other.inlined_at.iter().map(|(&(object, address), site)| {
            let site = InlineSite { file: translate(site.file), function: translate(site.function), ..*site };
            ((translate(object), address), site)
        }));
        self.heap.add(&other.heap, &translate);
        self.shared.extend(other.shared.iter().map(|it| it.translated(&translate)));
    }
}

/// Stands for the text of a source line, whatever its white space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineHash(pub u32);

impl LineHash {
    /// The 32-bit FNV-1a hash of the bytes that are not white space. Stored profiles depend on it.
    pub fn of(line: &str) -> Self {
        let bytes = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
        Self(bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)))
    }
}

/// A call on one of the user's lines that the compiler replaced by a library's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InlineSite {
    /// The user's source file.
    pub file: Name,
    /// The line of the call.
    pub line: u32,
    /// The library's function.
    pub function: Name,
}

/// Where a process stands in a run of several. A run of one process records none of this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kinship {
    /// The same for all processes of one run, and for no others.
    pub run: Option<String>,
    /// The process that started it.
    pub parent: Option<u32>,
    /// How many processes it had started when the part ended.
    pub children: u32,
}

impl Kinship {
    /// The keys of its `desc:` lines.
    pub const KEYS: [&str; 3] = ["Run", "Parent", "Children"];

    /// What a header records.
    pub fn read(header: &Header) -> Self {
        let [run, parent, children] = Self::KEYS.map(|key| header.description(key));
        let number = |text: Option<&str>| text?.parse().ok();
        Self { run: run.map(String::from), parent: number(parent), children: number(children).unwrap_or(0) }
    }

    /// The `desc:` lines that [`Self::read`] reads.
    pub fn descriptions(&self) -> impl Iterator<Item = (String, String)> {
        let numbers = [self.parent, Some(self.children).filter(|&count| count > 0)];
        let values = [self.run.clone()].into_iter().chain(numbers.map(|number| number.map(|it| it.to_string())));
        Self::KEYS.into_iter().zip(values).filter_map(|(key, value)| Some((key.into(), value?)))
    }
}
