//! The objects and functions of one process, each looked at only when it first runs.

mod naming;

pub use naming::Naming;

use crate::data::Allocator;
use crate::patterns::Roles;
use crate::run::Shared;
use callgraph::{Action, Code, FunctionId, Home, Place, Rules, Trigger};
use events::{Backing, GuestAddr, Mapping, Pid};
use loader::{AddressSpace, Content, Image, LinkAddr, Module, PerfMap, SectionKind, Symbol, SymbolId};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::sync::Arc;

/// The object of all code that is in no file. Its places have run-time addresses.
const GENERATED: u16 = 0;
/// The home of all code that is in no object.
const GENERATED_HOME: u32 = 0;
/// An object's first homes are those of its unnamed code, one for each [`SectionKind`].
const UNNAMED_HOMES: u32 = 3;
/// A trace's instructions must stay close to its start, however many jumps it follows.
const LONGEST_LOCAL_JUMP: u64 = 1 << 20;

#[derive(Clone, Debug)]
struct Object {
    image: Arc<Image>,
    size: u64,
    modified: i64,
    first_home: Option<u32>,
}

#[derive(Clone, Debug)]
struct Function {
    entry: Place,
    kind: FunctionKind,
    name: Option<Rc<str>>,
    rules: Rules,
    callers_shown: u16,
    allocator: Option<Allocator>,
    roles: Roles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum FunctionKind {
    /// The function at, or entered at, its entry.
    Ordinary,
    /// All the start-up functions of one object.
    BelowMain,
    /// All the unnamed code of one object, where calls are not tracked.
    Nameless,
}

#[derive(Clone)]
pub struct Catalog {
    shared: Rc<Shared>,
    pub space: AddressSpace,
    /// From number 1.
    objects: Vec<Object>,
    /// By [`loader::ImageId`]; [`GENERATED`] for none.
    object_numbers: Vec<u16>,
    next_home: u32,
    /// The object and symbol last found, which are usually also the next.
    last_symbol: Cell<Option<(u16, SymbolId)>>,
    functions: Vec<Function>,
    function_ids: FxHashMap<(Place, FunctionKind), FunctionId>,
    /// The process's own, then those of its ancestors.
    perf_maps: Vec<PerfMap>,
}

impl Catalog {
    pub fn new(shared: Rc<Shared>, pid: Pid) -> Self {
        let (space, objects, object_numbers, functions, function_ids) = Default::default();
        let (next_home, perf_maps) = (GENERATED_HOME + 1, vec![PerfMap::new(pid.0)]);
        Self {
            shared,
            space,
            objects,
            object_numbers,
            next_home,
            last_symbol: Cell::new(None),
            functions,
            function_ids,
            perf_maps,
        }
    }

    pub fn fork(&self, child: Pid) -> Self {
        let mut catalog = self.clone();
        catalog.perf_maps.insert(0, PerfMap::new(child.0));
        catalog
    }

    pub fn exec(&mut self, pid: Pid) {
        (self.space, self.perf_maps) = (AddressSpace::default(), vec![PerfMap::new(pid.0)]);
    }

    pub fn map(&mut self, mapping: Mapping) {
        let content = match mapping.backing {
            Backing::Anonymous => Content::Anonymous,
            Backing::Stack => Content::Stack,
            Backing::Heap => Content::Heap,
            Backing::File { path, file, offset } => {
                let image = file.filter(|_| mapping.executable).and_then(|file| self.open(&path, &file));
                let module = image.and_then(|image| Module::new(image, &mapping.range, offset));
                module.map_or_else(|| Content::File(path.into()), Content::Code)
            }
        };
        self.space.map(mapping.range, content);
    }

    fn open(&mut self, path: &std::path::Path, file: &File) -> Option<Arc<Image>> {
        let image = self.shared.library.open(path, file).ok()?;
        let index = image.id().index();
        if self.object_numbers.len() <= index {
            self.object_numbers.resize(index + 1, GENERATED);
        }
        if self.object_numbers[index] == GENERATED {
            let (number, metadata) = (u16::try_from(self.objects.len() + 1).ok()?, file.metadata().ok()?);
            let (size, modified) = (metadata.size(), metadata.mtime());
            self.objects.push(Object { image: image.clone(), size, modified, first_home: None });
            self.object_numbers[index] = number;
        }
        Some(image)
    }

