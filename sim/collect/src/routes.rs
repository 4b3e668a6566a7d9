//! What indirect calls and jumps have turned out to be, by the tag that followed them.

use crate::traces::{Kind, Traces, exit_of, kind_of};
use callgraph::{ArcId, Graph, Payer};

const ENTRIES: usize = 1 << 13;

/// A payer's indirect transfer, and the record after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passage {
    pub payer: Payer,
    pub tag: u32,
    pub next: u32,
}

impl Passage {
    #[inline(always)]
    fn index(self) -> usize {
        (97 * exit_of(self.tag) + exit_of(self.next) + self.payer.way() * (ENTRIES / Payer::WAYS)) % ENTRIES
    }
}

/// A cache, which must be cleared whenever the graph is harvested.
#[derive(Debug, Default)]
pub struct Routes {
    /// Empty until needed.
    entries: Vec<(Passage, ArcId)>,
}

impl Routes {
    /// The arc that a passage opens, or [`ArcId::NONE`] for a jump within its home. `None` is for the general path.
    #[inline(always)]
    pub fn find(&mut self, passage: Passage, graph: &mut Graph, traces: &Traces) -> Option<ArcId> {
        match self.entries.get(passage.index()) {
            Some(&(known, arc)) if known == passage => Some(arc),
            _ => self.add(passage.tag, passage.next, graph, traces),
        }
    }

    #[cold]
    #[inline(never)]
    fn add(&mut self, tag: u32, next: u32, graph: &mut Graph, traces: &Traces) -> Option<ArcId> {
        let arc = if kind_of(tag) == Kind::IndirectJump && traces.stays_home(tag, next) {
            ArcId::NONE
        } else {
            let path = traces.path(exit_of(tag));
            graph.known_arc(path.place(path.last()), traces.start_of(next)?.place)?
        };
        let passage = Passage { payer: graph.payer(), tag, next };
        self.entries.resize(ENTRIES, (Passage { payer: Payer::VACANT, ..passage }, ArcId::NONE));
        self.entries[passage.index()] = (passage, arc);
        Some(arc)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
