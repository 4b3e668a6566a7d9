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
    unknown: Option<Name>,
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
            unknown: None,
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

    /// Hands `take` the position of each place for as long as that is at hand.
    #[inline(always)]
    fn recall(&self, places: &[Place], mut take: impl FnMut(Position)) {
        let (Some((start, lines)), shown) = (self.block, self.shown()) else { return };
        let near = places.iter().copied().take_while(|&place| block_of(place) == start);
        match lines {
            Lines::Missing(file) => near.for_each(|place| take(shown(place, (file, 0)))),
            Lines::Known(block) => {
                let known = self.catalog.setup.lines.borrow();
                let (block, files) = (known.get(block), &self.files[..]);
                let position = |place: Place| {
                    let line = block.get(LinkAddr(place.address()))??;
                    Some(shown(place, ((*files.get(line.file.0 as usize)?)?, line.number)))
                };
                near.map_while(position).for_each(take);
            }
        }
    }

    /// Makes a position of a place with its file and line, as precise as the options want it.
    #[inline(always)]
    fn shown(&self) -> impl Fn(Place, (Name, u32)) -> Position + use<> {
        let (has_address, has_line) = (self.catalog.setup.options.dump_instr, self.catalog.setup.options.dump_line);
        move |place, (file, line)| Position {
            address: if has_address { place.address() } else { 0 },
            file,
            line: if has_line { line } else { 0 },
        }
    }

    #[inline(never)]
    fn find_line(&mut self, place: Place, names: &mut Names) -> (Name, u32) {
        let mut unknown = |names: &mut Names| *self.unknown.get_or_insert_with(|| names.intern(UNKNOWN));
        if let Some((function, _)) = self.catalog.objects.announced.function(place) {
            return (names.intern(&function.file), function.line);
        } else if place.object() == ANNOUNCED {
            return (unknown(names), 0);
        }
        let Some(image) = self.catalog.objects.image(place).filter(|image| image.has_lines()) else {
            let file = unknown(names);
            self.block = Some((block_of(place), Lines::Missing(file)));
            return (file, 0);
        };
        let (mut known, address) = (self.catalog.setup.lines.borrow_mut(), LinkAddr(place.address()));
        let block = known.block(image, address);
        self.block = Some((block_of(place), Lines::Known(block)));
        let Some(Line { file: file @ FileNumber(index), number }) = known.find(image, block, address) else {
            return (unknown(names), 0);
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

    fn position(&mut self, place: Place, names: &mut Names) -> Position {
        let mut recalled = None;
        self.recall(&[place], |position| recalled = Some(position));
        recalled.unwrap_or_else(|| self.shown()(place, self.find_line(place, names)))
    }

    fn positions(&mut self, places: &[Place], names: &mut Names, positions: &mut Vec<Position>) {
        let first = positions.len();
        positions.reserve(places.len());
        while let Some((&place, rest)) = places[positions.len() - first..].split_first() {
            positions.push(self.shown()(place, self.find_line(place, names)));
            self.recall(rest, |position| positions.push(position));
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
