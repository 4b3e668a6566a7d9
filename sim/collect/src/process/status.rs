//! Describes a live process, for `rgrind control` and for messages.

use super::collector::Collector;
use crate::code::Naming;
use crate::output::{BacktraceLine, Status, ThreadStatus};
use events::ThreadNumber;

const LONGEST_BACKTRACE: usize = 1000;

pub fn status(collector: &mut Collector) -> Status {
    let running = collector.sim.costs.graph.running_thread();
    let mut numbers: Vec<u32> = collector.threads.waiting.keys().map(|number| number.0).chain(running).collect();
    numbers.sort_unstable();
    let thread = |number| ThreadStatus {
        number,
        running: running == Some(number),
        collecting: collector.sim.instrumenting && collector.sim.costs.graph.is_thread_collecting(number),
        backtrace: backtrace(collector, number, LONGEST_BACKTRACE),
    };
    let (threads, sim) = (numbers.into_iter().map(thread).collect(), &collector.sim);
    Status {
        threads,
        command: sim.parts.command.clone(),
        instructions: sim.progress.executed,
        instrumenting: sim.instrumenting,
        part: sim.parts.number,
        costs: sim.parts.costs_so_far(|column| sim.running_total(column)),
    }
}

/// See [`events::Observer::call_stack`].
pub fn call_stack(collector: &mut Collector) -> Vec<String> {
    let describe = |BacktraceLine { function, source, .. }| match source {
        Some((file, line)) => format!("{function} ({file}:{line})"),
        None => function,
    };
    running_backtrace(collector, LONGEST_BACKTRACE).into_iter().map(describe).collect()
}

pub fn running_backtrace(collector: &mut Collector, longest: usize) -> Vec<BacktraceLine> {
    let running = collector.sim.costs.graph.running_thread();
    running.map_or_else(Vec::new, |thread| backtrace(collector, thread, longest))
}

fn backtrace(Collector { sim, threads, .. }: &mut Collector, thread: u32, longest: usize) -> Vec<BacktraceLine> {
    let (graph, catalog) = (&sim.costs.graph, &mut sim.catalog);
    let mut reached = threads.waiting.get(&ThreadNumber(thread)).unwrap_or(&threads.running).reached;
    let line = |activation: callgraph::Activation| BacktraceLine {
        function: graph.name_of(&mut Naming::new(catalog), activation.payer),
        object: catalog.object_name(graph.function_of(activation.payer)),
        source: activation.site.or(reached.take()).and_then(|place| catalog.objects.source(place)),
    };
    graph.backtrace(thread).take(longest).map(line).collect()
}
