//! Lists the accesses of many records, so that a loop over them need not pause between records.

use super::usage::Usage;
use crate::code::{Kind, StreamError, Traces, exit_of, kind_of, word, words_of};
use crate::models::model::Stretch;
use events::{AccessKind, GuestAddr, MAX_PAYLOAD_WORDS};

/// Accesses are copied so many at a time.
const COPIED: usize = 8;
/// Short enough for the host's first cache.
const LISTED: usize = 1024;
const ROOM: usize = LISTED + MAX_PAYLOAD_WORDS + COPIED;

type Shape = (u8, AccessKind);
const SPARE: Shape = (0, AccessKind::Read);

#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first: u32,
    count: u8,
}

pub struct Gatherer {
    by_exit: Vec<Plan>,
    /// The sizes and kinds of the accesses on each path, and then [`COPIED`] spare ones.
    planned: Vec<Shape>,
    addresses: Box<[[u32; 2]; ROOM]>,
    shapes: Box<[Shape; ROOM]>,
    /// The places of those that may be in a block.
    chosen: Box<[u16; 2 * LISTED]>,
}

impl Default for Gatherer {
    fn default() -> Self {
        let (addresses, shapes) = (Box::new([[0; 2]; ROOM]), Box::new([SPARE; ROOM]));
        Self { by_exit: Vec::new(), planned: vec![SPARE; COPIED], addresses, shapes, chosen: Box::new([0; 2 * LISTED]) }
    }
}

impl Gatherer {
    /// Counts the accesses of all records but those of [`Kind::Variable`].
    #[inline(always)]
    pub fn count(&mut self, stretch: &Stretch<'_>, usage: &mut Usage) -> Result<(), StreamError> {
        let (&Stretch { traces, units, ref range }, mut at, mut length) = (stretch, stretch.range.start, 0);
        while let Some(&tag) = units[..range.end].get(at) {
            let end = at + 2 + 2 * words_of(tag);
            let Some(plan) =
                self.by_exit.get(exit_of(tag)).filter(|it| it.tag == tag && tag != 0 && end <= units.len())
            else {
                self.make(traces, traces.record(units, at)?.tag);
                continue;
            };
            let (count, shapes, addresses) =
                (usize::from(plan.count), &self.planned[plan.first as usize..], units[at + 2..].as_chunks().0);
            if count <= COPIED && addresses.len() >= COPIED {
                self.addresses[length..][..COPIED].copy_from_slice(&addresses[..COPIED]);
                self.shapes[length..][..COPIED].copy_from_slice(&shapes[..COPIED]);
            } else {
                self.addresses[length..][..count].copy_from_slice(&addresses[..count]);
                self.shapes[length..][..count].copy_from_slice(&shapes[..count]);
            }
            (at, length) = (end, length + count);
            if length >= LISTED {
                self.count_listed(std::mem::take(&mut length), usage);
            }
        }
        self.count_listed(length, usage);
        Ok(())
    }

    #[inline(never)]
    fn count_listed(&mut self, length: usize, usage: &mut Usage) {
        let mut count = 0;
        for (index, &address) in (0..).zip(&self.addresses[..length]) {
            self.chosen[count % (2 * LISTED)] = index;
            count += usize::from(usage.may_hold(GuestAddr(word(address))));
        }
        for index in self.chosen[..count].iter().map(|&index| usize::from(index)) {
            let (size, kind) = self.shapes[index];
            usage.access(GuestAddr(word(self.addresses[index])), size.into(), kind);
        }
    }

    #[cold]
    fn make(&mut self, traces: &Traces, tag: u32) {
        let first = self.planned.len() - COPIED;
        let instructions = if kind_of(tag) == Kind::Variable { &[] } else { traces.path(exit_of(tag)).instructions };
        self.planned.splice(first..first, instructions.iter().flat_map(|it| it.access_kinds()).map(|it| (it.1, it.0)));
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit_of(tag)] =
            Plan { tag, first: first as u32, count: (self.planned.len() - COPIED - first) as u8 };
    }
}
