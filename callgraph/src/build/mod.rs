//! Turns costs by payer and place into a [`Profile`] of names and positions.

mod inlining;

use crate::meter::{Interval, NO_NODE};
use crate::profile::{
    Call, CostLine, Costs, Function, FunctionIndex, Jump, Name, Names, Position, Profile, Sample, StackIndex, StackNode,
};
use crate::rows::{add_costs, trimmed};
use crate::{FunctionId, Graph, Payer, Place, Rows};
use inlining::Instances;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A payer's self costs are sorted and merged in batches of at most this many, before their lines are looked up.
const BATCH: usize = 4096;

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
    /// Self costs that have not been placed yet, each with its row in `batch_costs`.
    batch: Vec<(Place, u32)>,
    batch_payer: Payer,
    batch_costs: Rows,
    instances: Instances,
}

impl<'a, S: Symbols> Builder<'a, S> {
    /// Starts to fill `profile`, which has no functions yet. Samples need its timeline to be there.
    pub fn new(graph: &'a Graph, symbols: &'a mut S, profile: Profile) -> Self {
        let (by_identity, by_payer, by_container, batch, instances) = Default::default();
        let batch_costs = Rows::new(graph.events());
        let batch_payer = Payer::NOBODY;
        Self {
            graph,
            symbols,
            profile,
            by_identity,
            by_payer,
            by_container,
            batch,
            batch_payer,
            batch_costs,
            instances,
        }
    }

    /// A row of zeros, to be filled with self cost. Time and memory are saved if those of a payer come together.
    #[inline]
    pub fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        let (payer, place) = self.graph.contexts().as_shown(payer, place);
        if self.batch.len() == BATCH || payer != self.batch_payer {
            self.place_batch();
            self.batch_payer = payer;
        }
        self.batch.push((place, self.batch.len() as u32));
        self.batch_costs.push()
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
        self.profile.functions.iter_mut().for_each(merge_duplicates);
        self.profile
    }

    fn place_batch(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.sort_by_key(|&(place, _)| place);
        let (mut payer_function, shows_inlining) = (None, self.symbols.shows_inlining());
        for (index, same) in batch.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let (place, mut costs) = (same[0].0, trimmed(self.batch_costs.row(same[0].1 as usize)));
            same[1..].iter().for_each(|&(_, row)| add_costs(&mut costs, &trimmed(self.batch_costs.row(row as usize))));
            if costs.is_empty() {
                continue;
            }
            let outer = payer_function.unwrap_or_else(|| self.outer_index(self.batch_payer, place));
            if self.batch_payer != Payer::NOBODY && payer_function.replace(outer).is_none() {
                self.function(outer).lines.reserve(batch.len() - index);
            }
            let owner =
                if shows_inlining { self.innermost(outer, self.batch_payer, place, &costs, costs[0]) } else { outer };
            self.add_line(owner, place, costs);
        }
        batch.clear();
        self.batch = batch;
        self.batch_costs.clear();
    }

    #[inline]
    fn add_line(&mut self, owner: FunctionIndex, place: Place, costs: Costs) {
        let position = self.position(place);
        let lines = &mut self.function(owner).lines;
        match lines.last_mut() {
            Some(last) if last.position == position => add_costs(&mut last.costs, &costs),
            _ => lines.push(CostLine { position, costs }),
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
            let name = self.profile.names.intern(&self.graph.name_of(self.symbols, payer));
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

/// Leaves one entry for each position, and no jump that was never taken.
fn merge_duplicates(function: &mut Function) {
    let Function { lines, calls, jumps, .. } = function;
    merge(lines, |line| line.position, |kept, next| add_costs(&mut kept.costs, &next.costs));
    lines.shrink_to_fit();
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
