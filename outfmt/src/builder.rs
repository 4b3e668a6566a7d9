//! Builds a profile from records that may repeat, in memory that follows the number of distinct ones.

use callgraph::profile::{Call, CostLine, Costs, Function, FunctionIndex, Jump, Name, Position, Profile};
use rustc_hash::{FxHashMap, FxHashSet};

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
    profile.totals()
}

/// A profile under construction. Records at the same place are summed.
#[derive(Debug, Default)]
pub struct Builder {
    /// The profile so far, short of its latest lines. Add functions through [`Builder::function`] only.
    pub profile: Profile,
    indices: FxHashMap<[Name; 3], FunctionIndex>,
    /// A function's lines mostly come together, so they gather here and then take exactly the room that they need.
    latest: Vec<CostLine>,
    latest_function: Option<FunctionIndex>,
    /// The functions whose lines did not come together.
    scattered: FxHashSet<FunctionIndex>,
}

impl Builder {
    /// Goes on from `profile`.
    pub fn new(profile: Profile) -> Self {
        let keys = profile.functions.iter().map(|function| [function.object, function.file, function.name]);
        Self { indices: keys.zip((0..).map(FunctionIndex)).collect(), profile, ..Self::default() }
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
        if self.latest_function != Some(function) {
            self.hand_over_latest();
            self.latest_function = Some(function);
        }
        push(&mut self.latest, line);
    }

    fn hand_over_latest(&mut self) {
        let Some(function) = self.latest_function else { return };
        let lines = &mut self.profile.functions[function.0 as usize].lines;
        if lines.is_empty() {
            compact(&mut self.latest);
            lines.reserve_exact(self.latest.len());
            lines.append(&mut self.latest);
            return;
        }
        // Another part, or another call in Xdebug's files, mostly repeats the same lines in the same order.
        let mut next = 0;
        for line in self.latest.drain(..) {
            let is_next = lines.get(next).is_some_and(|known| known.position == line.position);
            match if is_next { Ok(next) } else { lines.binary_search_by_key(&line.position, Record::key) } {
                Ok(place) => {
                    lines[place].absorb(&line);
                    next = place + 1;
                }
                Err(_) => {
                    push(lines, line);
                    self.scattered.insert(function);
                }
            }
        }
    }

    /// Adds calls that `function` makes.
    pub fn add_call(&mut self, function: FunctionIndex, call: Call) {
        push(&mut self.profile.functions[function.0 as usize].calls, call);
    }

    /// Adds jumps that `function` takes.
    pub fn add_jump(&mut self, function: FunctionIndex, jump: Jump) {
        push(&mut self.profile.functions[function.0 as usize].jumps, jump);
    }

    /// The profile, in which the records that were added are distinct and in order of position.
    pub fn finish(mut self) -> Profile {
        self.hand_over_latest();
        self.scattered.iter().for_each(|function| compact(&mut self.profile.functions[function.0 as usize].lines));
        for function in &mut self.profile.functions {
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
