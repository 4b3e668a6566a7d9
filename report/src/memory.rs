//! Allocation stacks and shared cache lines, in the user's own functions and lines.

use crate::names::base_name;
use crate::paths::is_library;
use callgraph::memory::{HeapFigures, Location, SharedUse, is_helper};
use callgraph::profile::Profile;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A line of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// Its source file, or failing that its object.
    pub file: &'a str,
    pub line: u32,
}

impl<'a> Frame<'a> {
    /// Inlined library code counts for the line that calls it.
    fn new(profile: &'a Profile, Location { object, function, position }: Location) -> Self {
        let text = |name| profile.names.text(name);
        let site =
            profile.extras().inlined_at.get(&(object, position.address)).filter(|_| is_library(text(position.file)));
        let (file, line) = site.map_or((position.file, position.line), |site| (site.file, site.line));
        Self { function: text(function), file: text(if line == 0 { object } else { file }), line }
    }

    pub fn place(&self) -> String {
        if self.line == 0 { base_name(self.file).into() } else { format!("{}:{}", base_name(self.file), self.line) }
    }
}

/// The allocations whose stacks begin with the same calls.
pub struct Stack<'a> {
    pub allocator: &'a str,
    /// Newest first.
    pub frames: Vec<Frame<'a>>,
    pub figures: HeapFigures,
}

/// Whose code a call is in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    /// It allocates on behalf of its callers, or starts the program.
    Helper,
    Library,
    User,
}

/// The stacks of `profile`, with at most `depth` calls each. Each has the call that asked for its blocks, and then
/// those in the user's own code, or if there are none, those in libraries.
pub fn stacks(profile: &Profile, depth: usize) -> Vec<Stack<'_>> {
    let (heap, mut known, mut sums) = (&profile.extras().heap, FxHashMap::default(), BTreeMap::new());
    let mut describe = |location: Location| {
        *known.entry(location).or_insert_with(|| {
            let frame = Frame::new(profile, location);
            let owner = match is_library(frame.file) || is_library(profile.names.text(location.object)) {
                true if is_helper(frame.function) => Owner::Helper,
                _ if ["(below main)", "_start"].contains(&frame.function) => Owner::Helper,
                true => Owner::Library,
                false if frame.line == 0 && is_helper(frame.function) => Owner::Helper,
                false => Owner::User,
            };
            (frame, owner)
        })
    };
    for stack in &heap.stacks {
        let mut all: Vec<_> = heap.locations(stack).map(&mut describe).collect();
        all.truncate(all.iter().rposition(|(frame, _)| frame.function == "main").map_or(usize::MAX, |main| main + 1));
        let first = all.iter().position(|&(_, owner)| owner != Owner::Helper).unwrap_or(0);
        // Rust's `main` has no lines, and only calls the runtime.
        all.pop_if(|(frame, _)| frame.function == "main" && frame.line == 0 && first > 0);
        let first = if first < all.len() { first } else { 0 };
        let wanted = all.iter().map(|&(_, owner)| owner).max();
        let callers = all.iter().skip(first + 1).filter(|(_, owner)| Some(*owner) == wanted);
        let frames: Vec<_> = all.get(first).into_iter().chain(callers).take(depth).map(|&(frame, _)| frame).collect();
        *sums.entry((frames, profile.names.text(stack.allocator))).or_insert_with(HeapFigures::default) +=
            stack.figures;
    }
    sums.into_iter().map(|((frames, allocator), figures)| Stack { allocator, frames, figures }).collect()
}

/// A cache line that would move between cores.
pub struct SharedLine<'a> {
    pub process: u32,
    pub address: u64,
    /// False and true.
    pub moves: [u64; 2],
    /// By thread, and then by offset.
    pub users: Vec<LineUser<'a>>,
}

/// What one source line has done to it in one thread.
#[derive(Clone)]
pub struct LineUser<'a> {
    pub thread: u32,
    /// A bit for each byte.
    bytes: u64,
    pub writes: bool,
    pub moves: [u64; 2],
    pub data: &'a str,
    /// Of the first byte, in the variable or block.
    pub offset: Option<u64>,
    pub frame: Frame<'a>,
}

impl LineUser<'_> {
    /// Its bytes of the line, as `0-7, 16-23`.
    pub fn ranges(&self) -> String {
        let offsets: Vec<_> = (0..u64::BITS).filter(|offset| self.bytes >> offset & 1 == 1).collect();
        let range =
            |run: &[u32]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
        offsets.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(", ")
    }

    pub fn access(&self) -> &'static str {
        if self.writes { "write" } else { "read" }
    }

    /// The variable or block, with the offset in it.
    pub fn data_with_offset(&self) -> String {
        self.offset.filter(|&offset| offset > 0).map_or(self.data.into(), |offset| format!("{} + {offset}", self.data))
    }
}

/// The lines of `profile`, those that move most first.
pub fn shared_lines(profile: &Profile) -> Vec<SharedLine<'_>> {
    let mut lines = BTreeMap::<_, BTreeMap<_, LineUser>>::new();
    for &SharedUse { process, line, thread, data, offset, location, bytes, writes, false_shares, true_shares } in
        &profile.extras().shared
    {
        let (data, frame) = (profile.names.text(data), Frame::new(profile, location));
        let new = LineUser { thread, bytes, writes, moves: [0; 2], data, offset, frame };
        let user = lines.entry((process, line)).or_default().entry((thread, data, frame)).or_insert(new);
        (user.bytes, user.writes, user.offset) = (user.bytes | bytes, user.writes | writes, user.offset.min(offset));
        user.moves = add(user.moves, [false_shares, true_shares]);
    }
    let line = |((process, address), users): (_, BTreeMap<_, _>)| {
        let mut users: Vec<LineUser> = users.into_values().collect();
        users.sort_by_key(|user| (user.thread, user.bytes.trailing_zeros()));
        SharedLine { process, address, moves: users.iter().map(|user| user.moves).fold([0; 2], add), users }
    };
    let mut lines: Vec<_> = lines.into_iter().map(line).collect();
    lines.sort_by_key(|line| Reverse(line.moves[0].saturating_add(line.moves[1])));
    lines
}

fn add([a, b]: [u64; 2], [c, d]: [u64; 2]) -> [u64; 2] {
    [a.saturating_add(c), b.saturating_add(d)]
}
