//! Compressed names: `(12) name` defines an id, and `(12)` uses it.

use super::error::Problem;
use super::fields::Fields;
use callgraph::profile::{FunctionIndex, Name, Names};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// What an id stands for.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub name: Name,
    /// A function's id is bound to the object and file in force at its first use.
    pub function: Option<FunctionIndex>,
}

/// One of the format's three name spaces.
#[derive(Default)]
pub struct Ids {
    current: FxHashMap<u64, Meaning>,
    /// The ids of earlier parts, which a later one may use or define afresh.
    earlier: FxHashMap<u64, Box<str>>,
    /// The meaning of the last name that came without an id.
    plain: Option<Meaning>,
    unnamed: FxHashMap<u64, Meaning>,
}

impl Ids {
    /// The meaning of what follows the `=` of a line.
    pub fn resolve(&mut self, value: &[u8], names: &mut Names) -> Result<&mut Meaning, Problem> {
        let mut intern = |text: &[u8]| Meaning { name: names.intern(&String::from_utf8_lossy(text)), function: None };
        let value = value.trim_ascii_start();
        let Some((id, text)) = split_id(value) else {
            return Ok(self.plain.insert(intern(if value.is_empty() { b"???" } else { value })));
        };
        match self.current.entry(id) {
            Entry::Occupied(known) if text.is_empty() || known.get().name == intern(text).name => Ok(known.into_mut()),
            Entry::Occupied(_) => Err(Problem::RedefinedId(id)),
            Entry::Vacant(new) if text.is_empty() => {
                Ok(new.insert(intern(self.earlier.get(&id).ok_or(Problem::UndefinedId(id))?.as_bytes())))
            }
            Entry::Vacant(new) => Ok(new.insert(intern(text))),
        }
    }

    /// The same for a callee. Some writers give it an id that no line has named yet, and may never.
    pub fn resolve_callee(&mut self, value: &[u8], names: &mut Names) -> Result<&mut Meaning, Problem> {
        let is_known = |id| self.current.contains_key(&id) || self.earlier.contains_key(&id);
        match split_id(value.trim_ascii_start()) {
            Some((id, [])) if !is_known(id) => {
                let unnamed = || Meaning { name: names.intern(&format!("??? ({id})")), function: None };
                Ok(self.unnamed.entry(id).or_insert_with(unnamed))
            }
            _ => self.resolve(value, names),
        }
    }

    /// For each callee that had no name when it was called: what stood in for it, and what its id means now.
    pub fn take_unnamed(&mut self) -> Vec<(Meaning, Option<Meaning>)> {
        self.unnamed.drain().map(|(id, stand_in)| (stand_in, self.current.get(&id).copied())).collect()
    }

    /// Moves on from the part whose names are `names`.
    pub fn end_part(&mut self, names: &Names) {
        self.earlier.extend(self.current.drain().map(|(id, meaning)| (id, names.text(meaning.name).into())));
    }
}

fn split_id(value: &[u8]) -> Option<(u64, &[u8])> {
    let rest = value.strip_prefix(b"(")?;
    let (digits, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
    let text = rest.strip_prefix(b")")?.trim_ascii_start();
    Some((Fields::new(digits).number().ok()?, text))
}

/// All three name spaces.
#[derive(Default)]
pub struct NameSpaces {
    pub objects: Ids,
    pub files: Ids,
    pub functions: Ids,
}

impl NameSpaces {
    /// Takes in a line about a caller, which matters only if it gives a name its id.
    pub fn note_caller(&mut self, key: &[u8], value: &[u8], names: &mut Names) -> Result<(), Problem> {
        match key {
            b"frob" => self.objects.resolve(value, names).map(drop),
            b"frfi" => self.files.resolve(value, names).map(drop),
            b"frfn" => self.functions.resolve(value, names).map(drop),
            _ => Ok(()),
        }
    }
}
