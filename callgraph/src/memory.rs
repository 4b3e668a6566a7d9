//! What a part records of the heap, and of the cache lines that threads share.

use crate::profile::{Name, Position};
use std::ops::AddAssign;

/// The events of `--heap`.
pub const HEAP_EVENTS: [&str; 4] = ["Allocs", "AllocBytes", "PeakBytes", "EndBytes"];

/// A block is short-lived if it is freed within so many instructions.
pub const SHORT_LIFE: u64 = 500;

/// Functions whose names begin like this allocate on behalf of their callers.
const HELPERS: &str = "std:: __gnu_cxx:: alloc:: core:: hashbrown:: __rust __rdl_ xmalloc xcalloc xrealloc xstrdup \
                       strdup strndup g_malloc";

/// Whether a function allocates on behalf of its callers, which are the ones to name.
pub fn is_helper(name: &str) -> bool {
    let plain = crate::plain_name(name);
    HELPERS.split(' ').any(|prefix| plain.trim_start_matches('<').starts_with(prefix))
}

/// An instruction, with the function that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub object: Name,
    pub function: Name,
    pub position: Position,
}

impl Location {
    fn translated(self, translate: impl Fn(Name) -> Name) -> Self {
        let position = Position { file: translate(self.position.file), ..self.position };
        Self { object: translate(self.object), function: translate(self.function), position }
    }
}

/// Some blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub bytes: u64,
    pub blocks: u64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        (self.bytes, self.blocks) = (self.bytes.saturating_add(other.bytes), self.blocks.saturating_add(other.blocks));
    }
}

/// What became of the blocks of one allocation stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapFigures {
    pub total: Amount,
    /// Live when the most bytes of the process were.
    pub at_peak: Amount,
    /// Live at the end of the part.
    pub at_end: Amount,
    /// Live when the most bytes of this stack were.
    pub most: Amount,
    pub short_lived: Amount,
    /// The blocks that its calls of `realloc` made larger, at their old sizes.
    pub grown: Amount,
}

impl HeapFigures {
    pub fn amounts(mut self) -> [Amount; 6] {
        self.amounts_mut().map(|amount| *amount)
    }

    pub fn amounts_mut(&mut self) -> [&mut Amount; 6] {
        [&mut self.total, &mut self.at_peak, &mut self.at_end, &mut self.most, &mut self.short_lived, &mut self.grown]
    }

    /// The count of each of [`HEAP_EVENTS`].
    pub fn events(&self) -> [u64; 4] {
        [self.total.blocks, self.total.bytes, self.at_peak.bytes, self.at_end.bytes]
    }
}

impl AddAssign for HeapFigures {
    fn add_assign(&mut self, other: Self) {
        self.amounts_mut().into_iter().zip(other.amounts()).for_each(|(sum, amount)| *sum += amount);
    }
}

/// How the blocks of one allocation stack were used. Only DHAT's files hold this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockUse {
    /// The sum of their lifetimes, in instructions.
    pub lifetimes: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The accesses to each offset, if all blocks are small and of one size.
    pub by_offset: Vec<u64>,
}

/// A place in [`Heap::callers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerIndex(pub u32);

/// A call on the way to an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The call that led to it.
    pub parent: Option<CallerIndex>,
    pub location: Location,
}

/// The allocations that one chain of calls has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocationStack {
    /// The call of the allocator.
    pub caller: CallerIndex,
    pub allocator: Name,
    pub figures: HeapFigures,
    pub usage: BlockUse,
}

/// The heap at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Instructions that the process had executed, unless Massif was asked for another unit.
    pub time: u64,
    pub bytes: u64,
    /// The most bytes that were live since the snapshot before.
    pub highest: u64,
    /// For Massif: what it takes an allocator to need beside those bytes.
    pub overhead: u64,
    /// For some of Massif's: the bytes of each place in [`Heap::stacks`] that had any.
    pub by_stack: Option<Vec<(u32, u64)>>,
}

/// The blocks that were allocated in one part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heap {
    /// A parent precedes its children.
    pub callers: Vec<Caller>,
    pub stacks: Vec<AllocationStack>,
    /// In order of time. The last is of the end. A sum of parts has none.
    pub snapshots: Vec<Snapshot>,
    /// When the most bytes were live.
    pub peak_time: u64,
}

impl Heap {
    /// The calls of a stack, newest first.
    pub fn locations(&self, stack: &AllocationStack) -> impl Iterator<Item = Location> {
        let caller = |index: CallerIndex| self.callers[index.0 as usize];
        std::iter::successors(Some(caller(stack.caller)), move |it| it.parent.map(caller)).map(|it| it.location)
    }

    /// The sum over all stacks.
    pub fn figures(&self) -> HeapFigures {
        let mut sum = HeapFigures::default();
        self.stacks.iter().for_each(|stack| sum += stack.figures);
        sum
    }

    pub(crate) fn add(&mut self, other: &Self, translate: impl Fn(Name) -> Name) {
        let first = self.callers.len() as u32;
        let moved = |index: CallerIndex| CallerIndex(first + index.0);
        let caller =
            |it: &Caller| Caller { parent: it.parent.map(moved), location: it.location.translated(&translate) };
        self.callers.extend(other.callers.iter().map(caller));
        self.stacks.extend(other.stacks.iter().map(|stack| AllocationStack {
            caller: moved(stack.caller),
            allocator: translate(stack.allocator),
            ..stack.clone()
        }));
        self.snapshots.clear();
    }
}

/// What one instruction of one thread did to a line that it shared with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedUse {
    pub process: u32,
    /// The address of the line.
    pub line: u64,
    pub thread: u32,
    /// The variable, or where the block was allocated.
    pub data: Name,
    /// Where in the variable or block its first byte is, if that is known.
    pub offset: Option<u64>,
    pub location: Location,
    /// A bit for each byte of the line that it touched.
    pub bytes: u64,
    pub writes: bool,
    pub false_shares: u64,
    pub true_shares: u64,
}

impl SharedUse {
    pub(crate) fn translated(self, translate: impl Fn(Name) -> Name) -> Self {
        Self { data: translate(self.data), location: self.location.translated(translate), ..self }
    }
}
