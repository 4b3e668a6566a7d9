//! The executables and libraries of one process, and what their symbols and debug information say about a place.

use super::runtime::Announcements;
use crate::options::Runtime;
use callgraph::profile::{Build, Name};
use callgraph::{Home, Pattern, Place};
use events::{Backing, GuestAddr, Mapping, Pid};
use loader::{
    AddressSpace, Content, GeneratedFunction, Image, Library, LinkAddr, Module, PerfMap, SectionKind, SourceLine,
    Symbol, SymbolId,
};
use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

/// The object of all code that is in no file. Its places have run-time addresses.
pub const GENERATED: u16 = 0;
/// The home of all code that is in no object.
const GENERATED_HOME: u32 = 0;
/// An object's first homes are those of its unnamed code, one for each [`SectionKind`].
const UNNAMED_HOMES: u32 = 3;

#[derive(Clone, Debug)]
struct Object {
    image: Arc<Image>,
    size: u64,
    modified: i64,
    first_home: Option<u32>,
}

#[derive(Clone)]
pub struct Objects {
    pub space: AddressSpace,
    /// From number 1.
    objects: Vec<Object>,
    /// By [`loader::ImageId`]; [`GENERATED`] for none.
    numbers: Vec<u16>,
    next_home: u32,
    /// The object and symbol last found, which are usually also the next.
    last_symbol: Cell<Option<(u16, SymbolId)>>,
    /// The process's own, then those of its ancestors.
    perf_maps: Vec<PerfMap>,
    /// Empty unless a [`Runtime`] is profiled.
    pub announced: Announcements,
}

impl Objects {
    pub fn new(pid: Pid) -> Self {
        let (space, objects, numbers, last_symbol, announced) = Default::default();
        let (next_home, perf_maps) = (GENERATED_HOME + 1, vec![PerfMap::new(pid.0)]);
        Self { space, objects, numbers, next_home, last_symbol, perf_maps, announced }
    }

    pub fn fork(&self, child: Pid) -> Self {
        let mut objects = self.clone();
        objects.perf_maps.insert(0, PerfMap::new(child.0));
        objects
    }

    pub fn exec(&mut self, pid: Pid) {
        (self.space, self.perf_maps) = (AddressSpace::default(), vec![PerfMap::new(pid.0)]);
    }

    pub fn map(&mut self, mapping: Mapping, library: &Library) {
        let content = match mapping.backing {
            Backing::Anonymous => Content::Anonymous,
            Backing::Stack => Content::Stack,
            Backing::Heap => Content::Heap,
            Backing::File { path, file, offset } => {
                let image = file.filter(|_| mapping.executable).and_then(|file| self.open(&path, &file, library));
                let module = image.and_then(|image| Module::new(image, &mapping.range, offset));
                module.map_or_else(|| Content::File(path.into()), Content::Code)
            }
        };
        self.space.map(mapping.range, content);
    }

    fn open(&mut self, path: &std::path::Path, file: &File, library: &Library) -> Option<Arc<Image>> {
        let image = library.open(path, file).ok()?;
        let index = image.id().index();
        if self.numbers.len() <= index {
            self.numbers.resize(index + 1, GENERATED);
        }
        if self.numbers[index] == GENERATED {
            let (number, metadata) = (u16::try_from(self.objects.len() + 1).ok()?, file.metadata().ok()?);
            let (size, modified) = (metadata.size(), metadata.mtime());
            self.objects.push(Object { image: image.clone(), size, modified, first_home: None });
            self.numbers[index] = number;
        }
        Some(image)
    }

    /// The place of the code that is now at `address`.
    pub fn place(&self, address: GuestAddr) -> Place {
        match self.space.code_at(address) {
            Some((module, link)) => Place::new(self.numbers[module.image().id().index()], link.0),
            None => {
                let generated = Place::new(GENERATED, address.0);
                self.generated(generated).and_then(|code| self.announced.place(code, address)).unwrap_or(generated)
            }
        }
    }

    fn object(&self, number: u16) -> Option<&Object> {
        self.objects.get(usize::from(number).checked_sub(1)?)
    }

    pub fn image(&self, place: Place) -> Option<&Image> {
        self.object(place.object()).map(|object| &*object.image)
    }

