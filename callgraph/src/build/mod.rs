//! Turns costs by payer and place into a [`Profile`] of names and positions.

mod batch;
mod inlining;

use crate::meter::{Interval, NO_NODE};
use crate::profile::{
    Call, CostLine, Costs, Function, FunctionIndex, Jump, Name, Names, Position, Profile, Sample, StackIndex, StackNode,
};
use crate::rows::{add_costs, single, trimmed};
use crate::{FunctionId, Graph, Payer, Place};
use batch::{Batch, Sums};
use inlining::Instances;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Gives names to code.
pub trait Symbols {
    /// The name of a function.
    fn name(&mut self, function: FunctionId) -> &str;

    /// How many callers follow that name; at most [`crate::Settings::callers`].
    fn callers_shown(&self, function: FunctionId) -> u16;

    /// The object of a function, and the source file of its entry.
    fn origin(&mut self, function: FunctionId, names: &mut Names) -> (Name, Name);

    /// The function that contains an instruction, for [`Payer::NOBODY`].
    fn container(&mut self, place: Place) -> FunctionId;

    /// The position of an instruction, as precise as the profile wants it.
    fn position(&mut self, place: Place, names: &mut Names) -> Position;

    /// Appends the positions of some instructions, which are in order.
    #[doc(hidden)]
    fn positions(&mut self, places: &[Place], names: &mut Names, positions: &mut Vec<Position>) {
        positions.extend(places.iter().map(|&place| self.position(place, names)));
    }

    /// The inlined calls that an instruction is inside, outermost first, if the profile is to show them.
    fn inlined(&mut self, place: Place, names: &mut Names) -> Vec<Inlined>;

    /// Whether [`Self::inlined`] can give any.
    fn shows_inlining(&self) -> bool {
        true
    }
}

/// A call that the compiler replaced by the callee's body.
#[derive(Clone, Debug)]
pub struct Inlined {
    /// The callee's name.
    pub function: Arc<str>,
    /// The callee's source file.
    pub file: Name,
    /// The source file of the call.
    pub call_file: Name,
    /// The line of the call.
    pub call_line: u32,
}

/// What a [`Graph`] has gathered in one partition since the last harvest.
#[derive(Debug, Default)]
pub struct Harvest {
    pub(crate) calls: Vec<HarvestedCall>,
    pub(crate) stacks: Vec<(u32, Costs)>,
    pub(crate) intervals: Vec<Interval>,
}

#[derive(Debug)]
pub(crate) struct HarvestedCall {
    pub caller: Payer,
    pub site: Place,
    pub callee: Payer,
    pub target: Place,
    pub count: u64,
    pub costs: Costs,
}

/// Builds the body of one profile.
pub struct Builder<'a, S> {
    graph: &'a Graph,
    symbols: &'a mut S,
    profile: Profile,
    by_identity: FxHashMap<[Name; 3], FunctionIndex>,
    by_payer: FxHashMap<Payer, FunctionIndex>,
    by_container: FxHashMap<FunctionId, FunctionIndex>,
    /// Self costs of one payer that have not been placed yet.
    batch: Batch,
    batch_payer: Payer,
    /// Room for a function's name, and for the positions of a batch.
    name: String,
    positions: Vec<Position>,
    /// The functions whose lines may be out of order, or have the same position.
    unmerged: FxHashSet<FunctionIndex>,
    instances: Instances,
}

impl<'a, S: Symbols> Builder<'a, S> {
    /// Starts to fill `profile`, which has no functions yet. Samples need its timeline to be there.
    pub fn new(graph: &'a Graph, symbols: &'a mut S, profile: Profile) -> Self {
        let (by_identity, by_payer, by_container, name, positions, unmerged, instances) = Default::default();
        let (batch, batch_payer) = (Batch::new(graph.events()), Payer::NOBODY);
        Self {
            graph,
            symbols,
            profile,
            by_identity,
            by_payer,
            by_container,
            batch,
            batch_payer,
            name,
            positions,
            unmerged,
            instances,
        }
    }

