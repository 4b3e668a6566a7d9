//! Sums parts, threads and processes into one profile.

use crate::builder::{Builder, add_costs};
use callgraph::profile::{
    Build, Call, CostLine, Costs, DataCost, DataKind, Event, FunctionIndex, Jump, Name, Position, Profile, Sample,
    StackIndex, StackNode, Timeline,
};
use rustc_hash::FxHashMap;

/// Two parts count different things, so their sum would mean nothing.
#[derive(Debug, thiserror::Error)]
#[error("it counts `{found}`, but the parts before it count `{expected}`")]
pub struct UnlikeEvents {
    expected: String,
    found: String,
}

/// The sum of the parts added so far. It keeps the header of the first, less what later ones contradict.
#[derive(Debug, Default)]
pub struct Merger {
    /// A lone part is handed back untouched.
    first: Option<Profile>,
    sum: Option<Sum>,
}

impl Merger {
    /// Adds `part`, which must count the same events as the others, in any order.
    pub fn add(&mut self, part: Profile) -> Result<(), UnlikeEvents> {
        if let Some(first) = self.first.take() {
            self.sum = Some(Sum::new(first));
        }
        match &mut self.sum {
            Some(sum) => sum.add(part)?,
            None => self.first = Some(part),
        }
        Ok(())
    }

    /// The sum, unless nothing was added.
    pub fn finish(self) -> Option<Profile> {
        self.first.or(self.sum.map(Sum::finish))
    }
}

#[derive(Debug)]
struct Sum {
    builder: Builder,
    stacks: FxHashMap<(Option<StackIndex>, FunctionIndex), StackIndex>,
    data: FxHashMap<(DataKind, String), usize>,
}

/// What a part's handles and columns become in the sum.
struct Translation {
    names: Vec<Name>,
    functions: Vec<FunctionIndex>,
    /// For each event of the sum, its column in the part; `None` if they are in the same order.
    columns: Option<Vec<usize>>,
}

impl Translation {
    fn position(&self, position: Position) -> Position {
        Position { file: self.names[position.file.index()], ..position }
    }

    fn function(&self, function: FunctionIndex) -> FunctionIndex {
        self.functions[function.0 as usize]
    }

    fn costs(&self, costs: Costs) -> Costs {
        match &self.columns {
            Some(columns) => columns.iter().map(|&column| costs.get(column).copied().unwrap_or(0)).collect(),
            None => costs,
        }
    }
}

impl Sum {
    fn new(first: Profile) -> Self {
        let stacks = first.stacks.iter().map(|node| (node.parent, node.function)).zip((0..).map(StackIndex)).collect();
        let data = first.data.iter().map(|data| (data.kind, data.name.clone())).zip(0..).collect();
        Self { builder: Builder::new(first), stacks, data }
    }

    fn add(&mut self, part: Profile) -> Result<(), UnlikeEvents> {
        let to = self.translate(&part)?;
        self.add_header(&part, &to);
        self.builder.profile.extras_mut().add(part.extras(), |name| to.names[name.index()]);
        for (function, &index) in part.functions.into_iter().zip(&to.functions) {
            for CostLine { position, costs } in function.lines {
                self.builder.add_line(index, CostLine { position: to.position(position), costs: to.costs(costs) });
            }
            for call in function.calls {
                let (site, target, callee) =
                    (to.position(call.site), to.position(call.target), to.function(call.callee));
                self.builder.add_call(index, Call { site, callee, target, costs: to.costs(call.costs), ..call });
            }
            for jump in function.jumps {
                let (site, target) = (to.position(jump.site), to.position(jump.target));
                self.builder.add_jump(index, Jump { site, function: to.function(jump.function), target, ..jump });
            }
        }
        self.add_stacks(part.stacks, &to);
        self.add_data(part.data, &to);
        if let Some(timeline) = part.timeline {
            self.add_timeline(timeline, &to);
        }
        Ok(())
    }

