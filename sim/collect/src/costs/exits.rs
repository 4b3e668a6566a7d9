//! How often each payer has taken each exit.
//!
//! An exit is nearly always taken by the same few payers, so each has a slot of its own, found with no search. What
//! a slot held for another payer goes to a hash table.

use crate::code::{Side, Traces};
use crate::simd::Prefetcher;
use callgraph::{ArcId, Payer};
use rustc_hash::FxHashMap;

/// A record has at least one unit, so no count overflows if all are spilled after this many.
const UNITS_BETWEEN_SPILLS: usize = 1 << 31;

/// All that the inner loop needs to know about an exit.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub struct Slot {
    pub payer: Payer,
    pub count: u32,
    /// The call that the exit last opened.
    pub arc: ArcId,
    pub retired: u16,
    /// Zero unless data accesses are being collected.
    pub reads: u8,
    pub writes: u8,
}

const VACANT: Slot = Slot { payer: Payer::VACANT, count: 0, arc: ArcId::NONE, retired: 0, reads: 0, writes: 0 };

/// The slots of every exit, for each [`Payer::way`].
pub type Ways = [Vec<Slot>; Payer::WAYS];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExitKey {
    pub payer: Payer,
    pub exit: u32,
    pub collected: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ExitCount {
    pub key: ExitKey,
    pub count: u64,
}

#[derive(Debug, Default)]
pub struct ExitCounts {
    /// While collection is off, and while it is on.
    banks: [Ways; 2],
    /// The bank, way and exit of each slot in use.
    occupied: Vec<(bool, u8, u32)>,
    spilled: FxHashMap<ExitKey, u64>,
    units_since_spill: usize,
}

impl ExitCounts {
    #[inline(always)]
    pub fn ways(&mut self, collecting: bool) -> &mut Ways {
        &mut self.banks[usize::from(collecting)]
    }

    /// For the slots of all exits with this payer.
    pub fn prefetcher(&self, payer: Payer, collecting: bool) -> Prefetcher<16> {
        Prefetcher::of(&self.banks[usize::from(collecting)][payer.way()])
    }

    /// Whether the slot for `key` is ready for the inner loop.
    #[inline]
    pub fn is_ready(&self, key: ExitKey) -> bool {
        let slot = self.banks[usize::from(key.collected)][key.payer.way()].get(key.exit as usize);
        slot.is_some_and(|slot| slot.payer == key.payer)
    }

    /// The slot for `key`, which is taken from any other payer.
    pub fn claim(&mut self, key: ExitKey, traces: &Traces, counts_accesses: bool) -> &mut Slot {
        let slots = &mut self.banks[usize::from(key.collected)][key.payer.way()];
        if slots.len() <= key.exit as usize {
            slots.resize(traces.exit_count(), VACANT);
        }
        let slot = &mut slots[key.exit as usize];
        if slot.payer == Payer::VACANT {
            self.occupied.push((key.collected, key.payer.way() as u8, key.exit));
            let path = traces.path(key.exit as usize);
            let counted = if key.collected && counts_accesses { path.instructions } else { &[] };
            let count = |wanted| counted.iter().flat_map(|it| it.accesses()).filter(|it| it.0 == wanted).count() as u8;
            *slot = Slot { retired: path.exit.retired, reads: count(Side::Read), writes: count(Side::Write), ..VACANT };
        } else if slot.payer != key.payer {
            *self.spilled.entry(ExitKey { payer: slot.payer, ..key }).or_default() += u64::from(slot.count);
            (slot.count, slot.arc) = (0, ArcId::NONE);
        }
        slot.payer = key.payer;
        slot
    }

    /// Remembers the arc that an exit has opened, if the payer still has the slot.
    pub fn link(&mut self, key: ExitKey, arc: ArcId) {
        let slot = self.ways(key.collected)[key.payer.way()].get_mut(key.exit as usize);
        slot.into_iter().filter(|slot| slot.payer == key.payer).for_each(|slot| slot.arc = arc);
    }

    /// The exit and count of each slot in use.
    pub fn recent(&self) -> impl Iterator<Item = (usize, u32)> {
        self.occupied.iter().map(|&(collected, way, exit)| {
            (exit as usize, self.banks[usize::from(collected)][usize::from(way)][exit as usize].count)
        })
    }

    /// Makes sure that the records in so many units can be counted.
    pub fn expect(&mut self, units: usize) {
        self.units_since_spill += units;
        if self.units_since_spill > UNITS_BETWEEN_SPILLS {
            self.units_since_spill = units;
            self.spilled = self.drain(|_| true).into_iter().fold(FxHashMap::default(), |mut spilled, taken| {
                *spilled.entry(taken.key).or_default() += taken.count;
                spilled
            });
        }
    }

    /// Takes the counts of the chosen payers, and frees their slots. A key may come twice.
    pub fn drain(&mut self, chosen: impl Fn(Payer) -> bool) -> Vec<ExitCount> {
        let spilled = self.spilled.extract_if(|key, _| chosen(key.payer));
        let mut counts: Vec<_> = spilled.map(|(key, count)| ExitCount { key, count }).collect();
        self.spilled.shrink_to(2 * counts.len());
        counts.reserve(self.occupied.len());
        self.occupied.retain(|&(collected, way, exit)| {
            let slot = &mut self.banks[usize::from(collected)][usize::from(way)][exit as usize];
            let stays = !chosen(slot.payer);
            if !stays {
                let Slot { payer, count, .. } = std::mem::replace(slot, VACANT);
                counts.push(ExitCount { key: ExitKey { payer, exit, collected }, count: count.into() });
            }
            stays
        });
        counts
    }
}
