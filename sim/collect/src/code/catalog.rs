//! The functions of one process, each looked at only when it first runs.

use super::allocators::{Signature, has_own_rust_allocator};
use super::lines::KnownLines;
use super::objects::{GENERATED, Objects};
use super::patterns::{Patterns, Roles};
use crate::options::{MoreOptions, Options, Runtime};
use callgraph::{Action, Code, FunctionId, Home, Place, Rules, Trigger};
use events::{Carried, GuestAddr, Pid, Transfer};
use loader::{Image, ImageId, Library, Symbol};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

pub const UNKNOWN: &str = "???";
/// A trace's instructions must stay close to its start, however many jumps it follows.
const LONGEST_LOCAL_JUMP: u64 = 1 << 20;

/// What holds for the code of every process in a run.
pub struct Setup {
    pub options: Options,
    pub more: MoreOptions,
    pub patterns: Patterns,
    pub library: Library,
    pub lines: RefCell<KnownLines>,
}

impl Setup {
    /// Whether the stack pointer comes before the other registers of a record, as in [`Carried::Usual`].
    pub fn has_usual_registers(&self) -> bool {
        self.watches_allocators() && !self.more.picks_registers
    }

    /// Whether any model needs to know of heap blocks.
    pub fn watches_allocators(&self) -> bool {
        self.more.heap || self.more.sharing || self.options.caches.is_some_and(|caches| caches.data)
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub entry: Place,
    pub callers_shown: u16,
    pub roles: Roles,
    /// What it does, if it belongs to a known allocator and those are watched.
    pub signature: Option<Signature>,
    kind: FunctionKind,
    name: Option<Rc<str>>,
    rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// The function at, or entered at, its entry.
    Ordinary,
    /// All the start-up functions of one object.
    BelowMain,
    /// All the unnamed code of one object, where calls are not tracked.
    Nameless,
}

pub struct Catalog {
    pub setup: Rc<Setup>,
    pub objects: Objects,
    functions: Vec<Function>,
    ids: FxHashMap<(Place, FunctionKind), FunctionId>,
    /// Whether each image holds the interpreter of the run's [`Runtime`].
    interpreters: FxHashMap<ImageId, bool>,
}

impl Catalog {
    pub fn new(setup: Rc<Setup>, pid: Pid) -> Self {
        let (functions, ids, interpreters) = Default::default();
        Self { setup, objects: Objects::new(pid), functions, ids, interpreters }
    }

    pub fn fork(&self, child: Pid) -> Self {
        let (functions, ids, interpreters) = (self.functions.clone(), self.ids.clone(), self.interpreters.clone());
        let (setup, objects) = (self.setup.clone(), self.objects.fork(child));
        Self { setup, objects, functions, ids, interpreters }
    }

    pub fn get(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    /// Every mangled name of a function.
    pub fn aliases(&self, id: FunctionId) -> impl Iterator<Item = &[u8]> {
        self.objects.symbol(self.get(id).entry).into_iter().flat_map(Symbol::aliases)
    }

    /// The name of a function. That of generated code may change whenever the runtime's map is read again.
    pub fn name(&mut self, id: FunctionId) -> Rc<str> {
        let Function { entry, kind, ref name, .. } = self.functions[id.index()];
        if let Some(name) = name {
            return name.clone();
        } else if let Some((function, _)) = self.objects.announced.function(entry) {
            return function.name.as_str().into();
        }
        let name: Rc<str> = match (kind, self.objects.symbol(entry).and_then(Symbol::mangled_name)) {
            (FunctionKind::BelowMain, _) => "(below main)".into(),
            (FunctionKind::Nameless, _) => UNKNOWN.into(),
            (_, Some(mangled)) if self.setup.options.demangle => loader::demangle(mangled).into(),
            (_, Some(mangled)) => loader::to_text(mangled).into(),
            _ if self.objects.is_stub(entry) => format!("{:#018x} [PLT]", entry.address()).into(),
            _ => match self.objects.generated(entry) {
                Some(function) => (*function.name).into(),
                None => format!("{:#018x}", entry.address()).into(),
            },
        };
        self.functions[id.index()].name = Some(name.clone()).filter(|_| entry.object() != GENERATED);
        name
    }

    /// The path of the object that a function is in.
    pub fn object_name(&self, id: FunctionId) -> String {
        let image = self.objects.image(self.get(id).entry);
        image.map_or_else(|| UNKNOWN.to_owned(), |image| image.path().to_string_lossy().into_owned())
    }

    /// Whether a trace may run on through a direct jump.
    pub fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr, tracks_calls: bool) -> bool {
        let (site, target) = (self.objects.place(from), self.objects.place(to));
        from.0.abs_diff(to.0) < LONGEST_LOCAL_JUMP
            && site.offset((to - from) as i32) == target
            && !(tracks_calls && self.is_tail_call(site, target))
    }