    /// The place of the code that is now at `address`.
    pub fn place(&self, address: GuestAddr) -> Place {
        match self.space.code_at(address) {
            Some((module, link)) => Place::new(self.object_numbers[module.image().id().index()], link.0),
            None => Place::new(GENERATED, address.0),
        }
    }

    /// Whether a trace may run on through a direct jump.
    pub fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr, tracks_calls: bool) -> bool {
        let (site, target) = (self.place(from), self.place(to));
        from.0.abs_diff(to.0) < LONGEST_LOCAL_JUMP
            && site.offset((to - from) as i32) == target
            && !(tracks_calls && self.is_tail_call(site, target))
    }

    pub fn is_stub(&self, place: Place) -> bool {
        self.section(place) == Some(SectionKind::Stub)
    }

    /// Those of `places` whose lines are worth finding ahead of time, by image.
    pub fn with_large_line_tables(&self, places: impl Iterator<Item = Place>) -> Vec<(Arc<Image>, Vec<LinkAddr>)> {
        let mut wanted: Vec<_> = self.objects.iter().map(|it| it.image.has_large_line_table().then(Vec::new)).collect();
        for place in places.filter(|place| place.object() != GENERATED) {
            wanted[usize::from(place.object()) - 1].iter_mut().for_each(|it| it.push(LinkAddr(place.address())));
        }
        let images = self.objects.iter().map(|object| object.image.clone());
        images.zip(wanted).filter_map(|(image, wanted)| Some((image, wanted.filter(|it| !it.is_empty())?))).collect()
    }

    pub fn allocator(&self, function: FunctionId) -> Option<Allocator> {
        self.functions[function.index()].allocator
    }

    pub fn roles(&self, function: FunctionId) -> Roles {
        self.functions[function.index()].roles
    }

    /// Folds the functions of the object at `path` into their call sites from now on.
    pub fn skip_object(&self, path: &str) {
        // Objects go by the path that the kernel gives them, which has no symbolic links.
        let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let is_in_it = |function: &&Function| self.object(function.entry).is_some_and(|it| it.image.path() == path);
        let late = self.functions.iter().filter(is_in_it).any(|function| !function.rules.skipped);
        self.shared.patterns.skip_object(&path.to_string_lossy(), late);
    }

    fn object(&self, place: Place) -> Option<&Object> {
        self.objects.get(usize::from(place.object()).checked_sub(1)?)
    }

    fn section(&self, place: Place) -> Option<SectionKind> {
        Some(self.object(place)?.image.section_kind(LinkAddr(place.address())))
    }

