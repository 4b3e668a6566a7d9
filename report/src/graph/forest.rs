//! A profile's recorded stacks, arranged for walking down from their roots.

use super::CallGraph;
use callgraph::profile::Costs;
use outfmt::add_costs;

/// Everything is indexed like [`callgraph::profile::Profile::stacks`].
pub struct Forest {
    pub roots: Vec<usize>,
    pub children: Vec<Vec<usize>>,
    pub inclusive: Vec<Costs>,
}

impl CallGraph<'_> {
    /// Whether recorded stacks account for the whole profile, which they do not if only some parts have them.
    pub fn has_stacks(&self) -> bool {
        let mut sum = Costs::from_elem(0, self.totals.len());
        self.profile.stacks.iter().for_each(|stack| add_costs(&mut sum, &stack.costs));
        !self.profile.stacks.is_empty() && sum == self.totals
    }

    pub(crate) fn forest(&self) -> Forest {
        let stacks = &self.profile.stacks;
        let inclusive = stacks.iter().map(|stack| stack.costs.clone()).collect();
        let mut forest = Forest { roots: Vec::new(), children: vec![Vec::new(); stacks.len()], inclusive };
        for (place, stack) in stacks.iter().enumerate().rev() {
            let Some(parent) = stack.parent.map(|parent| parent.0 as usize) else {
                forest.roots.push(place);
                continue;
            };
            let costs = forest.inclusive[place].clone();
            add_costs(&mut forest.inclusive[parent], &costs);
            forest.children[parent].push(place);
        }
        forest
    }
}