    /// Whether a call and the stub that it leads to count the same as one indirect call with the stub's instructions.
    pub fn folds_stub(&mut self, call: GuestAddr, stub: GuestAddr, tracks_calls: bool) -> bool {
        let (site, target) = (self.objects.place(call), self.objects.place(stub));
        let is_near = i32::try_from((stub - call) as i64).is_ok_and(|distance| site.offset(distance) == target);
        if !is_near || !self.objects.is_stub(target) || self.objects.is_stub(site) {
            return false;
        }
        !tracks_calls || {
            let function = self.function(target);
            // Other reasons to skip a stub depend on the program, and its traces may go on to serve another.
            self.setup.options.skip_plt && self.rules(function).skipped && self.rules(function).triggers.is_empty()
        }
    }

    /// Folds the functions of the object at `path` into their call sites from now on.
    pub fn skip_object(&self, path: &str) {
        // Objects go by the path that the kernel gives them, which has no symbolic links.
        let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let is_in_it = |function: &&Function| self.objects.image(function.entry).is_some_and(|it| it.path() == path);
        let late = self.functions.iter().filter(is_in_it).any(|function| !function.rules.skipped);
        self.setup.patterns.skip_object(&path.to_string_lossy(), late);
    }

    pub fn intern(&mut self, entry: Place, kind: FunctionKind) -> FunctionId {
        let key = if kind == FunctionKind::Ordinary { entry } else { Place::new(entry.object(), 0) };
        if let Some(&id) = self.ids.get(&(key, kind)) {
            return id;
        }
        let id = FunctionId(self.functions.len() as u32);
        self.ids.insert((key, kind), id);
        let mut function = self.describe(entry, kind);
        self.setup.more.runtime.inspect(|&runtime| self.adapt_to(runtime, entry, &mut function.rules));
        self.functions.push(function);
        if self.setup.patterns.has_function_patterns() {
            self.apply_patterns(id);
        }
        id
    }

    fn describe(&self, entry: Place, kind: FunctionKind) -> Function {
        let (Setup { options, patterns, .. }, objects) = (&*self.setup, &self.objects);
        let is_skipped = objects.image(entry).is_some_and(|it| patterns.skips_object(&it.path().to_string_lossy()));
        let mut rules = Rules {
            skipped: is_skipped || (options.skip_plt && objects.is_stub(entry)),
            resolver: objects.is_resolver(entry),
            recursions: options.separate_recs,
            ..Rules::default()
        };
        let signature = self.signature(entry).filter(|&signature| {
            signature != Signature::Announce
                || self.setup.more.heap && objects.image(entry).is_some_and(has_own_rust_allocator)
        });
        rules.triggers.extend(signature.map(|_| Trigger { action: Action::Watch, group: 0 }));
        let (callers_shown, roles) = (options.separate_callers, Roles::default());
        Function { entry, kind, name: None, rules, callers_shown, roles, signature }
    }

