//! The processes of a run, as a tree.

use crate::Run;
use callgraph::extras::Kinship;
use callgraph::profile::Costs;
use outfmt::add_costs;
use std::collections::BTreeMap;

/// One process, with all its parts and threads.
#[derive(Clone, Debug, Default)]
pub struct Process<'r> {
    pub pid: Option<u32>,
    pub parent: Option<u32>,
    pub command: &'r str,
    /// How many of its ancestors are in the tree.
    pub depth: usize,
    /// Places in [`Run::parts`].
    pub parts: Vec<usize>,
    pub own: Costs,
    /// With all its descendants.
    pub inclusive: Costs,
}

/// Each process comes before its children, and those in the order of their ids.
pub fn tree(run: &Run) -> Vec<Process<'_>> {
    let mut processes: BTreeMap<_, Process> = BTreeMap::new();
    for (index, part) in run.parts.iter().enumerate() {
        let Kinship { run, parent, .. } = Kinship::read(&part.header);
        let (pid, command) = (part.header.pid, part.header.command.as_deref().unwrap_or_default());
        // Cachegrind's files have no process id. The first parts of a process may precede its first child.
        let key = (pid, pid.is_none().then_some(&part.path), run.filter(|_| parent.is_some()));
        let process = processes.entry(key).or_insert_with(|| Process { pid, parent, command, ..Process::default() });
        process.parts.push(index);
        add_costs(&mut process.own, &part.totals);
    }
    let mut all: Vec<_> = processes.into_values().collect();
    let places: BTreeMap<_, _> = all.iter().zip(0..).filter_map(|(it, place)| Some((it.pid?, place))).collect();
    let mut children = vec![Vec::new(); all.len()];
    let mut work = Vec::new();
    for (place, process) in all.iter().enumerate().rev() {
        match process.parent.and_then(|parent| places.get(&parent)) {
            Some(&parent) => Vec::push(&mut children[parent], place),
            None => work.push((place, None)),
        }
    }
    // Ids that were used twice in a long run can make a circle, which no root leads to.
    work.splice(..0, (0..all.len()).map(|place| (place, None)));
    let (mut order, mut is_listed) = (Vec::<(usize, Option<usize>)>::new(), vec![false; all.len()]);
    while let Some((place, parent)) = work.pop() {
        if !std::mem::replace(&mut is_listed[place], true) {
            all[place].depth = parent.map_or(0, |parent: usize| all[parent].depth + 1);
            work.extend(children[place].iter().map(|&child| (child, Some(place))));
            order.push((place, parent));
        }
    }
    for &(place, parent) in order.iter().rev() {
        let Process { own, inclusive, .. } = &mut all[place];
        add_costs(inclusive, own);
        let inclusive = inclusive.clone();
        parent.into_iter().for_each(|parent| add_costs(&mut all[parent].inclusive, &inclusive));
    }
    order.into_iter().map(|(place, _)| std::mem::take(&mut all[place])).collect()
}
