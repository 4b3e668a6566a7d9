//! Sorted tables of functions and variables. Building one reads no names.

use crate::LinkAddr;
use crate::bytes::Bytes;
use crate::elf::ElfFile;
use crate::unwind::Described;
use object::LittleEndian;
use object::elf::{Sym64, SymbolType};
use object::read::elf::Sym;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const UNCHOSEN: u32 = u32::MAX;

/// Names a function within one image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);

impl SymbolId {
    /// A number below the count of the image's functions.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A function or variable, with all the names of its first byte.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    table: &'a SymbolTable,
    id: SymbolId,
}

impl<'a> Symbol<'a> {
    /// Its number in its image.
    pub fn id(self) -> SymbolId {
        self.id
    }

    /// Its first byte.
    pub fn start(self) -> LinkAddr {
        self.extent().addresses.start
    }

    /// The byte after its last.
    pub fn end(self) -> LinkAddr {
        self.extent().addresses.end
    }

    /// All its names, mangled and with any `@version`. None if only unwind information tells of it.
    pub fn aliases(self) -> impl Iterator<Item = &'a [u8]> {
        let Range { start, end } = self.extent().entries;
        let entries = self.table.entries[start as usize..end as usize].iter();
        entries.filter_map(|entry| self.table.name(entry)).filter(|name| !name.is_empty())
    }

    /// The alias that a profile shows, still mangled: the shortest, then a versioned one, then the first by alphabet.
    pub fn mangled_name(self) -> Option<&'a [u8]> {
        let (extent, name) = (self.extent(), |index: u32| self.table.name(&self.table.entries[index as usize]));
        let rank = |index| {
            let name = name(index).filter(|name| !name.is_empty())?;
            let version = memchr::memchr(b'@', name);
            Some((version.unwrap_or(name.len()), version.is_none(), name, index))
        };
        if extent.shown.load(Relaxed) == UNCHOSEN {
            extent.shown.store(extent.entries.clone().filter_map(rank).min()?.3, Relaxed);
        }
        name(extent.shown.load(Relaxed))
    }

    /// That alias, demangled. Each call does the work again.
    pub fn name(self) -> Option<String> {
        self.mangled_name().map(crate::demangle)
    }

    /// Whether it is a part split off another function, which jumps here without calling.
    pub fn is_cold(self) -> bool {
        self.extent().fragment || self.mangled_name().is_some_and(crate::names::is_cold)
    }

    fn extent(self) -> &'a Extent {
        &self.table.extents[self.id.index()]
    }
}

struct Entry {
    start: LinkAddr,
    size: u64,
    strings: usize,
    name: u32,
}

struct Extent {
    addresses: Range<LinkAddr>,
    entries: Range<u32>,
    /// The entry of [`Symbol::mangled_name`], once that has been asked for.
    shown: AtomicU32,
    fragment: bool,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    strings: Vec<Bytes>,
    entries: Vec<Entry>,
    extents: Vec<Extent>,
    /// The start of each extent, kept apart so that a search touches few cache lines.
    starts: Vec<LinkAddr>,
    /// For each stretch of `1 << stretch_bits` bytes from the first start on, and one more: how many starts lie before.
    stretches: Vec<u32>,
    stretch_bits: u32,
}

impl SymbolTable {
    /// The defined symbols of `files` that have a size and are `wanted`.
    pub(crate) fn read<'a>(
        files: impl Iterator<Item = &'a ElfFile>,
        wanted: impl Fn(SymbolType, LinkAddr) -> bool,
    ) -> Self {
        let mut table = Self::default();
        for file in files {
            for name in [".symtab", ".dynsym"] {
                table.add_section(file, name, &wanted);
            }
        }
        table.entries.sort_unstable_by_key(|entry| entry.start);
        let mut first = 0;
        for aliases in table.entries.chunk_by(|a, b| a.start == b.start) {
            let start = aliases[0].start;
            let size = aliases.iter().map(|alias| alias.size).max().unwrap_or(0);
            let entries = first..first + aliases.len() as u32;
            first = entries.end;
            let addresses = start..LinkAddr(start.0.saturating_add(size));
            table.extents.push(Extent { addresses, entries, shown: UNCHOSEN.into(), fragment: false });
        }
        table.index();
        table
    }

    fn add_section(&mut self, file: &ElfFile, name: &str, wanted: impl Fn(SymbolType, LinkAddr) -> bool) -> Option<()> {
        let section = file.section(name)?;
        let contents = file.contents(section).ok()?;
        let symbols: &[Sym64<LittleEndian>] = object::pod::slice_from_all_bytes(&contents).ok()?;
        let strings = self.strings.len();
        self.strings.push(file.contents(file.sections.get(section.link.checked_sub(1)?)?).ok()?);
        for symbol in symbols {
            let (start, size) = (LinkAddr(symbol.st_value(LittleEndian)), symbol.st_size(LittleEndian));
            if size > 0 && !symbol.is_undefined(LittleEndian) && wanted(symbol.st_type(), start) {
                self.entries.push(Entry { start, size, strings, name: symbol.st_name(LittleEndian) });
            }
        }
        Some(())
    }

    pub(crate) fn add_unnamed(&mut self, described: Vec<Described>) {
        if described.is_empty() {
            return;
        }
        let extent =
            |Described { addresses, fragment }| Extent { addresses, entries: 0..0, shown: UNCHOSEN.into(), fragment };
        self.extents.extend(described.into_iter().map(extent));
        self.extents.sort_by_key(|extent| extent.addresses.start);
        self.extents.dedup_by_key(|extent| extent.addresses.start);
        self.index();
    }

    /// Ends each extent where the next begins, at the latest.
    fn index(&mut self) {
        self.starts = self.extents.iter().map(|extent| extent.addresses.start).collect();
        for (extent, &next) in self.extents.iter_mut().zip(self.starts.iter().skip(1)) {
            extent.addresses.end = extent.addresses.end.min(next);
        }
        let Some((first, last)) = self.starts.first().zip(self.starts.last()) else { return };
        self.stretch_bits = ((last.0 - first.0) / self.starts.len() as u64).max(1).ilog2();
        self.stretches.clear();
        for (index, start) in self.starts.iter().enumerate() {
            self.stretches.resize(((start.0 - first.0) >> self.stretch_bits) as usize + 1, index as u32);
        }
        self.stretches.push(self.starts.len() as u32);
    }

    pub(crate) fn at(&self, address: LinkAddr) -> Option<Symbol<'_>> {
        let stretch = address.0.checked_sub(self.starts.first()?.0)? >> self.stretch_bits;
        let stretch = (stretch as usize).min(self.stretches.len() - 2);
        let [first, end] = [stretch, stretch + 1].map(|it| self.stretches[it] as usize);
        let index = first + self.starts[first..end].partition_point(|&start| start <= address) - 1;
        Some(self.get(SymbolId(index as u32))).filter(|symbol| address < symbol.end())
    }

    pub(crate) fn get(&self, id: SymbolId) -> Symbol<'_> {
        Symbol { table: self, id }
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> {
        (0..self.extents.len() as u32).map(|index| self.get(SymbolId(index)))
    }

    fn name(&self, entry: &Entry) -> Option<&[u8]> {
        let rest = self.strings[entry.strings].get(entry.name as usize..)?;
        rest.get(..memchr::memchr(0, rest)?)
    }
}
