//! Reads the extension lines of the heap and of shared cache lines.

use super::error::Problem;
use super::fields::Fields;
use callgraph::memory::{
    AllocationStack, Amount, BlockUse, Caller, CallerIndex, HeapFigures, Location, SharedUse, Snapshot,
};
use callgraph::profile::{Position, Profile};

/// The locations that a part's extension lines have listed.
#[derive(Default)]
pub struct MemoryLines {
    locations: Vec<Location>,
}

impl MemoryLines {
    /// Takes in a line with these numbers, whose texts `text` gives one by one.
    pub fn line<'a>(
        &mut self,
        keyword: &str,
        mut fields: Fields,
        mut text: impl FnMut() -> Result<&'a str, Problem>,
        profile: &mut Profile,
    ) -> Result<(), Problem> {
        let callers = profile.extras().heap.callers.len() as u64;
        let caller = |number: u64| {
            (1..=callers).contains(&number).then(|| CallerIndex(number as u32 - 1)).ok_or(Problem::UndefinedId(number))
        };
        match keyword {
            "location" => {
                let [object, file, function] = [text()?, text()?, text()?].map(|text| profile.names.intern(text));
                let position = Position { address: fields.number()?, file, line: fields.number()? as u32 };
                self.locations.push(Location { object, function, position });
            }
            "caller" => {
                let parent = Some(fields.number()?).filter(|&number| number > 0).map(caller).transpose()?;
                profile.extras_mut().heap.callers.push(Caller { parent, location: self.location(&mut fields)? });
            }
            "blocks" => {
                let (caller, mut figures) = (caller(fields.number()?)?, HeapFigures::default());
                for amount in figures.amounts_mut() {
                    *amount = Amount { bytes: fields.number()?, blocks: fields.number()? };
                }
                let (allocator, usage) = (profile.names.intern(text()?), BlockUse::default());
                profile.extras_mut().heap.stacks.push(AllocationStack { caller, allocator, figures, usage });
            }
            "live" => {
                let heap = &mut profile.extras_mut().heap;
                heap.peak_time = fields.number()?;
                while !fields.is_empty() {
                    let (time, bytes, highest) = (fields.number()?, fields.number()?, fields.number()?);
                    heap.snapshots.push(Snapshot { time, bytes, highest, ..Snapshot::default() });
                }
            }
            "shared" => {
                let shared = SharedUse {
                    process: fields.number()? as u32,
                    line: fields.number()?,
                    thread: fields.number()? as u32,
                    location: self.location(&mut fields)?,
                    bytes: fields.number()?,
                    writes: fields.number()? != 0,
                    false_shares: fields.number()?,
                    true_shares: fields.number()?,
                    offset: (!fields.is_empty()).then(|| fields.number()).transpose()?,
                    data: profile.names.intern(text()?),
                };
                profile.extras_mut().shared.push(shared);
            }
            // A later rgrind may add keywords without a new version.
            _ => {}
        }
        Ok(())
    }

    fn location(&self, fields: &mut Fields) -> Result<Location, Problem> {
        let number = fields.number()?;
        self.locations.get((number as usize).wrapping_sub(1)).copied().ok_or(Problem::UndefinedId(number))
    }
}
