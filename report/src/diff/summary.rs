//! A run reduced to what can be compared with another build.

use crate::names::{base_name, stable_name, stable_object};
use crate::{CallGraph, Grouping, Run};
use callgraph::profile::{Costs, Event, Formula, Function, FunctionIndex, Name, Profile};
use outfmt::add_costs;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The `desc:` keys that describe the machine, besides those of caches and TLBs.
const MACHINE_KEYS: [&str; 5] = ["Counting rules", "CPU", "Clock", "Seed", "Hermetic"];

/// The costs of a run, under names that do not depend on the build or its folder.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// What is counted.
    pub events: Vec<Event>,
    /// The profile's own derived events.
    pub formulas: Vec<Formula>,
    /// The total of each event.
    pub totals: Costs,
    /// The descriptions of the simulated machine.
    pub machine: BTreeMap<String, String>,
    /// The functions, by name, file and object.
    pub functions: Vec<FunctionCost>,
}

/// A function with all its contexts and clones.
#[derive(Clone, Debug, Default)]
pub struct FunctionCost {
    /// Its [`stable_name`].
    pub name: String,
    /// The last component of its source file's path.
    pub file: String,
    /// Its [`stable_object`].
    pub object: String,
    /// Its self cost.
    pub own: Costs,
    /// Its inclusive cost.
    pub inclusive: Costs,
    /// How often it was called.
    pub calls: u64,
    /// Its self cost by the last component of the file, and line.
    pub lines: Vec<LineCost>,
}

impl FunctionCost {
    /// Its file, or failing that its object.
    pub fn whereabouts(&self) -> Option<&str> {
        [&self.file, &self.object].into_iter().map(String::as_str).find(|&name| name != "???")
    }
}

/// The self cost of a function on one source line.
#[derive(Clone, Debug)]
pub struct LineCost {
    /// The source file.
    pub file: Name,
    /// The last component of its path.
    pub file_name: Arc<str>,
    /// The line, or 0.
    pub line: u32,
    /// The cost.
    pub costs: Costs,
}

impl Summary {
    /// The summary of `run`. [`LineCost::file`] refers to the names of its profile.
    pub fn new(run: &Run) -> Self {
        Self::of_profile(&run.profile)
    }

    pub(crate) fn of_profile(profile: &Profile) -> Self {
        let text = |name| profile.names.text(name);
        let identity =
            |f: &Function| (stable_name(text(f.name)), base_name(text(f.file)), stable_object(text(f.object)));
        let graph = CallGraph::new(profile, Grouping::Function).group(|function| ("", identity(function)));

        let mut functions = vec![None; graph.nodes.len()];
        let file_names: Vec<Arc<str>> = profile.names.iter().map(|(_, text)| base_name(text).into()).collect();
        for (function, index) in profile.functions.iter().zip(0..) {
            let place = graph.node_of(FunctionIndex(index));
            let entry = functions[place].get_or_insert_with(|| {
                let (node, (name, file, object)) = (&graph.nodes[place], identity(function));
                let (own, inclusive) = (node.own.clone(), node.inclusive.clone());
                FunctionCost { name, file: file.into(), object, own, inclusive, calls: node.calls, lines: Vec::new() }
            });
            for same_line in
                function.lines.chunk_by(|a, b| (a.position.file, a.position.line) == (b.position.file, b.position.line))
            {
                let (position, mut costs) = (same_line[0].position, Costs::new());
                same_line.iter().for_each(|line| add_costs(&mut costs, &line.costs));
                let file_name = file_names[position.file.index()].clone();
                entry.lines.push(LineCost { file: position.file, file_name, line: position.line, costs });
            }
        }
        let has_run = |function: &FunctionCost| function.calls > 0 || function.inclusive.iter().any(|&cost| cost > 0);
        let mut functions: Vec<FunctionCost> = functions.into_iter().flatten().filter(has_run).collect();
        functions.iter_mut().for_each(|function| sum_by_line(&mut function.lines));
        functions.sort_by(|a, b| (&a.name, &a.file, &a.object).cmp(&(&b.name, &b.file, &b.object)));
        let (events, formulas) = (profile.events.clone(), profile.formulas.clone());
        Self { events, formulas, totals: graph.totals, machine: machine(profile), functions }
    }

    pub(crate) fn event_names(&self) -> impl Iterator<Item = &str> {
        self.events.iter().map(|event| event.name.as_str())
    }

    /// Drops all events but those of `names`, and puts these in that order.
    pub(crate) fn keep_events(&mut self, names: &[String]) {
        if self.event_names().eq(names) {
            return;
        }
        let columns: Vec<_> =
            names.iter().filter_map(|name| self.event_names().position(|ours| ours == name)).collect();
        let select =
            |costs: &mut Costs| *costs = columns.iter().map(|&at| costs.get(at).copied().unwrap_or(0)).collect();
        select(&mut self.totals);
        for function in &mut self.functions {
            select(&mut function.own);
            select(&mut function.inclusive);
            function.lines.iter_mut().for_each(|line| select(&mut line.costs));
        }
        self.events = columns.iter().map(|&column| self.events[column].clone()).collect();
    }

    /// A phrase for each part of the machine that both runs describe, but differently.
    pub fn unlike(&self, new: &Self) -> Vec<String> {
        let both = self.machine.iter().filter_map(|(key, old)| Some((key, old, new.machine.get(key)?)));
        both.filter(|(_, old, new)| old != new)
            .map(|(key, old, new)| format!("{key} was `{old}` and is `{new}`"))
            .collect()
    }
}

fn sum_by_line(lines: &mut Vec<LineCost>) {
    lines.sort_by(|a, b| (&a.file_name, a.line).cmp(&(&b.file_name, b.line)));
    lines.dedup_by(|next, kept| {
        let is_repeat = (&next.file_name, next.line) == (&kept.file_name, kept.line);
        if is_repeat {
            add_costs(&mut kept.costs, &next.costs);
        }
        is_repeat
    });
}

/// The `desc:` lines that describe the simulated machine. A cache that is not simulated has an empty one.
fn machine(profile: &Profile) -> BTreeMap<String, String> {
    let is_machine = |key: &str| MACHINE_KEYS.contains(&key) || key.ends_with(" cache") || key.ends_with("TLB");
    profile.header.descriptions.iter().filter(|(key, value)| is_machine(key) && !value.is_empty()).cloned().collect()
}
