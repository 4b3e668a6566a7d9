//! The pass over the code: the first cache for it, the predictor, and the backlog of the units.

use crate::batch::{Batch, Run};
use crate::first_level::{FirstLevel, Found};
use crate::incident::{CodeIncident, Fetch, Incident};
use crate::op::{FLAGS, TARGET};
use crate::parameters::{L1, LINE};
use crate::path::{Block, End, Paths};
use crate::ports::Pressure;
use crate::predictor::Predictor;
use cachemodel::Address;

type Incidents = Vec<Incident<CodeIncident>>;

#[derive(Clone, Debug, Default)]
pub struct FrontEnd {
    cache: FirstLevel<{ L1.0 }, { L1.1 }>,
    uses: u64,
    pub predictor: Predictor,
    backlog: Pressure,
}

impl FrontEnd {
    #[inline(always)]
    pub fn pass(&mut self, Batch { runs, code: incidents, .. }: &mut Batch, paths: &Paths) {
        let (mut backlog, mut uses) = (self.backlog, self.uses);
        for run in &*runs {
            let blocks = paths.blocks(&run.steps);
            for block in blocks {
                uses += 1;
                if self.cache.hit(block.address.0 / LINE, block.address.0 / LINE, true, uses).is_none() {
                    self.note_fetch(block, uses, run, incidents);
                }
                backlog.add(&block.pressure);
                if !self.predictor.is_settled(block.address, block.outlook) {
                    match block.end {
                        End::Conditional if self.predictor.mispredicts_direction(block.address, block.is_taken) => {
                            note(CodeIncident::Mispredicted(FLAGS), block, run, incidents);
                        }
                        End::Conditional | End::Plain => {}
                        End::Slow(index) => note(CodeIncident::Slow(index), block, run, incidents),
                        End::Cut => continue,
                    }
                }
                self.predictor.passed(block.address, block.is_taken);
                if backlog.settle() {
                    note(CodeIncident::UnitsBusy(backlog.catch_up()), block, run, incidents);
                }
            }
            if let Some(last) = blocks.last().filter(|_| run.target.0 != 0)
                && self.predictor.mispredicts_target(last.address, run.target)
            {
                note(CodeIncident::Mispredicted(TARGET), last, run, incidents);
            }
        }
        (self.backlog, self.uses) = (backlog, uses);
    }

    #[cold]
    #[inline(never)]
    fn note_fetch(&mut self, block: &Block, uses: u64, run: &Run, incidents: &mut Incidents) {
        self.uses = uses - 1;
        if let Some(fetch) = self.fetch(block.address) {
            incidents.push(run.incident(block.first_op, block.first_instruction, CodeIncident::Fetch(fetch)));
        }
    }

    /// Returns nothing if the line is there.
    #[inline(always)]
    pub fn fetch(&mut self, address: Address) -> Option<Fetch> {
        self.uses += 1;
        let (way, found) = self.cache.touch(address.0 / LINE, true, self.uses);
        let is_absent = found == Found::Absent;
        let next = is_absent.then(|| self.cache.touch(address.0 / LINE + 1, false, self.uses));
        let next_way = next.filter(|it| it.1 == Found::Absent).map(|it| it.0);
        (found != Found::Present).then_some(Fetch { address, way, is_absent, next_way })
    }
}

/// Notes an incident at the end of a block.
#[cold]
#[inline(never)]
fn note(kind: CodeIncident, block: &Block, run: &Run, incidents: &mut Incidents) {
    incidents.push(run.incident(block.end_op, block.last_instruction, kind));
}
