//! One part of a profile: what a callgrind file holds between two headers.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// A count for each of [`Profile::events`], in order. Missing trailing counts are zero.
pub type Costs = SmallVec<[u64; 2]>;

/// The costs of one process, or one of its threads, between two dumps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Where the costs came from.
    pub header: Header,
    /// What is counted.
    pub events: Vec<Event>,
    /// Whether [`Position::address`] means anything.
    pub has_addresses: bool,
    /// Whether [`Position::line`] means anything.
    pub has_lines: bool,
    /// The text of every [`Name`] in this part.
    pub names: Names,
    /// Every function that has cost or is called, indexed by [`FunctionIndex`].
    pub functions: Vec<Function>,
}

/// The run that a part belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The program that wrote the profile.
    pub creator: Option<String>,
    /// The profiled process.
    pub pid: Option<u32>,
    /// Its command line.
    pub command: Option<String>,
    /// The number of this part, from 1.
    pub part: Option<u32>,
    /// The thread's number, from 1, if threads are kept apart.
    pub thread: Option<u32>,
    /// The `desc:` lines, as key and value.
    pub descriptions: Vec<(String, String)>,
}

/// Something that is counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The short name, such as `Ir`.
    pub name: String,
    /// The name that a viewer shows, if the profile gives one.
    pub long_name: Option<String>,
}

/// A handle to text in [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    /// A small number that is unique within one [`Names`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The names of objects, files and functions, each stored once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    texts: Vec<Arc<str>>,
    handles: FxHashMap<Arc<str>, Name>,
}

impl Names {
    /// The handle for `text`, which is added if new.
    pub fn intern(&mut self, text: &str) -> Name {
        if let Some(&name) = self.handles.get(text) {
            return name;
        }
        let name = Name(self.texts.len() as u32);
        let text: Arc<str> = text.into();
        self.texts.push(text.clone());
        self.handles.insert(text, name);
        name
    }

    /// The text behind a handle from this table.
    pub fn text(&self, name: Name) -> &str {
        &self.texts[name.index()]
    }
}

/// A place in [`Profile::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionIndex(pub u32);

/// A function in one context: `f'2` and `f'caller` are functions of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The executable or library, or `???`.
    pub object: Name,
    /// The source file of its entry, or `???`.
    pub file: Name,
    /// Its name, with any context suffix.
    pub name: Name,
    /// Its self cost.
    pub lines: Vec<CostLine>,
    /// The calls that it makes.
    pub calls: Vec<Call>,
    /// The jumps that it takes.
    pub jumps: Vec<Jump>,
}

/// A place in the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The instruction's link-time address (its run-time address in generated code), or 0.
    pub address: u64,
    /// The source file, which inlining can make differ from the function's.
    pub file: Name,
    /// The source line, or 0.
    pub line: u32,
}

/// Self cost at one place.
#[derive(Clone, Debug, PartialEq)]
pub struct CostLine {
    /// Where.
    pub position: Position,
    /// How much.
    pub costs: Costs,
}

/// All calls from one place to one function.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The calling instruction.
    pub site: Position,
    /// The function called.
    pub callee: FunctionIndex,
    /// Where it was entered.
    pub target: Position,
    /// How many calls began in this part; 0 if only an earlier call went on.
    pub count: u64,
    /// Their inclusive cost.
    pub costs: Costs,
}

/// All jumps from one place to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Jump {
    /// The jumping instruction.
    pub site: Position,
    /// The function that pays for the target.
    pub function: FunctionIndex,
    /// Where it leads.
    pub target: Position,
    /// How often it was taken.
    pub taken: u64,
    /// How often it was executed, if it is conditional.
    pub executed: Option<u64>,
}