    fn finish(self) -> Profile {
        let mut profile = self.builder.finish();
        profile.timeline.iter_mut().for_each(|timeline| timeline.samples.sort_by_key(|sample| sample.end));
        profile
    }

    fn translate(&mut self, part: &Profile) -> Result<Translation, UnlikeEvents> {
        let columns = columns_in(&part.events, &self.builder.profile.events)?;
        let names: Vec<Name> = part.names.iter().map(|(_, text)| self.builder.profile.names.intern(text)).collect();
        let functions = part.functions.iter().map(|function| {
            let [object, file, name] = [function.object, function.file, function.name].map(|name| names[name.index()]);
            self.builder.function(object, file, name)
        });
        Ok(Translation { functions: functions.collect(), names, columns: (!columns.is_sorted()).then_some(columns) })
    }

    fn add_header(&mut self, part: &Profile, to: &Translation) {
        let sum = &mut self.builder.profile;
        sum.has_addresses |= part.has_addresses;
        sum.has_lines |= part.has_lines;
        sum.header.pid.take_if(|pid| Some(*pid) != part.header.pid);
        sum.header.part.take_if(|number| Some(*number) != part.header.part);
        sum.header.thread.take_if(|thread| Some(*thread) != part.header.thread);
        let theirs = &part.header.descriptions;
        sum.header.descriptions.retain(|ours| theirs.contains(ours) || theirs.iter().all(|(key, _)| *key != ours.0));
        for formula in &part.formulas {
            if sum.formulas.iter().all(|known| known.event.name != formula.event.name) {
                sum.formulas.push(formula.clone());
            }
        }
        for build in &part.builds {
            let build = Build { object: to.names[build.object.index()], ..build.clone() };
            if !sum.builds.contains(&build) {
                sum.builds.push(build);
            }
        }
    }

    fn add_stacks(&mut self, nodes: Vec<StackNode>, to: &Translation) {
        let stacks = &mut self.builder.profile.stacks;
        let mut indices: Vec<StackIndex> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let (parent, function) = (node.parent.map(|parent| indices[parent.0 as usize]), to.function(node.function));
            let index = *self.stacks.entry((parent, function)).or_insert_with(|| {
                stacks.push(StackNode { parent, function, costs: Costs::new() });
                StackIndex(stacks.len() as u32 - 1)
            });
            add_costs(&mut stacks[index.0 as usize].costs, &to.costs(node.costs));
            indices.push(index);
        }
    }

    fn add_data(&mut self, pieces: Vec<DataCost>, to: &Translation) {
        let data = &mut self.builder.profile.data;
        for piece in pieces {
            let index = *self.data.entry((piece.kind, piece.name.clone())).or_insert_with(|| {
                data.push(DataCost { costs: Costs::new(), ..piece.clone() });
                data.len() - 1
            });
            // The parts of a run describe the same memory, so its size is not a sum.
            data[index].bytes = data[index].bytes.max(piece.bytes);
            data[index].blocks = data[index].blocks.max(piece.blocks);
            add_costs(&mut data[index].costs, &to.costs(piece.costs));
        }
    }

    fn add_timeline(&mut self, timeline: Timeline, to: &Translation) {
        let empty = Timeline { interval: timeline.interval, samples: Vec::new() };
        let samples = &mut self.builder.profile.timeline.get_or_insert(empty).samples;
        samples.extend(timeline.samples.into_iter().map(|Sample { end, function, costs }| Sample {
            end,
            function: to.function(function),
            costs: to.costs(costs),
        }));
    }
}

/// The column in `found` of each event of `expected`.
fn columns_in(found: &[Event], expected: &[Event]) -> Result<Vec<usize>, UnlikeEvents> {
    let columns = expected.iter().map(|event| found.iter().position(|other| other.name == event.name));
    columns.collect::<Option<Vec<_>>>().filter(|columns| columns.len() == found.len()).ok_or_else(|| {
        let list = |events: &[Event]| events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>().join(" ");
        UnlikeEvents { expected: list(expected), found: list(found) }
    })
}