    /// A row of zeros, to be filled with self cost. Time and memory are saved if those of a payer come together.
    pub fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        if self.batch.has(self.graph.contexts().as_shown(payer, place).1) {
            self.place_batch();
        }
        self.sums_at(payer, place)
    }

    /// The same for a caller that adds to what is in the row.
    #[doc(hidden)]
    pub fn sums_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        let (payer, place) = self.graph.contexts().as_shown(payer, place);
        self.batch_of(payer).sums(place)
    }

    /// Has `add` add each of up to 4,096 items to the row of its place.
    #[doc(hidden)]
    #[inline(always)]
    pub fn add_all<T>(
        &mut self,
        payer: Payer,
        items: impl ExactSizeIterator<Item = (Place, T)>,
        add: impl Fn(&mut [u64], T),
    ) {
        let (shown, site) = (self.graph.contexts().shown(payer), self.graph.contexts().get(payer).site);
        self.batch_of(shown).add_all(items.map(|(place, item)| (site.unwrap_or(place), item)), add);
    }

    /// Makes room for about so many functions.
    #[doc(hidden)]
    pub fn reserve(&mut self, functions: usize) {
        self.profile.functions.reserve(functions);
        self.profile.names.reserve(2 * functions);
        self.by_identity.reserve(functions);
        self.by_payer.reserve(functions);
    }

    #[inline(always)]
    fn batch_of(&mut self, payer: Payer) -> &mut Batch {
        if self.batch.is_full() || payer != self.batch_payer {
            self.place_batch();
            self.batch_payer = payer;
        }
        &mut self.batch
    }

    /// Adds executions of a jump. Those of a conditional one, taken or not, are added with `executed`.
    pub fn add_jump(&mut self, payer: Payer, site: Place, target: Place, taken: u64, executed: Option<u64>) {
        if self.graph.contexts().get(payer).site.is_none() {
            let (owner, function) = (self.owner(payer, site, &[], 0), self.owner(payer, target, &[], 0));
            let (site, target) = (self.position(site), self.position(target));
            self.function(owner).jumps.push(Jump { site, function, target, taken, executed });
        }
    }

    /// Adds the calls, stacks and intervals, and returns the profile.
    pub fn finish(mut self, harvest: Harvest) -> Profile {
        self.place_batch();
        for call in harvest.calls {
            let (caller, site) = self.graph.contexts().as_shown(call.caller, call.site);
            let (owner, callee) = (self.owner(caller, site, &call.costs, 0), self.payer_index(call.callee));
            let (site, target) = (self.position(site), self.position(call.target));
            self.function(owner).calls.push(Call { site, callee, target, count: call.count, costs: call.costs });
        }
        self.add_inlined_calls();
        self.add_stacks(harvest.stacks);
        for Interval { end, dominant, costs } in harvest.intervals {
            let sample = Sample { end, function: self.payer_index(dominant), costs: trimmed(&costs) };
            self.profile.timeline.iter_mut().for_each(|timeline| timeline.samples.push(sample.clone()));
        }
        self.unmerged.iter().for_each(|index| merge_lines(&mut self.profile.functions[index.0 as usize].lines));
        self.profile.functions.iter_mut().for_each(merge_transfers);
        self.profile
    }

    #[inline(never)]
    fn place_batch(&mut self) {
        let (payer, mut batch) = (self.batch_payer, std::mem::take(&mut self.batch));
        if payer == Payer::NOBODY || self.symbols.shows_inlining() {
            batch.drain(|sums| self.place_each(payer, sums));
        } else {
            batch.drain(|sums| self.place_together(payer, sums));
        }
        self.batch = batch;
    }

    /// Finds the function of each place.
    fn place_each(&mut self, payer: Payer, sums: Sums<'_>) {
        let mut latest = None;
        for (&place, costs) in sums.places.iter().zip(sums.costs()) {
            let (owner, position) = (self.owner(payer, place, costs, costs[0]), self.position(place));
            add_line(&mut self.function(owner).lines, position, costs);
            if latest.replace(owner) != Some(owner) {
                self.unmerged.insert(owner);
            }
        }
    }

    /// Gives all places to the payer's own function.
    fn place_together(&mut self, payer: Payer, sums: Sums<'_>) {
        if sums.places.is_empty() {
            return;
        }
        self.positions.clear();
        self.symbols.positions(sums.places, &mut self.profile.names, &mut self.positions);
        let owner = self.payer_index(payer);
        let (lines, new) =
            (&mut self.profile.functions[owner.0 as usize].lines, self.positions.iter().zip(sums.costs()));
        if !lines.is_empty() || !self.positions.is_sorted_by(|a, b| a.address < b.address) {
            new.for_each(|(&position, costs)| add_line(lines, position, costs));
            self.unmerged.insert(owner);
        } else if self.graph.events() == 1 {
            *lines = new.map(|(&position, costs)| CostLine { position, costs: single(costs[0]) }).collect();
        } else {
            *lines = new.map(|(&position, costs)| CostLine { position, costs: trimmed(costs) }).collect();
        }
    }

    fn add_stacks(&mut self, mut stacks: Vec<(u32, Costs)>) {
        let nodes = self.graph.stack_nodes();
        let mut indices: FxHashMap<u32, StackIndex> = FxHashMap::default();
        let mut by_content: FxHashMap<(Option<StackIndex>, FunctionIndex), StackIndex> = FxHashMap::default();
        stacks.sort_unstable_by_key(|&(node, _)| node);
        for (node, costs) in stacks {
            let ancestry = std::iter::successors(Some(node), |&node| Some(nodes.get(node as usize)?.parent));
            let missing = ancestry.take_while(|node| *node != NO_NODE && !indices.contains_key(node));
            for node in missing.collect::<Vec<_>>().into_iter().rev() {
                let parent = indices.get(&nodes[node as usize].parent).copied();
                let function = self.payer_index(nodes[node as usize].payer);
                let index = *by_content.entry((parent, function)).or_insert_with(|| {
                    self.profile.stacks.push(StackNode { parent, function, costs: Costs::new() });
                    StackIndex(self.profile.stacks.len() as u32 - 1)
                });
                indices.insert(node, index);
            }
            add_costs(&mut self.profile.stacks[indices[&node].0 as usize].costs, &costs);
        }
    }

    fn position(&mut self, place: Place) -> Position {
        self.symbols.position(place, &mut self.profile.names)
    }

    fn function(&mut self, index: FunctionIndex) -> &mut Function {
        &mut self.profile.functions[index.0 as usize]
    }

    /// The function that pays for an instruction, before inlining is looked at.
    fn outer_index(&mut self, payer: Payer, place: Place) -> FunctionIndex {
        if payer != Payer::NOBODY {
            return self.payer_index(payer);
        }
        let function = self.symbols.container(place);
        self.by_container.get(&function).copied().unwrap_or_else(|| {
            let name = self.profile.names.intern(self.symbols.name(function));
            let index = self.index_of(function, name);
            *self.by_container.entry(function).or_insert(index)
        })
    }

    fn payer_index(&mut self, payer: Payer) -> FunctionIndex {
        self.by_payer.get(&payer).copied().unwrap_or_else(|| {
            self.graph.write_name(self.symbols, payer, &mut self.name);
            let name = self.profile.names.intern(&self.name);
            let index = self.index_of(self.graph.function_of(payer), name);
            *self.by_payer.entry(payer).or_insert(index)
        })
    }

    fn index_of(&mut self, function: FunctionId, name: Name) -> FunctionIndex {
        let (object, file) = self.symbols.origin(function, &mut self.profile.names);
        self.identified([object, file, name])
    }

    fn identified(&mut self, identity: [Name; 3]) -> FunctionIndex {
        let [object, file, name] = identity;
        let functions = &mut self.profile.functions;
        *self.by_identity.entry(identity).or_insert_with(|| {
            functions.push(Function { object, file, name, lines: Vec::new(), calls: Vec::new(), jumps: Vec::new() });
            FunctionIndex(functions.len() as u32 - 1)
        })
    }
}

