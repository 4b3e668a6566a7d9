//! The names, files and lines of a catalog's code, as a profile shows them.

use super::catalog::{Catalog, FunctionKind, UNKNOWN};
use super::objects::GENERATED;
use callgraph::profile::{Build, Name, Names, Position};
use callgraph::{Code, FunctionId, Inlined, Place, Symbols};
use loader::{Image, LinkAddr, SourceLine};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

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
        self.objects.iter().filter_map(|(&number, &name)| self.catalog.objects.build(number, name)).collect()
    }

    /// The file and line of an instruction, and of some that follow it.
    fn find_line(&mut self, place: Place, names: &mut Names) -> (Range<Place>, Name, u32) {
        let has_lines = self.catalog.objects.image(place).is_some_and(Image::has_lines);
        let unknown = SourceLine { file: UNKNOWN, line: 0, end: LinkAddr(place.address()) };
        let SourceLine { file: path, line, end } = self.catalog.objects.line(place).unwrap_or(unknown);
        let file = match &self.file {
            Some((known, name)) if known == path => *name,
            _ => self.file.insert((path.to_owned(), names.intern(path))).1,
        };
        let [start, end] = if has_lines { [place.address(), end.0] } else { [0, u32::MAX.into()] };
        (Place::new(place.object(), start)..Place::new(place.object(), end), file, line)
    }

    fn read_perf_maps_for(&mut self, place: Place) {
        if place.object() == GENERATED && !std::mem::replace(&mut self.has_read_perf_maps, true) {
            self.catalog.objects.refresh_perf_maps();
        }
    }
}

impl Symbols for Naming<'_> {
    fn name(&mut self, function: FunctionId) -> &str {
        self.read_perf_maps_for(self.catalog.get(function).entry);
        self.name = self.catalog.name(function);
        &self.name
    }

    fn callers_shown(&self, function: FunctionId) -> u16 {
        self.catalog.get(function).callers_shown
    }

    fn origin(&mut self, function: FunctionId, names: &mut Names) -> (Name, Name) {
        let entry = self.catalog.get(function).entry;
        let object = self.objects.entry(entry.object());
        (*object.or_insert_with(|| names.intern(&self.catalog.object_name(function))), self.position(entry, names).file)
    }

    fn container(&mut self, place: Place) -> FunctionId {
        self.read_perf_maps_for(place);
        if let Some(symbol) = self.catalog.objects.symbol(place) {
            let entry = Place::new(place.object(), symbol.start().0);
            if let Some((_, function)) = self.container.filter(|&(known, _)| known == entry) {
                return function;
            } else if symbol.aliases().next().is_some() {
                return self.container.insert((entry, self.catalog.function(place))).1;
            }
        }
        match self.catalog.objects.generated(place) {
            Some(function) => self.catalog.function(Place::new(GENERATED, function.start.0)),
            None => self.catalog.intern(place, FunctionKind::Nameless),
        }
    }

    fn position(&mut self, place: Place, names: &mut Names) -> Position {
        let known = self.line.take().filter(|(places, ..)| places.contains(&place));
        let found = known.unwrap_or_else(|| self.find_line(place, names));
        let &mut (_, file, line) = self.line.insert(found);
        let options = &self.catalog.setup.options;
        Position {
            address: if options.dump_instr { place.address() } else { 0 },
            file,
            line: if options.dump_line { line } else { 0 },
        }
    }

    fn inlined(&mut self, place: Place, names: &mut Names) -> Vec<Inlined> {
        let options = &self.catalog.setup.options;
        let Some(image) = self.catalog.objects.image(place).filter(|_| options.inline_frames) else {
            return Vec::new();
        };
        let inlined = |call: loader::InlinedCall| Inlined {
            function: call.function,
            file: names.intern(call.file.as_deref().unwrap_or(UNKNOWN)),
            call_file: names.intern(call.call_file.as_deref().unwrap_or(UNKNOWN)),
            call_line: if options.dump_line { call.call_line } else { 0 },
        };
        image.inlined_calls(LinkAddr(place.address())).into_iter().map(inlined).collect()
    }
}
