//! What the models have found in a batch of records, waiting for the call graph to say who pays.

use super::cycle_charges::CycleCharges;
use super::sites::{SiteId, Sites};
use crate::code::Side;
use crate::columns::ColumnSet;
use events::GuestAddr;

/// One of each of some events, at one site in one record.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub events: ColumnSet,
    /// The address and size of the access, if it is for one.
    pub address: GuestAddr,
    pub size: u8,
    /// [`Side::Fetch`] for anything but a data access.
    pub side: Side,
    pub site: SiteId,
    /// The units from the start of the batch to the record.
    pub offset: u16,
}

impl Charge {
    const BLANK: Self = Self::new(ColumnSet::EMPTY, SiteId(0), 0);

    /// A charge that is not for a data access.
    #[inline(always)]
    pub const fn new(events: ColumnSet, site: SiteId, offset: usize) -> Self {
        Self { events, address: GuestAddr(0), size: 0, side: Side::Fetch, site, offset: offset as u16 }
    }

    /// What a data access touched.
    #[inline(always)]
    pub fn data(&self) -> Option<GuestAddr> {
        (self.side != Side::Fetch).then_some(self.address)
    }
}

/// The charges of one batch, as a queue in the order of their records.
#[derive(Debug, Default)]
pub struct Charges {
    pub sites: Sites,
    /// Only the first `length` are charges. The rest is room that need not be filled again for each batch.
    list: Vec<Charge>,
    length: usize,
    taken: usize,
    first_unit: usize,
    pub cycles: CycleCharges,
}

impl Charges {
    /// No record of a batch begins after so many units.
    pub const BATCH_UNITS: usize = 1 << 13;

    pub fn begin_batch(&mut self, first_unit: usize) {
        (self.length, self.taken, self.first_unit) = (0, 0, first_unit);
        self.cycles.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, charge: Charge) {
        self.room(1)[0] = charge;
        self.length += 1;
    }

    /// Room for so many more charges, for a loop that is too hot for [`Self::push`]. See [`Self::filled`].
    #[inline(always)]
    pub fn room(&mut self, count: usize) -> &mut [Charge] {
        if self.list.len() < self.length + count {
            self.list.resize(self.length + count, Charge::BLANK);
        }
        &mut self.list[self.length..][..count]
    }

    /// Adds the first so many charges in the room.
    #[inline(always)]
    pub fn filled(&mut self, count: usize) {
        self.length += count;
    }

    /// All charges of the batch.
    #[inline(always)]
    pub fn all(&mut self) -> &mut [Charge] {
        &mut self.list[..self.length]
    }

    /// Restores the order after a second pass over the batch has added its charges.
    pub fn sort(&mut self) {
        self.all().sort_by_key(|charge| charge.offset);
    }

    /// The unit of the record of the next charge, or a number beyond any.
    #[inline(always)]
    pub fn next_unit(&self) -> usize {
        let mut next = self.list[..self.length].get(self.taken).map(|charge| charge.offset);
        if let Some(offset) = self.cycles.next_offset() {
            next = Some(offset.min(next.unwrap_or(u16::MAX)));
        }
        next.map_or(usize::MAX, |offset| self.first_unit + usize::from(offset))
    }

    /// The units from the start of the batch to `unit`.
    #[inline(always)]
    pub fn offset_of(&self, unit: usize) -> usize {
        unit.saturating_sub(self.first_unit)
    }

    /// Takes the charges of the records before unit `end`, and hands each to `take`.
    #[inline(always)]
    pub fn take_before(&mut self, end: usize, mut take: impl FnMut(&Charge)) {
        let (end, mut taken) = (self.offset_of(end), self.taken);
        while let Some(charge) = self.list[..self.length].get(taken).filter(|it| usize::from(it.offset) < end) {
            take(charge);
            taken += 1;
        }
        self.taken = taken;
    }
}