    /// What identifies the build of an object, which a profile knows by `name`.
    pub fn build(&self, number: u16, name: Name) -> Option<Build> {
        let Object { image, size, modified, .. } = self.object(number)?;
        let id = image.build_id().map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect());
        Some(Build { object: name, id, size: *size, modified: *modified })
    }

    fn section(&self, place: Place) -> Option<SectionKind> {
        Some(self.image(place)?.section_kind(LinkAddr(place.address())))
    }

    pub fn is_stub(&self, place: Place) -> bool {
        self.section(place) == Some(SectionKind::Stub)
    }

    pub fn symbol(&self, place: Place) -> Option<Symbol<'_>> {
        let (image, address) = (self.image(place)?, LinkAddr(place.address()));
        let last = self.last_symbol.get().filter(|last| last.0 == place.object()).map(|last| image.function(last.1));
        let symbol =
            last.filter(|it| (it.start()..it.end()).contains(&address)).or_else(|| image.function_at(address))?;
        self.last_symbol.set(Some((place.object(), symbol.id())));
        Some(symbol)
    }

    /// See [`callgraph::Code::home`].
    pub fn home(&mut self, place: Place) -> Home {
        let Some(section) = self.section(place) else { return Home(GENERATED_HOME) };
        let within = self.symbol(place).map_or(section as u32, |symbol| UNNAMED_HOMES + symbol.id().index() as u32);
        let object = &mut self.objects[usize::from(place.object()) - 1];
        let first = *object.first_home.get_or_insert_with(|| {
            let end = self.next_home + UNNAMED_HOMES + object.image.functions().len() as u32;
            std::mem::replace(&mut self.next_home, end)
        });
        Home(first + within)
    }

    /// The dynamic linker's resolver, by its name or, where that was stripped, by its first instructions.
    pub fn is_resolver(&self, entry: Place) -> bool {
        const ENDBR64: &[u8] = b"\xf3\x0f\x1e\xfa";
        /// `push %rbx; mov %rsp, %rbx; and $N, %rsp`
        const REALIGN: &[u8] = b"\x53\x48\x89\xe3\x48\x83\xe4";
        if let Some(name) = self.symbol(entry).and_then(Symbol::mangled_name) {
            return name.starts_with(b"_dl_runtime_resolve");
        }
        let is_linker =
            |image: &&Image| image.path().file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"ld-"));
        let bytes = self.image(entry).filter(is_linker).and_then(|image| image.bytes_at(LinkAddr(entry.address())));
        bytes.is_some_and(|bytes| bytes.strip_prefix(ENDBR64).unwrap_or(bytes).starts_with(REALIGN))
    }

    /// The function that a runtime's map gives for generated code.
    pub fn generated(&self, place: Place) -> Option<&GeneratedFunction> {
        let maps = if place.object() == GENERATED { &self.perf_maps[..] } else { &[] };
        maps.iter().find_map(|map| map.function_at(GuestAddr(place.address())))
    }

    /// Learns what the runtime has announced at an address that is about to run.
    pub fn note_announcement(&mut self, address: GuestAddr, runtime: Runtime) {
        if self.space.code_at(address).is_none() {
            self.refresh_perf_maps();
            let code = self.generated(Place::new(GENERATED, address.0)).cloned();
            code.into_iter().for_each(|code| self.announced.add(&code, runtime));
        }
    }

    /// The images that are mapped now.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.space.modules().map(|(_, module)| &**module.image())
    }

    pub fn refresh_perf_maps(&mut self) {
        self.perf_maps.iter_mut().for_each(PerfMap::refresh);
    }

    /// The entries in `range` of the functions that `pattern` names.
    pub fn entries(&self, pattern: &str, range: Range<GuestAddr>) -> Vec<GuestAddr> {
        let pattern = Pattern::new(pattern);
        let is_named =
            |name: &[u8]| pattern.fits(&loader::to_text(name)) || pattern.matches(&loader::demangle(name)).is_some();
        let modules = self.space.modules().filter(|(code, _)| code.start < range.end && range.start < code.end);
        let entries = modules.flat_map(|(code, module)| {
            let functions = module.image().functions().filter(|it| !it.is_cold() && it.aliases().any(is_named));
            functions.map(|function| module.guest_address(function.start())).filter(move |entry| code.contains(entry))
        });
        entries.filter(|entry| range.contains(entry)).collect()
    }

    /// The names of the function and the object that hold the code at `address`.
    pub fn locate(&self, address: GuestAddr) -> (String, String) {
        let place = self.place(address);
        let function = self.symbol(place).and_then(Symbol::name);
        let object = self.image(place).map(|image| image.path().to_string_lossy().into_owned());
        (function.unwrap_or_else(|| format!("{:#x}", place.address())), object.unwrap_or("generated code".into()))
    }

    pub fn line(&self, place: Place) -> Option<SourceLine<'_>> {
        self.image(place)?.line(LinkAddr(place.address()))
    }

    /// The file and line of an instruction.
    pub fn source(&self, place: Place) -> Option<(String, u32)> {
        self.line(place).map(|line| (line.file.to_owned(), line.line))
    }

    /// The file and line of an instruction in the real function, where any inlining began.
    pub fn outermost_source(&self, place: Place) -> Option<(String, u32)> {
        let calls = self.image(place)?.inlined_calls(LinkAddr(place.address()));
        let outermost = calls.first().and_then(|call| Some((call.call_file.as_deref()?.to_owned(), call.call_line)));
        outermost.or_else(|| self.source(place))
    }

    /// Those of `places` whose lines are worth finding ahead of time, by image.
    pub fn with_large_line_tables(&self, places: impl Iterator<Item = Place>) -> Vec<(Arc<Image>, Vec<LinkAddr>)> {
        const WORTH_A_THREAD: usize = 200;
        let mut wanted: Vec<_> = self.objects.iter().map(|it| it.image.has_large_line_table().then(Vec::new)).collect();
        for place in places.filter(|&place| self.image(place).is_some()) {
            wanted[usize::from(place.object()) - 1].iter_mut().for_each(|it| it.push(LinkAddr(place.address())));
        }
        let images = self.objects.iter().map(|object| object.image.clone());
        images
            .zip(wanted)
            .filter_map(|(image, wanted)| Some((image, wanted.filter(|it| it.len() >= WORTH_A_THREAD)?)))
            .collect()
    }
}
