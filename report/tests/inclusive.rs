//! Inclusive cost, judged by a model that charges every unit of cost to whatever is on the stack.

use callgraph::profile::{Call, CostLine, Event, FunctionIndex, Position, Profile, StackIndex, StackNode};
use fastrand::Rng;
use outfmt::Builder;
use rgrind_report::{CallGraph, Grouping};

/// A random run of five functions in three files.
struct Model {
    builder: Builder,
    /// As `--separate-recs`.
    depths: usize,
    stack: Vec<(usize, FunctionIndex)>,
    /// The stack at each unit of cost.
    moments: Vec<Vec<FunctionIndex>>,
}

impl Model {
    fn run(seed: u64, depths: usize) -> Self {
        let events = vec![Event { name: "Ir".into(), long_name: None }];
        let builder = Builder::new(Profile { events, ..Profile::default() });
        let mut model = Self { builder, depths, stack: Vec::new(), moments: Vec::new() };
        model.call(&mut Rng::with_seed(seed), 0, None);
        model
    }

    fn call(&mut self, random: &mut Rng, number: usize, parent: Option<StackIndex>) -> FunctionIndex {
        let depth = self.depths.min(1 + self.stack.iter().filter(|frame| frame.0 == number).count());
        let name = if depth == 1 { format!("f{number}") } else { format!("f{number}'{depth}") };
        let [file, name] = [format!("{}.c", number % 3), name].map(|text| self.builder.profile.names.intern(&text));
        let (function, position) = (self.builder.function(file, file, name), Position { address: 0, file, line: 1 });

        self.stack.push((number, function));
        self.moments.push(self.stack.iter().map(|frame| frame.1).collect());
        self.builder.add_line(function, CostLine { position, costs: vec![1].into() });
        let stacks = &mut self.builder.profile.stacks;
        stacks.push(StackNode { parent, function, costs: vec![1].into() });
        let here = Some(StackIndex(stacks.len() as u32 - 1));
        for _ in 0..random.usize(..3) * usize::from(self.stack.len() < 8) {
            let (before, number) = (self.moments.len(), random.usize(1..5));
            let callee = self.call(random, number, here);
            let costs = vec![(self.moments.len() - before) as u64].into();
            self.builder.add_call(function, Call { site: position, callee, target: position, count: 1, costs });
        }
        self.stack.pop();
        function
    }
}

/// Calls `check` with each node's grouping, name, inclusive cost, whether that is a bound, and the truth.
fn each_node(depths: usize, keeps_stacks: bool, check: impl Fn(Grouping, &str, u64, bool, u64) -> bool) {
    for seed in 0..500 {
        let model = Model::run(seed, depths);
        let mut profile = model.builder.finish();
        profile.stacks.retain(|_| keeps_stacks);
        for grouping in [Grouping::Function, Grouping::Name, Grouping::File] {
            let graph = CallGraph::new(&profile, grouping);
            for (place, node) in graph.nodes.iter().enumerate() {
                let truth =
                    model.moments.iter().filter(|stack| stack.iter().any(|&f| graph.node_of(f) == place)).count();
                let is_right = check(grouping, node.name, node.inclusive[0], node.is_bound, truth as u64);
                assert!(is_right, "seed {seed}, {grouping:?}: {node:?} should be {truth}");
                assert!(node.inclusive <= graph.totals);
            }
        }
    }
}

#[test]
fn a_cost_is_exact_or_marked_as_an_upper_bound() {
    for depths in 1..=3 {
        each_node(depths, false, |_, _, cost, is_bound, truth| if is_bound { cost >= truth } else { cost == truth });
    }
}

#[test]
fn the_outermost_activation_is_exact_where_recursion_is_kept_apart() {
    each_node(2, false, |grouping, name, cost, _, truth| {
        grouping == Grouping::File || name.contains('\'') || cost == truth
    });
}

#[test]
fn recorded_stacks_make_every_cost_exact() {
    each_node(1, true, |_, _, cost, is_bound, truth| cost == truth && !is_bound);
}
