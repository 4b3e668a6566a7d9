//! The names, files and lines of a catalog's code, as a profile shows them.

use super::catalog::{Catalog, FunctionKind, UNKNOWN};
use super::lines::{BLOCK, BlockId, FileNumber, Line};
use super::objects::GENERATED;
use super::runtime::ANNOUNCED;
use callgraph::memory::Location;
use callgraph::profile::{Build, Name, Names, Position};
use callgraph::{Code, FunctionId, Inlined, Place, Symbols};
use loader::LinkAddr;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy)]
enum Lines {
    Known(BlockId),
    /// The code has none. This is the name of its file.
    Missing(Name),
}

/// Names code for one profile.
pub struct Naming<'a> {
    catalog: &'a mut Catalog,
    name: Rc<str>,
    /// The name of each [`FileNumber`] that the profile has.
    files: Vec<Option<Name>>,
    /// The start of the last block of code that was named, which usually holds the next place too, and its lines.
    block: Option<(Place, Lines)>,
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
            files: Vec::new(),
            block: None,
            container: None,
            objects: BTreeMap::new(),
            has_read_perf_maps: false,
        }
    }

    /// The builds of the objects that have been named.
    pub fn builds(&self) -> Vec<Build> {
        self.objects.iter().filter_map(|(&number, &name)| self.catalog.objects.build(number, name)).collect()
    }

    /// An instruction of `function`.
    pub fn location(&mut self, function: FunctionId, place: Place, names: &mut Names) -> Location {
        let (object, _) = self.origin(function, names);
        Location { object, function: names.intern(self.name(function)), position: self.position(place, names) }
    }

    /// The same as the call of each inlined function that it is inside, and then as itself in the innermost.
    pub fn locations_with_inlining(&mut self, function: FunctionId, place: Place, names: &mut Names) -> Vec<Location> {
        let (mut own, mut calls) = (self.location(function, place, names), Vec::new());
        for call in self.inlined(place, names) {
            calls.push(Location {
                position: Position { file: call.call_file, line: call.call_line, ..own.position },
                ..own
            });
            own.function = names.intern(&call.function);
        }
        calls.push(own);
        calls
    }

    /// The file and line of an instruction, if they are at hand.
    #[inline(always)]
    fn recall_line(&self, place: Place) -> Option<(Name, u32)> {
        match self.block.filter(|&(start, _)| start == block_of(place))?.1 {
            Lines::Missing(file) => Some((file, 0)),
            Lines::Known(block) => {
                let line = self.catalog.setup.lines.borrow().get(block, LinkAddr(place.address()))??;
                Some(((*self.files.get(line.file.0 as usize)?)?, line.number))
            }
        }
    }

    #[inline(never)]
    fn find_line(&mut self, place: Place, names: &mut Names) -> (Name, u32) {
        if let Some((function, _)) = self.catalog.objects.announced.function(place) {
            return (names.intern(&function.file), function.line);
        } else if place.object() == ANNOUNCED {
            return (names.intern(UNKNOWN), 0);
        }
        let Some(image) = self.catalog.objects.image(place).filter(|image| image.has_lines()) else {
            let file = names.intern(UNKNOWN);
            self.block = Some((block_of(place), Lines::Missing(file)));
            return (file, 0);
        };
        let (mut known, address) = (self.catalog.setup.lines.borrow_mut(), LinkAddr(place.address()));
        let block = known.block(image, address);
        self.block = Some((block_of(place), Lines::Known(block)));
        let Some(Line { file: file @ FileNumber(index), number }) = known.find(image, block, address) else {
            return (names.intern(UNKNOWN), 0);
        };
        if self.files.len() <= index as usize {
            self.files.resize(index as usize + 1, None);
        }
        (*self.files[index as usize].get_or_insert_with(|| names.intern(known.path(file))), number)
    }

    fn read_perf_maps_for(&mut self, place: Place) {
        if place.object() == GENERATED && !std::mem::replace(&mut self.has_read_perf_maps, true) {
            self.catalog.objects.refresh_perf_maps();
        }
    }
}

#[inline(always)]
fn block_of(place: Place) -> Place {
    Place::new(place.object(), place.address() / BLOCK * BLOCK)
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

    #[inline(always)]
    fn position(&mut self, place: Place, names: &mut Names) -> Position {
        let (file, line) = self.recall_line(place).unwrap_or_else(|| self.find_line(place, names));
        let options = &self.catalog.setup.options;
        Position {
            address: if options.dump_instr { place.address() } else { 0 },
            file,
            line: if options.dump_line { line } else { 0 },
        }
    }

    fn shows_inlining(&self) -> bool {
        self.catalog.setup.options.inline_frames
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
