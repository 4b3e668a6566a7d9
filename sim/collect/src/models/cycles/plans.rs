//! The instructions on the path to each exit, decoded when it is first taken.

use crate::code::{Traces, exit_of};
use crate::models::charges::{SiteId, Sites};
use cachemodel::Address;
use cycles::{Accesses, Decoder, Op};
use events::AccessKind;

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first_op: u32,
    first_site: u32,
    pub length: u16,
    pub ends_taken: bool,
    pub ends_indirectly: bool,
}

impl Plan {
    #[inline(always)]
    pub fn site(self, instruction: usize) -> SiteId {
        SiteId(self.first_site + instruction as u32)
    }
}

/// The places that a trace has been given, and how many of them are filled.
#[derive(Clone, Copy, Debug)]
struct Decoded {
    first_op: u32,
    first_site: u32,
    length: usize,
}

#[derive(Default)]
pub struct Plans {
    by_exit: Vec<Plan>,
    by_trace: Vec<Option<Decoded>>,
    /// The exits of a trace share its instructions.
    ops: Vec<Op>,
    decoder: Decoder,
}

impl Plans {
    /// The plan for a tag, if it has been made.
    #[inline(always)]
    pub fn get(&self, tag: u32) -> Option<Plan> {
        self.by_exit.get(exit_of(tag)).filter(|plan| plan.tag == tag && tag != 0).copied()
    }

    #[inline(always)]
    pub fn ops(&self, plan: Plan) -> &[Op] {
        &self.ops[plan.first_op as usize..][..plan.length.into()]
    }

    /// Where the trace of a tag starts.
    #[inline(always)]
    pub fn start(&self, tag: u32, traces: &Traces) -> Option<Address> {
        match self.get(tag) {
            Some(plan) => Some(self.ops[plan.first_op as usize].address()),
            None => traces.start_of(tag).map(|start| Address(start.address.0)),
        }
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, sites: &mut Sites) {
        let (exit, path) = (exit_of(tag), traces.path(exit_of(tag)));
        self.by_trace.resize(traces.trace_count(), None);
        let decoded = self.by_trace[path.exit.trace as usize].get_or_insert_with(|| {
            let decoded = Decoded { first_op: self.ops.len() as u32, first_site: sites.next().0, length: 0 };
            self.ops.resize(self.ops.len() + path.length_of_trace(), Op::BLANK);
            (0..path.length_of_trace()).for_each(|index| _ = sites.add(exit, index as u16));
            decoded
        });
        let mut code = traces.code(&path);
        for (index, instruction) in path.instructions.iter().enumerate() {
            let bytes = code.split_off(..instruction.length.into()).unwrap_or_default();
            if index >= decoded.length {
                let kinds = || instruction.access_kinds();
                let load = kinds().next().filter(|it| it.0 != AccessKind::Write).map_or(0, |it| it.1);
                let store = kinds().last().filter(|it| it.0 != AccessKind::Read).map_or(0, |it| it.1);
                let (accesses, address) =
                    (Accesses { count: kinds().count() as u8, load, store }, Address(path.address(index).0));
                self.ops[decoded.first_op as usize + index] =
                    self.decoder.decode(bytes, address, accesses, instruction.is_followed());
                sites.move_to(SiteId(decoded.first_site + index as u32), exit);
            }
        }
        decoded.length = decoded.length.max(path.instructions.len());
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit] = Plan {
            tag,
            first_op: decoded.first_op,
            first_site: decoded.first_site,
            length: path.exit.retired,
            ends_taken: path.is_taken(path.last()),
            ends_indirectly: path.instructions[path.last()].is_indirect(),
        };
    }
}
