//! Builds a profile from records that may repeat, in memory that follows the number of distinct ones.

use callgraph::profile::{Call, CostLine, Costs, Function, FunctionIndex, Jump, Name, Position, Profile};
use rustc_hash::FxHashMap;

/// Adds `costs` to `sum`, which grows as needed. A count stops at the largest number.
#[inline]
pub fn add_costs(sum: &mut Costs, costs: &[u64]) {
    if sum.len() < costs.len() {
        sum.resize(costs.len(), 0);
    }
    for (sum, cost) in sum.iter_mut().zip(costs) {
        *sum = sum.saturating_add(*cost);
    }
}

/// The sum of all self costs, with a count for every event.
pub fn totals(profile: &Profile) -> Costs {
    let mut sum = Costs::from_elem(0, profile.events.len());
    for line in profile.functions.iter().flat_map(|function| &function.lines) {
        add_costs(&mut sum, &line.costs);
    }
    sum
}

/// A profile under construction. Records at the same place are summed.
#[derive(Debug, Default)]
pub struct Builder {
    /// The profile so far. Add functions through [`Builder::function`] only.
    pub profile: Profile,
    indices: FxHashMap<[Name; 3], FunctionIndex>,
}

impl Builder {
    /// Goes on from `profile`.
    pub fn new(profile: Profile) -> Self {
        let keys = profile.functions.iter().map(|function| [function.object, function.file, function.name]);
        Self { indices: keys.zip((0..).map(FunctionIndex)).collect(), profile }
    }

    /// The function with this identity, which is added if new.
    pub fn function(&mut self, object: Name, file: Name, name: Name) -> FunctionIndex {
        let functions = &mut self.profile.functions;
        *self.indices.entry([object, file, name]).or_insert_with(|| {
            functions.push(Function { object, file, name, lines: Vec::new(), calls: Vec::new(), jumps: Vec::new() });
            FunctionIndex(functions.len() as u32 - 1)
        })
    }

    /// Adds self cost to `function`.
    #[inline]
    pub fn add_line(&mut self, function: FunctionIndex, line: CostLine) {
        push(&mut self.profile.functions[function.0 as usize].lines, line);
    }

    /// Adds calls that `function` makes.
    pub fn add_call(&mut self, function: FunctionIndex, call: Call) {
        push(&mut self.profile.functions[function.0 as usize].calls, call);
    }

    /// Adds jumps that `function` takes.
    pub fn add_jump(&mut self, function: FunctionIndex, jump: Jump) {
        push(&mut self.profile.functions[function.0 as usize].jumps, jump);
    }

    /// The profile, with each function's records distinct and in order of position.
    pub fn finish(mut self) -> Profile {
        for function in &mut self.profile.functions {
            compact(&mut function.lines);
            compact(&mut function.calls);
            compact(&mut function.jumps);
        }
        self.profile
    }
}

/// Something that is summed with others of the same key.
trait Record {
    type Key: Ord;
    fn key(&self) -> Self::Key;
    fn absorb(&mut self, other: &Self);
}

impl Record for CostLine {
    type Key = Position;

    fn key(&self) -> Position {
        self.position
    }

    fn absorb(&mut self, other: &Self) {
        add_costs(&mut self.costs, &other.costs);
    }
}

impl Record for Call {
    type Key = (Position, FunctionIndex, Position);

    fn key(&self) -> Self::Key {
        (self.site, self.callee, self.target)
    }

    fn absorb(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        add_costs(&mut self.costs, &other.costs);
    }
}

impl Record for Jump {
    type Key = (Position, FunctionIndex, Position, bool);

    fn key(&self) -> Self::Key {
        (self.site, self.function, self.target, self.executed.is_some())
    }

    fn absorb(&mut self, other: &Self) {
        self.taken = self.taken.saturating_add(other.taken);
        self.executed = self.executed.zip(other.executed).map(|(ours, theirs)| ours.saturating_add(theirs));
    }
}

/// Sums repeats only when the list is full, which is much cheaper than a hash lookup for every record.
#[inline]
fn push<R: Record>(records: &mut Vec<R>, record: R) {
    if records.len() == records.capacity() {
        make_room(records);
    }
    records.push(record);
}

/// Leaves the list at most half full, so that the sorting costs a logarithm per record.
#[cold]
fn make_room<R: Record>(records: &mut Vec<R>) {
    compact(records);
    records.reserve_exact(records.len().max(1));
}

fn compact<R: Record>(records: &mut Vec<R>) {
    if records.is_sorted_by(|a, b| a.key() < b.key()) {
        return;
    }
    records.sort_by_key(R::key);
    records.dedup_by(|next, kept| {
        let is_repeat = next.key() == kept.key();
        if is_repeat {
            kept.absorb(next);
        }
        is_repeat
    });
}
