//! The instructions on the path to each exit, decoded when it is first taken.

use crate::code::{Traces, exit_of};
use crate::models::sites::{SiteId, Sites};
use cachemodel::Address;
use cycles::{Accesses, Decoder, Instruction, Path, Paths};
use events::AccessKind;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    pub path: Path,
    /// That of its first operation, which those of the others follow.
    pub first_site: SiteId,
}

#[derive(Default)]
pub struct Plans {
    by_exit: Vec<Plan>,
    pub paths: Paths,
    /// String and vector instructions, by their exits.
    variable: FxHashMap<usize, Instruction>,
    decoder: Decoder,
}

impl Plans {
    /// The plan for a tag, if it has been made.
    #[inline(always)]
    pub fn get(&self, tag: u32) -> Option<&Plan> {
        self.by_exit.get(exit_of(tag)).filter(|plan| plan.tag == tag && tag != 0)
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, sites: &mut Sites) {
        let (exit, path, first_site) = (exit_of(tag), traces.path(exit_of(tag)), sites.next());
        let mut code = traces.code(&path);
        let run = path.instructions.iter().enumerate().map(|(index, instruction)| {
            let kinds = || instruction.access_kinds();
            let load = kinds().next().filter(|it| it.0 != AccessKind::Write).map_or(0, |it| it.1);
            let store = kinds().last().filter(|it| it.0 != AccessKind::Read).map_or(0, |it| it.1);
            let accesses = Accesses { count: kinds().count() as u8, load, store };
            let bytes = code.split_off(..instruction.length.into()).unwrap_or_default();
            (self.decoder.decode(bytes, Address(path.address(index).0), accesses), path.is_taken(index))
        });
        let path = self.paths.add(run, |instruction| _ = sites.add(exit, instruction));
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit] = Plan { tag, path, first_site };
    }

    /// The string or vector instruction of a valid tag.
    pub fn variable(&mut self, traces: &Traces, tag: u32) -> Instruction {
        *self.variable.entry(exit_of(tag)).or_insert_with_key(|&exit| {
            let path = traces.path(exit);
            self.decoder.decode(traces.code(&path), Address(path.address(0).0), Accesses::default())
        })
    }
}
