//! DWARF debug information, read as late and as little as possible.

mod inlining;
mod lines;
mod reader;
mod split;

pub use inlining::InlinedCall;
pub use lines::SourceLine;

use crate::LinkAddr;
use crate::bytes::Bytes;
use crate::elf::ElfFile;
use gimli::SectionId;
use inlining::Inlining;
use lines::LineIndex;
use reader::Reader;
use split::SplitUnits;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

type Dwarf = gimli::Dwarf<Reader>;

/// The debug information of one image. Damage gives empty answers, and is remembered.
pub(crate) struct DebugInfo {
    file: Arc<ElfFile>,
    /// Those of the image and of this file.
    paths: [PathBuf; 2],
    /// See [`crate::debug_file::supplement`].
    supplement: Option<Result<ElfFile, PathBuf>>,
    /// Where the image has code. Lines elsewhere belong to functions that the linker dropped.
    code: Range<LinkAddr>,
    lines: OnceLock<Option<LineIndex>>,
    entries: OnceLock<Option<Arc<Dwarf>>>,
    inlining: OnceLock<Option<Mutex<Inlining>>>,
    damage: OnceLock<String>,
}

impl DebugInfo {
    pub(crate) fn new(
        file: Arc<ElfFile>,
        paths: [PathBuf; 2],
        supplement: Option<Result<ElfFile, PathBuf>>,
        code: Range<LinkAddr>,
    ) -> Self {
        let (lines, entries, inlining, damage) = Default::default();
        Self { file, paths, supplement, code, lines, entries, inlining, damage }
    }

    pub(crate) fn file(&self) -> &ElfFile {
        &self.file
    }

    /// The first damage met so far.
    pub(crate) fn damage(&self) -> Option<&str> {
        self.damage.get().map(String::as_str)
    }

    /// A file that a question about inlining has needed, and not found.
    pub(crate) fn missing_file(&self) -> Option<PathBuf> {
        let inlining = self.inlining.get()?.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        inlining.split.missing.clone().or_else(|| self.supplement.as_ref()?.as_ref().err().cloned())
    }

    pub(crate) fn line(&self, address: LinkAddr) -> Option<SourceLine<'_>> {
        self.line_index()?.find(address, self)
    }

    pub(crate) fn inlined_calls(&self, address: LinkAddr) -> Vec<InlinedCall> {
        let inlining = self
            .inlining
            .get_or_init(|| self.checked(Inlining::new(self.entries()?, SplitUnits::new(&self.paths))).map(Mutex::new));
        let calls = inlining
            .as_ref()
            .and_then(|inlining| self.checked(inlining.lock().unwrap_or_else(PoisonError::into_inner).calls(address)));
        calls.unwrap_or_default()
    }

    pub(crate) fn inlined_names(&self) -> Vec<String> {
        self.entries().and_then(|dwarf| self.checked(inlining::names(dwarf))).unwrap_or_default()
    }

    fn line_index(&self) -> Option<&LineIndex> {
        self.lines.get_or_init(|| self.checked(LineIndex::new(self))).as_ref()
    }

    /// All sections that `.debug_info` refers to. They may be large and compressed.
    fn entries(&self) -> Option<&Arc<Dwarf>> {
        let load = || -> io::Result<Arc<Dwarf>> {
            let mut dwarf = Dwarf::load(|id| load_section(&self.file, id))?;
            if let Some(Ok(supplement)) = &self.supplement {
                dwarf.load_sup(|id| load_section(supplement, id))?;
            }
            Ok(Arc::new(dwarf))
        };
        self.entries.get_or_init(|| self.checked(load())).as_ref()
    }

    fn checked<T>(&self, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.damage.get_or_init(|| error.to_string())).ok()
    }
}

fn load_section(file: &ElfFile, id: SectionId) -> io::Result<Reader> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let unused = matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes);
    Ok(Reader::new(if unused { Bytes::default() } else { file.named_contents(id.name())? }))
}

/// Joins a directory and a name, as written: `..` stays.
fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() || name.starts_with('/') {
        name.to_owned()
    } else {
        format!("{}/{name}", directory.strip_suffix('/').unwrap_or(directory))
    }
}
