//! A run reduced to what can be compared with another build.

use crate::names::{stable_name, stable_object};
use crate::paths::{ShortPaths, inline_site};
use crate::select::Selector;
use crate::{CallGraph, Grouping, Run};
use callgraph::caveat::CYCLE_MODEL;
use callgraph::profile::{CostLine, Costs, Event, Formula, Function, FunctionIndex, Name, Profile};
use outfmt::add_costs;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The `desc:` keys that describe the machine, besides those of caches and TLBs.
const MACHINE_KEYS: [&str; 6] = ["Counting rules", "CPU", "Clock", "Seed", "Hermetic", CYCLE_MODEL];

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
    /// The end of its source file's path: the last component, or as many as tell the file from others.
    pub file: String,
    /// Its [`stable_object`].
    pub object: String,
    /// Its self cost.
    pub own: Costs,
    /// Its inclusive cost.
    pub inclusive: Costs,
    /// How often it was called.
    pub calls: u64,
    /// Its self cost by [`LineCost::file_name`] and line. Inlined library code counts for the line that calls it.
    pub lines: Vec<LineCost>,
}

/// The name, file and object of a [`FunctionCost`].
pub type Identity = [String; 3];

impl FunctionCost {
    pub(crate) fn identity(&self) -> Identity {
        [&self.name, &self.file, &self.object].map(String::clone)
    }

    pub(super) fn has_run(&self) -> bool {
        self.calls > 0 || self.inclusive.iter().any(|&cost| cost > 0)
    }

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
    /// The end of its path.
    pub file_name: Arc<str>,
    /// The line, or 0.
    pub line: u32,
    /// The cost.
    pub costs: Costs,
}

impl Summary {
    /// The summary of `run`. [`LineCost::file`] refers to the names of its profile.
    pub fn new(run: &Run) -> Self {
        Self::with_paths(&run.profile, &ShortPaths::new(&run.profile))
    }

    /// The summary for a baseline, which knows a file by the last component of its path alone.
    pub(crate) fn of_profile(profile: &Profile) -> Self {
        Self::with_paths(profile, &ShortPaths::of(Vec::new()))
    }

    /// The [`Identity`] that a function of the profile has in its summary.
    pub(crate) fn identity<'p>(profile: &'p Profile, paths: &ShortPaths<'p>, function: &Function) -> Identity {
        let [name, file, object] = [function.name, function.file, function.object].map(|it| profile.names.text(it));
        [stable_name(name), paths.get(file).into(), stable_object(object)]
    }

    fn with_paths<'p>(profile: &'p Profile, paths: &ShortPaths<'p>) -> Self {
        let identity = |function| Self::identity(profile, paths, function);
        let graph = CallGraph::new(profile, Grouping::Function).group(|function| ("", identity(function)));
        let mut functions = vec![None; graph.nodes.len()];
        let file_names: Vec<Arc<str>> = profile.names.iter().map(|(_, text)| paths.get(text).into()).collect();
        for (function, index) in profile.functions.iter().zip(0..) {
            let place = graph.node_of(FunctionIndex(index));
            let entry = functions[place].get_or_insert_with(|| {
                let (node, [name, file, object]) = (&graph.nodes[place], identity(function));
                let (own, inclusive) = (node.own.clone(), node.inclusive.clone());
                FunctionCost { name, file, object, own, inclusive, calls: node.calls, lines: Vec::new() }
            });
            let place = |line: &CostLine| match inline_site(profile, function, line.position) {
                Some(site) => (site.file, site.line),
                None => (line.position.file, line.position.line),
            };
            for same_line in function.lines.chunk_by(|a, b| place(a) == place(b)) {
                let ((file, line), mut costs) = (place(&same_line[0]), Costs::new());
                same_line.iter().for_each(|line| add_costs(&mut costs, &line.costs));
                entry.lines.push(LineCost { file, file_name: file_names[file.index()].clone(), line, costs });
            }
        }
        let mut functions: Vec<FunctionCost> = functions.into_iter().flatten().filter(FunctionCost::has_run).collect();
        functions.iter_mut().for_each(|function| sum_by_line(&mut function.lines));
        functions.sort_by(|a, b| (&a.name, &a.file, &a.object).cmp(&(&b.name, &b.file, &b.object)));
        let (events, formulas) = (profile.events.clone(), profile.formulas.clone());
        Self { events, formulas, totals: graph.totals, machine: machine(profile), functions }
    }

    /// Moves the costs of `members` to the first of them, which gets this name. Notes in `joined` what each has become.
    pub(super) fn join(
        &mut self,
        members: &[usize],
        name: Option<&String>,
        joined: &mut FxHashMap<Identity, Identity>,
    ) {
        let Some(name) = name else { return };
        let all: Vec<_> = members.iter().map(|&member| std::mem::take(&mut self.functions[member])).collect();
        let mut sum = FunctionCost {
            name: name.clone(),
            file: all[0].file.clone(),
            object: all[0].object.clone(),
            ..FunctionCost::default()
        };
        for function in all {
            joined.insert(function.identity(), sum.identity());
            add_costs(&mut sum.own, &function.own);
            add_costs(&mut sum.inclusive, &function.inclusive);
            sum.calls = sum.calls.saturating_add(function.calls);
            sum.lines.extend(function.lines);
        }
        crate::graph::cap(&mut sum.inclusive, &self.totals);
        sum_by_line(&mut sum.lines);
        self.functions[members[0]] = sum;
    }

    pub(crate) fn selector(&self, pattern: &str) -> Selector {
        Selector::among(pattern, self.functions.iter().map(|function| function.name.as_str()))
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

    /// A phrase for each part of the machine that both runs describe, but differently. The cycle model is left to
    /// the limits on its own events.
    pub fn unlike(&self, new: &Self) -> Vec<String> {
        let both = self.machine.iter().filter_map(|(key, old)| Some((key, old, new.machine.get(key)?)));
        both.filter(|(key, old, new)| old != new && *key != CYCLE_MODEL)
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
