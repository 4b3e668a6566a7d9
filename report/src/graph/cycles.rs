//! Finds cycles with Tarjan's algorithm, on a stack of its own so that a call chain may be of any depth.

use super::CallGraph;

const UNSEEN: usize = usize::MAX;
/// Larger than any order of discovery, so that a finished node lowers no other's mark.
const DONE: usize = usize::MAX - 1;

/// The sets of two or more nodes that all reach each other.
pub fn cycles(graph: &CallGraph) -> Vec<Vec<usize>> {
    // For each open node, the earliest order of discovery that it is known to reach.
    let mut marks = vec![UNSEEN; graph.nodes.len()];
    let (mut open, mut path, mut cycles) = (Vec::new(), Vec::new(), Vec::new());
    for start in 0..graph.nodes.len() {
        let mut next = Some(start).filter(|&start| marks[start] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                marks[node] = open.len();
                path.push((node, open.len(), graph.callees(node).iter()));
                open.push(node);
            }
            let Some((node, order, edges)) = path.last_mut() else { break };
            let (node, order) = (*node, *order);
            match edges.next() {
                Some(edge) if marks[edge.callee] == UNSEEN => next = Some(edge.callee),
                Some(edge) => marks[node] = marks[node].min(marks[edge.callee]),
                None => {
                    path.pop();
                    if marks[node] == order {
                        open[order..].iter().for_each(|&member| marks[member] = DONE);
                        cycles.extend((open.len() - order > 1).then(|| open[order..].to_vec()));
                        open.truncate(order);
                    } else if let Some(&(caller, ..)) = path.last() {
                        marks[caller] = marks[caller].min(marks[node]);
                    }
                }
            }
        }
    }
    cycles
}
