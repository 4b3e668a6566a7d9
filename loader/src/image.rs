//! One executable or shared library.

use crate::debug_file::{self, Search};
use crate::dwarf::DebugInfo;
use crate::elf::{ElfFile, Segment};
use crate::symbols::SymbolTable;
use crate::truncation::PAGE_SIZE;
use crate::{InlinedCall, LinkAddr, SectionKind, SourceLine, Symbol, SymbolId, unwind};
use object::elf::{STT_FUNC, STT_GNU_IFUNC, STT_OBJECT};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Names an image within one [`crate::Library`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageId(pub(crate) u32);

impl ImageId {
    /// A small number: images are numbered as they are opened.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An ELF file and its debug information, shared by all processes that map it.
pub struct Image {
    id: ImageId,
    path: PathBuf,
    elf: Arc<ElfFile>,
    code_sections: Vec<(Range<LinkAddr>, SectionKind)>,
    debug: DebugInfo,
    has_lines: bool,
    unusable_debug_file: Option<PathBuf>,
    functions: OnceLock<SymbolTable>,
    variables: OnceLock<SymbolTable>,
}

impl Image {
    pub(crate) fn new(id: ImageId, path: &Path, elf: ElfFile, extra_root: Option<&Path>) -> Self {
        let elf = Arc::new(elf);
        let has_lines = elf.section(".debug_line").is_some();
        let search = if has_lines { Search::Absent } else { debug_file::separate(&elf, path, extra_root) };
        let (debug_path, debug_elf, unusable_debug_file) = match search {
            Search::Found(found, file) => (found, file.into(), None),
            Search::Unusable(found) => (path.to_owned(), elf.clone(), Some(found)),
            Search::Absent => (path.to_owned(), elf.clone(), None),
        };
        let supplement = debug_file::supplement(&debug_elf, &debug_path, extra_root);
        let mut code = span(elf.loads().filter(|segment| segment.is_executable));
        let executable = || elf.sections.iter().filter(|section| section.executable);
        // A segment may begin at 0 with the headers, where linkers also leave the lines of dropped functions.
        code.start = executable().map(|section| section.addresses.start).min().unwrap_or(code.start);
        let code_sections = executable().map(|section| (section.addresses.clone(), section.kind())).collect();
        let has_lines = debug_elf.section(".debug_line").is_some();
        let debug = DebugInfo::new(debug_elf, [path.to_owned(), debug_path], supplement, code);
        let (functions, variables) = Default::default();
        Self {
            id,
            path: path.to_owned(),
            elf,
            code_sections,
            debug,
            has_lines,
            unusable_debug_file,
            functions,
            variables,
        }
    }

    /// Its number in its library.
    pub fn id(&self) -> ImageId {
        self.id
    }

    /// The name under which it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The linker's build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.elf.build_id.as_deref()
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn bytes_at(&self, address: LinkAddr) -> Option<&[u8]> {
        self.elf.loaded_from(address)
    }

    /// What kind of section holds `address`.
    pub fn section_kind(&self, address: LinkAddr) -> SectionKind {
        let outside = if self.code_sections.is_empty() { SectionKind::Text } else { SectionKind::Other };
        self.code_sections.iter().find(|(range, _)| range.contains(&address)).map_or(outside, |&(_, kind)| kind)
    }

    /// The function that contains `address`: a symbol with a size, or else an entry of `.eh_frame`. Stubs have none.
    pub fn function_at(&self, address: LinkAddr) -> Option<Symbol<'_>> {
        self.function_table().at(address)
    }

    /// A function of this image, by its number.
    pub fn function(&self, id: SymbolId) -> Symbol<'_> {
        self.function_table().get(id)
    }

    /// All functions, by address.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> {
        self.function_table().iter()
    }

    /// The global variable that contains `address`. Its id is unique among variables only.
    pub fn variable_at(&self, address: LinkAddr) -> Option<Symbol<'_>> {
        self.variables.get_or_init(|| SymbolTable::read(self.files(), |kind, _| kind == STT_OBJECT)).at(address)
    }

    /// The source line of the instruction at `address`.
    pub fn line(&self, address: LinkAddr) -> Option<SourceLine<'_>> {
        self.debug.line(address)
    }

    /// The inlined calls that the instruction at `address` is inside, outermost first. The first use is slow.
    pub fn inlined_calls(&self, address: LinkAddr) -> Vec<InlinedCall> {
        self.debug.inlined_calls(address)
    }

    /// The names of all functions that were inlined somewhere. Each call reads all debug information.
    pub fn inlined_names(&self) -> Vec<String> {
        self.debug.inlined_names()
    }

    /// All addresses that it occupies once loaded, `.bss` included.
    pub(crate) fn extent(&self) -> Range<LinkAddr> {
        span(self.elf.loads())
    }

    /// The link address of file offset `offset`, in a mapping of `length` bytes from there that holds code.
    pub(crate) fn code_address(&self, offset: u64, length: u64) -> Option<LinkAddr> {
        let overlaps = |segment: &&Segment| {
            let first_page = segment.offset & !(PAGE_SIZE as u64 - 1);
            first_page < offset.saturating_add(length) && offset < segment.offset.saturating_add(segment.stored_size)
        };
        // Segments may share a page of the file; a program may also make its data executable.
        let segment = self.elf.loads().filter(overlaps).min_by_key(|segment| !segment.is_executable)?;
        Some(LinkAddr(segment.address.0.wrapping_sub(segment.offset).wrapping_add(offset)))
    }

    /// Whether any instruction may have a source line.
    pub fn has_lines(&self) -> bool {
        self.has_lines
    }

    /// Whether its lines take longer to read than a thread to start.
    pub fn has_large_line_table(&self) -> bool {
        const LARGE: u64 = 32 << 10;
        self.debug.file().section(".debug_line").is_some_and(|it| it.addresses.end.0 - it.addresses.start.0 >= LARGE)
    }

    /// Whether it still reads from the file, rather than from a copy.
    pub(crate) fn is_mapped(&self) -> bool {
        self.elf.bytes.is_mapped()
    }

    /// What has been found wrong with the file so far, and what that costs.
    pub(crate) fn problem(&self) -> Option<String> {
        if let Some(damage) = self.files().find_map(|file| file.damage) {
            Some(format!("its sections are damaged ({damage}), so names and lines are missing; rebuild it"))
        } else if let Some(path) = &self.unusable_debug_file {
            Some(format!("{} is damaged or from another build, so lines are missing; replace it", path.display()))
        } else if let Some(path) = self.debug.missing_file().filter(|_| self.has_lines) {
            // A stripped file still names its supplement, but has no use for it.
            let cost = "so inlined functions are not told apart; put it back, or rebuild";
            Some(format!("part of its debug information, {}, is missing or from another build, {cost}", path.display()))
        } else {
            let damage = self.debug.damage()?;
            Some(format!("its debug information is damaged ({damage}), so lines are missing; rebuild it"))
        }
    }

    fn files(&self) -> impl Iterator<Item = &ElfFile> {
        let separate = Some(self.debug.file()).filter(|&debug| !std::ptr::eq(debug, &*self.elf));
        [&*self.elf].into_iter().chain(separate)
    }

    fn function_table(&self) -> &SymbolTable {
        self.functions.get_or_init(|| {
            let not_stub = |address| self.section_kind(address) != SectionKind::Stub;
            let is_function = |kind, start| (kind == STT_FUNC || kind == STT_GNU_IFUNC) && not_stub(start);
            let embedded = (!self.has_lines).then(|| debug_file::embedded_symbols(&self.elf)).flatten();
            let mut table = SymbolTable::read(self.files().chain(&embedded), is_function);
            table.add_unnamed(unwind::described(&self.elf, |start| table.at(start).is_none() && not_stub(start)));
            table
        })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&self.path).finish()
    }
}

fn span<'a>(segments: impl Iterator<Item = &'a Segment>) -> Range<LinkAddr> {
    let ranges = segments.map(|segment| segment.address..LinkAddr(segment.address.0.saturating_add(segment.size)));
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default()
}
