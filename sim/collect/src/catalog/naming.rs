//! The names, files and lines of a catalog's code, as a profile shows them.

use super::{Catalog, Function, FunctionKind, GENERATED};
use callgraph::profile::{Build, Name, Names, Position};
use callgraph::{Code, FunctionId, Inlined, Place, Symbols};
use events::GuestAddr;
use loader::{LinkAddr, PerfMap, SourceLine, Symbol};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

const UNKNOWN: &str = "???";

impl Catalog {
    /// The name of a function. That of generated code may change whenever the runtime's map is read again.
    pub fn name(&mut self, id: FunctionId) -> Rc<str> {
        let Function { entry, kind, ref name, .. } = self.functions[id.index()];
        if let Some(name) = name {
            return name.clone();
        }
        let name: Rc<str> = match (kind, self.symbol(entry).and_then(Symbol::mangled_name)) {
            (FunctionKind::BelowMain, _) => "(below main)".into(),
            (FunctionKind::Nameless, _) => UNKNOWN.into(),
            (_, Some(mangled)) if self.shared.options.demangle => loader::demangle(mangled).into(),
            (_, Some(mangled)) => String::from_utf8_lossy(mangled).into(),
            _ if self.is_stub(entry) => format!("{:#018x} [PLT]", entry.address()).into(),
            _ => self
                .generated(entry)
                .map_or_else(|| format!("{:#018x}", entry.address()).into(), |it| (*it.name).into()),
        };
        self.functions[id.index()].name = Some(name.clone()).filter(|_| entry.object() != GENERATED);
        name
    }

    fn generated(&self, place: Place) -> Option<&loader::GeneratedFunction> {
        let maps = if place.object() == GENERATED { &self.perf_maps[..] } else { &[] };
        maps.iter().find_map(|map| map.function_at(GuestAddr(place.address())))
    }

    /// The path of the object that a function is in.
    pub fn object_name(&self, function: FunctionId) -> String {
        let object = self.object(self.functions[function.index()].entry);
        object.map_or_else(|| UNKNOWN.to_owned(), |object| object.image.path().to_string_lossy().into_owned())
    }

    /// The names of the function and the object that hold the code at `address`.
    pub fn locate(&self, address: GuestAddr) -> (String, String) {
        let place = self.place(address);
        let function = self.symbol(place).and_then(Symbol::mangled_name).map(|name| loader::demangle(name).to_string());
        let object = self.object(place).map(|object| object.image.path().to_string_lossy().into_owned());
        (function.unwrap_or_else(|| format!("{:#x}", place.address())), object.unwrap_or("generated code".into()))
    }

    fn line(&self, place: Place) -> Option<SourceLine<'_>> {
        self.object(place)?.image.line(LinkAddr(place.address()))
    }

    /// The file and line of an instruction.
    pub fn source(&self, place: Place) -> Option<(String, u32)> {
        self.line(place).map(|line| (line.file.to_owned(), line.line))
    }

    /// The file and line of an instruction in the real function, where any inlining began.
    pub fn outermost_source(&self, place: Place) -> Option<(String, u32)> {
        let calls = self.object(place)?.image.inlined_calls(LinkAddr(place.address()));
        let outermost = calls.first().and_then(|call| Some((call.call_file.as_deref()?.to_owned(), call.call_line)));
        outermost.or_else(|| self.source(place))
    }
}

/// Names code for one profile.
pub struct Naming<'a> {
    catalog: &'a mut Catalog,
    name: Rc<str>,
    /// The last file that was asked for, which is usually also the next.
    file: Option<(String, Name)>,
    /// Likewise the last places that were found to share a file and line.
    line: Option<(Range<Place>, Name, u32)>,
    /// Likewise the last named function, by its entry.
    container: Option<(Place, FunctionId)>,
    /// The objects that the profile names, by number.
    objects: BTreeMap<u16, Name>,
    has_read_perf_maps: bool,
}

impl<'a> Naming<'a> {
    pub fn new(catalog: &'a mut Catalog) -> Self {
        Self {
            catalog,
            name: "".into(),
            file: None,
            line: None,
            container: None,
            objects: BTreeMap::new(),
            has_read_perf_maps: false,
        }
    }

