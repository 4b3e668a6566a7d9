//! The flat profile: a row for each function or group.

use super::{BOUND_NOTE, Viewer, bounded};
use crate::document::{Cell, Document, TableOf, Tone};
use crate::graph::Node;
use crate::{Error, Grouping, Value};

/// What orders the rows of the flat profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Self cost.
    #[default]
    Own,
    /// Inclusive cost.
    Inclusive,
    /// The number of calls.
    Calls,
    /// Inclusive cost per call.
    PerCall,
    /// The alphabet.
    Name,
}

impl<'a> Viewer<'a> {
    /// Self and inclusive cost of everything, or of what `pattern` matches.
    pub fn flat(&'a self, order: Order, pattern: Option<&str>) -> Result<Document<'a>, Error> {
        let (mut document, nodes) = (self.document(), &self.graph.nodes);
        let mut rows = match pattern {
            Some(pattern) => self.select(pattern, &mut document)?,
            None => (0..nodes.len()).filter(|&node| nodes[node].has_run()).collect(),
        };
        rows.sort_by_cached_key(|&row| {
            (std::cmp::Reverse(self.rank(&nodes[row], order)), nodes[row].name, nodes[row].file)
        });
        let rest = self.cut(&mut rows);
        let has_bounds = rows.iter().any(|&row| nodes[row].is_bound);

        document.table(self.flat_table(rows));
        for note in rest.as_deref().into_iter().chain(has_bounds.then_some(BOUND_NOTE)) {
            document.sentence(note, Tone::Faint);
        }
        Ok(document)
    }

    fn flat_table(&'a self, rows: Vec<usize>) -> TableOf<'a, usize> {
        let node = |&row: &usize| &self.graph.nodes[row];
        let key = match self.options.grouping {
            Grouping::Function | Grouping::Name => "functions",
            Grouping::Class => "classes",
            Grouping::File => "source_files",
            Grouping::Object => "objects",
        };
        let mut table = TableOf::new(key, rows);
        self.cost_columns(&mut table, ("Self ", "self"), move |row, metric| metric.value(&node(row).own).into());
        // Cachegrind's files have no calls.
        if self.options.is_data || self.graph.has_calls() {
            self.cost_columns(&mut table, ("Incl. ", "inclusive"), move |row, metric| {
                bounded(metric, &node(row).inclusive, node(row).is_bound)
            });
            table.both("Calls", "calls", move |row| Cell::Count(node(row).calls));
            table.both("Incl./call", "inclusive_per_call", move |row| self.per_call(node(row)).map(Cell::Average));
        }
        table.shown(self.noun(), move |row| Cell::name(node(row).name));
        self.place_columns(&mut table, |&row| row);
        table.data("inclusive_is_bound", move |row| Cell::Flag(node(row).is_bound));
        table.data("cycle", move |row| node(row).cycle.map(|cycle| Cell::Number(cycle.into())));
        table
    }

    fn per_call(&self, node: &Node) -> Option<f64> {
        (node.calls > 0 && self.metrics[0].per.is_none())
            .then(|| self.weight(&node.inclusive) as f64 / node.calls as f64)
    }

    /// A number that is the larger the earlier `node` comes. The bits of a positive float are in its order.
    fn rank(&self, node: &Node, order: Order) -> u64 {
        let of = |costs: &[u64]| match self.metrics[0].value(costs) {
            Value::Count(count) => count,
            Value::Rate(rate) => rate.map_or(0, f64::to_bits),
        };
        match order {
            Order::Own => of(&node.own),
            Order::Inclusive => of(&node.inclusive),
            Order::Calls => node.calls,
            Order::PerCall => self.per_call(node).map_or(0, f64::to_bits),
            Order::Name => 0,
        }
    }
}