#[inline(always)]
fn add_line(lines: &mut Vec<CostLine>, position: Position, costs: &[u64]) {
    match lines.last_mut() {
        Some(last) if last.position == position => add_costs(&mut last.costs, &trimmed(costs)),
        _ => lines.push(CostLine { position, costs: trimmed(costs) }),
    }
}

/// Leaves one line for each position.
fn merge_lines(lines: &mut Vec<CostLine>) {
    merge(lines, |line| line.position, |kept, next| add_costs(&mut kept.costs, &next.costs));
    lines.shrink_to_fit();
}

/// Leaves one of each call and jump, and no jump that was never taken.
fn merge_transfers(Function { calls, jumps, .. }: &mut Function) {
    let add_call = |kept: &mut Call, next: &Call| {
        kept.count += next.count;
        add_costs(&mut kept.costs, &next.costs);
    };
    merge(calls, |call| (call.site, call.callee, call.target), add_call);
    let add_jump = |kept: &mut Jump, next: &Jump| {
        kept.taken += next.taken;
        kept.executed = kept.executed.zip(next.executed).map(|(kept, next)| kept + next);
    };
    merge(jumps, |jump| (jump.site, jump.function, jump.target, jump.executed.is_some()), add_jump);
    jumps.retain(|jump| jump.taken > 0);
}

fn merge<T, Key: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> Key, add: impl Fn(&mut T, &T)) {
    if items.is_sorted_by(|a, b| key(a) < key(b)) {
        return;
    }
    items.sort_by_key(&key);
    items.dedup_by(|next, kept| (key(next) == key(kept)).then(|| add(kept, next)).is_some());
}
