//! Estimates whole stacks from caller-callee pairs, by the same rule as the HTML page.
//!
//! The calls that close a cycle are left out. A function's cost is then divided among its callers in proportion to
//! what their calls cost, as if it did the same work for each.

use super::stacks::Stacks;
use crate::{CallGraph, Metric};
use std::cmp::Reverse;

/// The number of stacks can grow exponentially, so those below this fraction of the total are not followed.
const SMALLEST_SHARE: f64 = 2e-5;

/// How the cost of one metric flows through a graph without cycles.
struct Flow {
    /// Callers precede their callees.
    order: Vec<usize>,
    /// For each function, its callees with the fraction of each that works for it.
    shares: Vec<Vec<(usize, f64)>>,
    /// The fraction of each function that has no caller.
    uncalled: Vec<f64>,
}

/// Charges all of the metric in `column` to `stacks`.
pub fn estimate(graph: &CallGraph, column: usize, stacks: &mut Stacks) {
    let metric = &stacks.metrics[column];
    let flow = Flow::new(graph, metric);
    let own: Vec<_> = graph.nodes.iter().map(|node| metric.count(&node.own)).collect();
    let mut beneath = vec![0.0; own.len()];
    for &function in flow.order.iter().rev() {
        let callees = flow.shares[function].iter().map(|&(callee, share)| share * beneath[callee]);
        beneath[function] = own[function] as f64 + callees.sum::<f64>();
    }

    let least = (metric.count(&graph.totals) as f64 * SMALLEST_SHARE).max(1.0);
    let mut left = own.clone();
    let mut work: Vec<_> = flow.order.iter().map(|&function| (None, function, flow.uncalled[function])).collect();
    while let Some((parent, function, fraction)) = work.pop() {
        if fraction * beneath[function] < least {
            continue;
        }
        let stack = stacks.push(parent, function);
        let value = ((fraction * own[function] as f64).round() as u64).min(left[function]);
        left[function] -= value;
        stacks.charge(stack, column, value);
        work.extend(flow.shares[function].iter().map(|&(callee, share)| (Some(stack), callee, fraction * share)));
    }

    // What was too small to follow goes to each function's likeliest stack, so that no cost is lost.
    let mut likeliest: Vec<(f64, Option<usize>)> = flow.uncalled.iter().map(|&fraction| (fraction, None)).collect();
    for &function in &flow.order {
        let stack = stacks.push(likeliest[function].1, function);
        stacks.charge(stack, column, left[function]);
        for &(callee, share) in &flow.shares[function] {
            if share > likeliest[callee].0 {
                likeliest[callee] = (share, Some(stack));
            }
        }
    }
}

impl Flow {
    fn new(graph: &CallGraph, metric: &Metric) -> Self {
        let calls: Vec<_> = (0..graph.nodes.len()).map(|caller| costliest_calls(graph, metric, caller)).collect();
        let order = callers_first(graph, metric, &calls);
        let mut rank = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &function)| rank[function] = place);

        let mut unexplained: Vec<_> = graph.nodes.iter().map(|node| metric.count(&node.inclusive)).collect();
        let mut called = vec![0.0; order.len()];
        for (caller, calls) in calls.iter().enumerate() {
            for &(callee, cost) in calls {
                unexplained[callee] = unexplained[callee].saturating_sub(cost);
                called[callee] += if rank[caller] < rank[callee] { cost as f64 } else { 0.0 };
            }
        }
        let share = |function: usize, cost: u64| cost as f64 / (called[function] + unexplained[function] as f64);
        let shares = calls.iter().enumerate().map(|(caller, calls)| {
            let forward = calls.iter().filter(|&&(callee, cost)| cost > 0 && rank[caller] < rank[callee]);
            forward.map(|&(callee, cost)| (callee, share(callee, cost))).collect()
        });
        let uncalled = (0..order.len()).map(|at| if called[at] == 0.0 { 1.0 } else { share(at, unexplained[at]) });
        Self { shares: shares.collect(), uncalled: uncalled.collect(), order }
    }
}

fn costliest_calls(graph: &CallGraph, metric: &Metric, caller: usize) -> Vec<(usize, u64)> {
    let edges = graph.callees(caller).iter();
    let mut calls: Vec<_> = edges.map(|edge| (edge.callee, metric.count(&graph.edge_costs(edge)))).collect();
    calls.sort_by_key(|&(_, cost)| Reverse(cost));
    calls
}

/// Orders functions so that callers come first, except where a call closes a cycle.
fn callers_first(graph: &CallGraph, metric: &Metric, calls: &[Vec<(usize, u64)>]) -> Vec<usize> {
    let mut starts: Vec<_> = (0..calls.len()).collect();
    starts.sort_by_cached_key(|&at| {
        (graph.callers(at).next().is_some(), Reverse(metric.count(&graph.nodes[at].inclusive)))
    });
    let (mut is_seen, mut finished, mut path) = (vec![false; calls.len()], Vec::new(), Vec::new());
    let mut enter = |function: usize| {
        (!std::mem::replace(&mut is_seen[function], true)).then(|| (function, calls[function].iter()))
    };
    for start in starts {
        path.extend(enter(start));
        while let Some((_, callees)) = path.last_mut() {
            match callees.next() {
                Some(&(callee, _)) => path.extend(enter(callee)),
                None => finished.extend(path.pop().map(|(function, _)| function)),
            }
        }
    }
    finished.reverse();
    finished
}