    /// What the function around `place` does, if it belongs to a known allocator and those are watched.
    pub fn signature(&self, place: Place) -> Option<Signature> {
        self.setup.watches_allocators().then(|| Signature::of(self.objects.symbol(place)?))?
    }

    /// The registers that tell what an allocator is asked for, or has returned, if a transfer can have to do with one.
    pub fn carried(&self, start: GuestAddr, transfer: Transfer) -> Carried {
        let MoreOptions { alloc_fns, free_fns, picks_registers, .. } = &self.setup.more;
        let is_plain = |target: Place| {
            let is_near = target.object() == self.objects.place(start).object();
            is_near && alloc_fns.is_empty() && free_fns.is_empty() && self.signature(target).is_none()
        };
        match transfer {
            _ if !picks_registers => Carried::Usual,
            Transfer::Return => Carried::Result,
            Transfer::Call(target) | Transfer::Jump(target)
                if !target.is_some_and(|it| is_plain(self.objects.place(it))) =>
            {
                Carried::Arguments
            }
            _ => Carried::Stack,
        }
    }

    /// Folds the interpreter into the functions of its scripts.
    fn adapt_to(&mut self, runtime: Runtime, entry: Place, rules: &mut Rules) {
        let mut is_interpreter =
            |image: &Image| *self.interpreters.entry(image.id()).or_insert_with(|| runtime.is_in(image));
        if self.objects.announced.function(entry).is_some() {
            // A function that goes on in a faster form would look as if it had called itself.
            rules.recursions = 1;
        } else if self.objects.images().any(&mut is_interpreter) {
            let is_part = self.objects.image(entry).is_none_or(|it| is_interpreter(it) || Runtime::is_supported_by(it));
            rules.skipped |= is_part && !self.objects.symbol(entry).is_some_and(Runtime::shows);
        }
    }

    fn apply_patterns(&mut self, id: FunctionId) {
        if self.get(id).entry.object() == GENERATED {
            self.objects.refresh_perf_maps();
        }
        let name = self.name(id);
        let mut aliases: Vec<_> = self.aliases(id).flat_map(|it| [loader::to_text(it), loader::demangle(it)]).collect();
        aliases.dedup();
        let Function { rules, callers_shown, roles, .. } = &mut self.functions[id.index()];
        *roles = self.setup.patterns.apply(&name, &aliases, &self.objects, rules, callers_shown);
    }
}

impl Code for Catalog {
    fn function(&mut self, target: Place) -> FunctionId {
        if let Some(&(_, entry)) = self.objects.announced.function(target) {
            return self.intern(entry, FunctionKind::Ordinary);
        }
        let symbol = self.objects.symbol(target);
        let entry = symbol.map_or(target, |symbol| Place::new(target.object(), symbol.start().0));
        let is_below_main = symbol.and_then(Symbol::mangled_name).is_some_and(loader::is_below_main);
        let hidden = is_below_main && !self.setup.options.show_below_main;
        self.intern(entry, if hidden { FunctionKind::BelowMain } else { FunctionKind::Ordinary })
    }

    #[inline]
    fn rules(&self, function: FunctionId) -> &Rules {
        &self.functions[function.index()].rules
    }

    fn home(&mut self, place: Place) -> Home {
        self.objects.home(place)
    }

    fn is_entry(&mut self, place: Place) -> bool {
        self.objects.symbol(place).is_some_and(|symbol| symbol.start().0 == place.address() && !symbol.is_cold())
    }

    fn is_tail_call(&mut self, from: Place, to: Place) -> bool {
        if from.object() != to.object() || self.objects.is_stub(from) != self.objects.is_stub(to) {
            return true;
        } else if let Some((_, entry)) = self.objects.announced.function(to) {
            return self.objects.announced.function(from).is_none_or(|(_, other)| other != entry);
        }
        self.is_entry(to) && self.home(from) != self.home(to)
    }
}
