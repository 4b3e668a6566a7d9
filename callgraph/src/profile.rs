//! One part of a profile: what a callgrind file holds between two headers.

use crate::extras::Extras;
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
    /// Events that are not counted but computed from others.
    pub formulas: Vec<Formula>,
    /// Whether [`Position::address`] means anything.
    pub has_addresses: bool,
    /// Whether [`Position::line`] means anything.
    pub has_lines: bool,
    /// The text of every [`Name`] in this part.
    pub names: Names,
    /// Every function that has cost or is called, indexed by [`FunctionIndex`].
    pub functions: Vec<Function>,
    /// Which build of each object ran, where that is known.
    pub builds: Vec<Build>,
    /// Whole call stacks, as a forest in which a parent precedes its children. Empty unless they were recorded.
    pub stacks: Vec<StackNode>,
    /// Cost over time, if it was sampled.
    pub timeline: Option<Timeline>,
    /// Data misses by what they touched. Empty unless they were recorded.
    pub data: Vec<DataCost>,
}

impl Profile {
    /// The sum of all self costs, for each event.
    #[doc(hidden)]
    pub fn totals(&self) -> Costs {
        let (mut sums, mut first) = (Costs::from_elem(0, self.events.len()), 0u64);
        let Some((sum, others)) = sums.split_first_mut() else { return sums };
        // Most lines have only the first, whose sum can stay in a register.
        for function in &self.functions {
            for (cost, more) in function.lines.iter().filter_map(|line| line.costs.split_first()) {
                first = first.saturating_add(*cost);
                others.iter_mut().zip(more).for_each(|(sum, cost)| *sum = sum.saturating_add(*cost));
            }
        }
        *sum = first;
        sums
    }

    /// Its further records.
    pub fn extras(&self) -> &Extras {
        &self.names.extras
    }

    /// The same, to be changed.
    pub fn extras_mut(&mut self) -> &mut Extras {
        &mut self.names.extras
    }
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

impl Header {
    /// The value of the first `desc:` line with this key.
    pub fn description(&self, key: &str) -> Option<&str> {
        self.descriptions.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }
}

/// Something that is counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The short name, such as `Ir`.
    pub name: String,
    /// The name that a viewer shows, if the profile gives one.
    pub long_name: Option<String>,
}

/// An event that is a weighted sum of others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formula {
    /// The event that it defines.
    pub event: Event,
    /// Each factor, with the name of a counted event or of another formula.
    pub terms: Vec<(i64, String)>,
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
    /// They refer to these names, and a new field of [`Profile`] would break the programs that construct one.
    extras: Extras,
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

    pub(crate) fn reserve(&mut self, names: usize) {
        self.texts.reserve(names);
        self.handles.reserve(names);
    }

    /// The text behind a handle from this table.
    pub fn text(&self, name: Name) -> &str {
        &self.texts[name.index()]
    }

    /// Every name with its text, in the order of [`Name::index`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Name, &str)> {
        self.texts.iter().enumerate().map(|(index, text)| (Name(index as u32), &**text))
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

/// What tells whether an object's file is still the one that ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// The executable or library.
    pub object: Name,
    /// Its GNU build id in lower-case hex, if it has one.
    pub id: Option<String>,
    /// The file's length in bytes.
    pub size: u64,
    /// When the file was last modified, in seconds since 1970.
    pub modified: i64,
}

/// A place in [`Profile::stacks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackIndex(pub u32);

/// One call stack: a function, on top of a shorter stack.
#[derive(Clone, Debug, PartialEq)]
pub struct StackNode {
    /// The stack of its caller, unless it is a root.
    pub parent: Option<StackIndex>,
    /// The function on top.
    pub function: FunctionIndex,
    /// The self cost of that function while the stack was exactly this.
    pub costs: Costs,
}

/// The events of a part, interval by interval. The samples add up to the part's totals.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// Instructions in an interval. The first and last of a part may be shorter.
    pub interval: u64,
    /// The intervals in which anything was collected, in order.
    pub samples: Vec<Sample>,
}

/// One interval of a [`Timeline`].
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Instructions that the process had executed at its end.
    pub end: u64,
    /// The function that executed the most instructions in it.
    pub function: FunctionIndex,
    /// What was counted in it.
    pub costs: Costs,
}

/// The misses on one piece of data.
#[derive(Clone, Debug, PartialEq)]
pub struct DataCost {
    /// What sort of data it is.
    pub kind: DataKind,
    /// The symbol, thread, file or allocation site, for people to read.
    pub name: String,
    /// Its size; for an allocation site, that of all its blocks together. 0 if unknown.
    pub bytes: u64,
    /// How many blocks an allocation site has made; otherwise 1.
    pub blocks: u64,
    /// Its data misses. Other events are zero.
    pub costs: Costs,
}

/// What sort of data was touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DataKind {
    /// A variable or constant with a symbol.
    Global,
    /// A thread's stack.
    Stack,
    /// The blocks that one place allocated.
    Heap,
    /// A mapped file, outside any symbol.
    File,
    /// Anything else, such as the allocator's own records.
    Other,
}