    fn symbol(&self, place: Place) -> Option<Symbol<'_>> {
        let (image, address) = (&self.object(place)?.image, LinkAddr(place.address()));
        let last = self.last_symbol.get().filter(|last| last.0 == place.object()).map(|last| image.function(last.1));
        let symbol =
            last.filter(|it| (it.start()..it.end()).contains(&address)).or_else(|| image.function_at(address))?;
        self.last_symbol.set(Some((place.object(), symbol.id())));
        Some(symbol)
    }

    fn intern(&mut self, entry: Place, kind: FunctionKind) -> FunctionId {
        let key = if kind == FunctionKind::Ordinary { entry } else { Place::new(entry.object(), 0) };
        if let Some(&id) = self.function_ids.get(&(key, kind)) {
            return id;
        }
        let id = FunctionId(self.functions.len() as u32);
        self.function_ids.insert((key, kind), id);
        let function = self.describe(entry, kind);
        self.functions.push(function);
        if self.shared.patterns.has_function_patterns() {
            self.apply_patterns(id);
        }
        id
    }

    fn describe(&self, entry: Place, kind: FunctionKind) -> Function {
        let (options, symbol) = (&self.shared.options, self.symbol(entry));
        let is_skipped_object =
            |object: &Object| self.shared.patterns.skips_object(&object.image.path().to_string_lossy());
        let mut rules = Rules {
            skipped: (options.skip_plt && self.is_stub(entry)) || self.object(entry).is_some_and(is_skipped_object),
            resolver: self.is_resolver(entry),
            recursions: options.separate_recs,
            ..Rules::default()
        };
        let watched = symbol.filter(|_| options.caches.is_some_and(|caches| caches.data));
        let allocator = watched.and_then(|symbol| symbol.aliases().find_map(Allocator::named));
        rules.triggers.extend(allocator.map(|_| Trigger { action: Action::Watch, group: 0 }));
        Function {
            entry,
            kind,
            name: None,
            rules,
            callers_shown: options.separate_callers,
            allocator,
            roles: Roles::default(),
        }
    }

    /// The dynamic linker's resolver, by its name or, where that was stripped, by its first instructions.
    fn is_resolver(&self, entry: Place) -> bool {
        const ENDBR64: &[u8] = b"\xf3\x0f\x1e\xfa";
        /// `push %rbx; mov %rsp, %rbx; and $N, %rsp`
        const REALIGN: &[u8] = b"\x53\x48\x89\xe3\x48\x83\xe4";
        if let Some(name) = self.symbol(entry).and_then(Symbol::mangled_name) {
            return name.starts_with(b"_dl_runtime_resolve");
        }
        let is_linker =
            |image: &&Image| image.path().file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"ld-"));
        let linker = self.object(entry).map(|object| &*object.image).filter(is_linker);
        let bytes = linker.and_then(|image| image.bytes_at(LinkAddr(entry.address())));
        bytes.is_some_and(|bytes| bytes.strip_prefix(ENDBR64).unwrap_or(bytes).starts_with(REALIGN))
    }

    fn apply_patterns(&mut self, id: FunctionId) {
        let entry = self.functions[id.index()].entry;
        if entry.object() == GENERATED {
            self.perf_maps.iter_mut().for_each(PerfMap::refresh);
        }
        let name = self.name(id);
        let mangled = self.symbol(entry).into_iter().flat_map(Symbol::aliases);
        let mut aliases: Vec<_> =
            mangled.flat_map(|it| [String::from_utf8_lossy(it).into(), loader::demangle(it)]).collect();
        aliases.dedup();
        let Function { rules, callers_shown, roles, .. } = &mut self.functions[id.index()];
        *roles = self.shared.patterns.apply(&name, &aliases, rules, callers_shown);
    }
}

impl Code for Catalog {
    fn function(&mut self, target: Place) -> FunctionId {
        let symbol = self.symbol(target);
        let entry = symbol.map_or(target, |symbol| Place::new(target.object(), symbol.start().0));
        let is_below_main = symbol.and_then(Symbol::mangled_name).is_some_and(loader::is_below_main);
        let hidden = is_below_main && !self.shared.options.show_below_main;
        self.intern(entry, if hidden { FunctionKind::BelowMain } else { FunctionKind::Ordinary })
    }

    #[inline]
    fn rules(&self, function: FunctionId) -> &Rules {
        &self.functions[function.index()].rules
    }

    fn home(&mut self, place: Place) -> Home {
        let Some(section) = self.section(place) else { return Home(GENERATED_HOME) };
        let within = self.symbol(place).map_or(section as u32, |symbol| UNNAMED_HOMES + symbol.id().index() as u32);
        let object = &mut self.objects[usize::from(place.object()) - 1];
        let first = *object.first_home.get_or_insert_with(|| {
            let end = self.next_home + UNNAMED_HOMES + object.image.functions().len() as u32;
            std::mem::replace(&mut self.next_home, end)
        });
        Home(first + within)
    }

    fn is_entry(&mut self, place: Place) -> bool {
        self.symbol(place).is_some_and(|symbol| symbol.start().0 == place.address() && !symbol.is_cold())
    }

    fn is_tail_call(&mut self, from: Place, to: Place) -> bool {
        if from.object() != to.object() || self.is_stub(from) != self.is_stub(to) {
            return true;
        }
        self.is_entry(to) && self.home(from) != self.home(to)
    }
}