    /// The builds of the objects that have been named.
    pub fn builds(&self) -> Vec<Build> {
        let build = |(&number, &name): (&u16, &Name)| {
            let object = self.catalog.object(Place::new(number, 0))?;
            let id = object.image.build_id().map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect());
            Some(Build { object: name, id, size: object.size, modified: object.modified })
        };
        self.objects.iter().filter_map(build).collect()
    }

    /// The file and line of an instruction, and of some that follow it.
    fn find_line(&mut self, place: Place, names: &mut Names) -> (Range<Place>, Name, u32) {
        let has_lines = self.catalog.object(place).is_some_and(|object| object.image.has_lines());
        let unknown = SourceLine { file: UNKNOWN, line: 0, end: LinkAddr(place.address()) };
        let SourceLine { file: path, line, end } = self.catalog.line(place).unwrap_or(unknown);
        let file = match &self.file {
            Some((known, name)) if known == path => *name,
            _ => self.file.insert((path.to_owned(), names.intern(path))).1,
        };
        let [start, end] = if has_lines { [place.address(), end.0] } else { [0, u32::MAX.into()] };
        (Place::new(place.object(), start)..Place::new(place.object(), end), file, line)
    }

    fn read_perf_maps_for(&mut self, place: Place) {
        if place.object() == GENERATED && !std::mem::replace(&mut self.has_read_perf_maps, true) {
            self.catalog.perf_maps.iter_mut().for_each(PerfMap::refresh);
        }
    }
}

impl Symbols for Naming<'_> {
    fn name(&mut self, function: FunctionId) -> &str {
        self.read_perf_maps_for(self.catalog.functions[function.index()].entry);
        self.name = self.catalog.name(function);
        &self.name
    }

    fn callers_shown(&self, function: FunctionId) -> u16 {
        self.catalog.functions[function.index()].callers_shown
    }

    fn origin(&mut self, function: FunctionId, names: &mut Names) -> (Name, Name) {
        let entry = self.catalog.functions[function.index()].entry;
        let object = self.objects.entry(entry.object());
        (*object.or_insert_with(|| names.intern(&self.catalog.object_name(function))), self.position(entry, names).file)
    }

    fn container(&mut self, place: Place) -> FunctionId {
        self.read_perf_maps_for(place);
        if let Some(symbol) = self.catalog.symbol(place) {
            let entry = Place::new(place.object(), symbol.start().0);
            if let Some((_, function)) = self.container.filter(|&(known, _)| known == entry) {
                return function;
            } else if symbol.aliases().next().is_some() {
                return self.container.insert((entry, self.catalog.function(place))).1;
            }
        }
        match self.catalog.generated(place) {
            Some(function) => self.catalog.function(Place::new(GENERATED, function.start.0)),
            None => self.catalog.intern(place, FunctionKind::Nameless),
        }
    }

    fn position(&mut self, place: Place, names: &mut Names) -> Position {
        let known = self.line.take().filter(|(places, ..)| places.contains(&place));
        let found = known.unwrap_or_else(|| self.find_line(place, names));
        let &mut (_, file, line) = self.line.insert(found);
        let options = &self.catalog.shared.options;
        Position {
            address: if options.dump_instr { place.address() } else { 0 },
            file,
            line: if options.dump_line { line } else { 0 },
        }
    }

    fn inlined(&mut self, place: Place, names: &mut Names) -> Vec<Inlined> {
        let options = &self.catalog.shared.options;
        let Some(object) = self.catalog.object(place).filter(|_| options.inline_frames) else { return Vec::new() };
        let inlined = |call: loader::InlinedCall| Inlined {
            function: call.function,
            file: names.intern(call.file.as_deref().unwrap_or(UNKNOWN)),
            call_file: names.intern(call.call_file.as_deref().unwrap_or(UNKNOWN)),
            call_line: if options.dump_line { call.call_line } else { 0 },
        };
        object.image.inlined_calls(LinkAddr(place.address())).into_iter().map(inlined).collect()
    }
}
