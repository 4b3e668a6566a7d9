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
    /// The arc that a passage opens, or [`ArcId::NONE`] for a jump within its home.
    #[inline(always)]
    pub fn find(&self, passage: Passage) -> Option<ArcId> {
        self.entries.get(passage.index()).filter(|(known, _)| *known == passage).map(|&(_, arc)| arc)
    }

    /// Notes where a record with a valid tag leads, if it is an indirect transfer that the graph has seen before.
    pub fn learn(&mut self, tag: u32, next: u32, graph: &mut Graph, traces: &Traces) {
        let arc = match (kind_of(tag), traces.path(exit_of(tag))) {
            (Kind::IndirectJump, _) if traces.stays_home(tag, next) => Some(ArcId::NONE),
            (Kind::IndirectJump | Kind::IndirectCall, path) => {
                traces.start_of(next).and_then(|target| graph.known_arc(path.place(path.last()), target.place))
            }
            _ => None,
        };
        if let Some(arc) = arc {
            let passage = Passage { payer: graph.payer(), tag, next };
            self.entries.resize(ENTRIES, (Passage { payer: Payer::VACANT, ..passage }, ArcId::NONE));
            self.entries[passage.index()] = (passage, arc);
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
