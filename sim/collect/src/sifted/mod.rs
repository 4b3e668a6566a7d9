//! Plain caches whose D1 is the engine's [`Sieve`].
//!
//! What is left is I1, which follows from the path to each exit, and the levels behind both. A batch of records is
//! [scanned](scan) for misses, which then go through each further step in a short loop of its own. The host can thus
//! wait for the tables of many at once.

mod plans;
mod scan;
mod window;

use crate::Options;
use crate::charges::{Charge, Charges};
use crate::columns::{ColumnSet, Columns, FIRST_MISSES, Side};
use crate::ledger::Books;
use crate::memory::{misses, strings};
use crate::tallies::Slot;
use crate::traces::{StreamError, Traces, exit_of};
use crate::wide::widely;
use cachemodel::{Address, Caches, Level, NumberedCache, OuterLevels, Span, StampedCache};
use callgraph::{MAX_EVENTS, Payer};
use events::{GuestAddr, Rounds, Sieve, StringOp};
use plans::Plans;
use scan::{Found, Scanner};
use std::ops::Range;

const SIDE_BITS: u32 = u64::BITS / 3;

#[derive(Debug)]
pub struct Sifted {
    pub sieve: Sieve,
    caches: Caches,
    host: fearless_simd::Level,
    scanner: Scanner,
    outer: OuterLevels,
    /// How many of the batch's misses have been paid for.
    paid: usize,
    /// Each site that has a payer, and its exit.
    claimed: Vec<(u32, u32)>,
}

impl Sifted {
    /// Empty caches, if nothing needs the accesses that hit D1, or needs to stop within a record.
    pub fn new(options: &Options, generation: u32) -> Option<Self> {
        let wanted = options.caches.filter(|_| options.sieve)?;
        let needs_hits = wanted.line_use || wanted.write_back || wanted.miss_causes || options.tlbs.is_some();
        if needs_hits || options.timeline.is_some() || options.dump_every_bb.is_some() {
            return None;
        }
        let caches @ Caches { d1, .. } = wanted.geometry;
        Some(Self {
            sieve: Sieve::new([d1.sets(), d1.ways(), d1.line_size()], caches.widest_access(), generation)?,
            caches,
            host: fearless_simd::Level::new(),
            scanner: Scanner::new(NumberedCache::new(caches.i1)),
            outer: if wanted.prefetch { OuterLevels::prefetching(&caches) } else { OuterLevels::new(&caches) },
            paid: 0,
            claimed: Vec::new(),
        })
    }

    /// The same contents, for other traces. Counts that were not [booked](Self::book) are left behind.
    pub fn without_plans(&self) -> Self {
        let (scanner, outer) = (Scanner::new(self.scanner.code.clone()), self.outer.clone());
        Self { scanner, outer, paid: 0, claimed: Vec::new(), ..*self }
    }

    pub fn add_misses(&mut self, misses: &[[u32; 3]]) {
        self.scanner.add_misses(misses);
    }

    /// Finds what each miss costs, in the records that [`Scanner::scan`] takes. Returns the unit after them.
    pub fn simulate(
        &mut self,
        (traces, books): (&Traces, &mut impl Books),
        slots: *const Slot,
        units: &[u32],
        batch: Range<usize>,
    ) -> Result<usize, StreamError> {
        if self.scanner.plans.is_full() {
            self.book(traces, books);
            self.scanner.plans = Plans::default();
        }
        self.paid = 0;
        let end = widely!(self.host, self.scanner.scan((traces, &self.caches), slots, units, batch));
        let serve = |found: &mut Found, level| found.level = level;
        self.outer.access_all(&mut self.scanner.found, Found::span, serve);
        end
    }

    /// Turns the batch's misses into charges, which can be of any events.
    pub fn list_charges(&mut self, units: &[u32], columns: &Columns, charges: &mut Charges) {
        let unpaid = std::mem::replace(&mut self.paid, self.scanner.found.len())..;
        self.scanner.found[unpaid].iter().for_each(|found| charges.push(self.charge(found, units, columns)));
    }

    #[inline(always)]
    fn charge(&self, found: &Found, units: &[u32], columns: &Columns) -> Charge {
        let site = &self.scanner.plans.sites[found.site as usize];
        let (exit, data) = (exit_of(units[found.unit as usize]) as u32, GuestAddr(found.address.0));
        let (columns, data) = (misses(columns, site.side, found.level), (site.side != Side::Fetch).then_some(data));
        Charge { unit: found.unit, exit, instruction: site.instruction, columns, data }
    }

    /// The unit of the next miss to be paid for, or a number beyond any.
    #[inline(always)]
    pub fn next_unit(&self) -> usize {
        self.scanner.found.get(self.paid).map_or(usize::MAX, |found| found.unit as usize)
    }

    /// Passes over the misses of the records before unit `end`.
    pub fn skip(&mut self, end: usize) {
        self.paid += self.scanner.found[self.paid..].iter().take_while(|found| (found.unit as usize) < end).count();
    }

    /// Has `payer` pay for them, if only the events of plain caches are counted. It keeps count itself of what LL serves
    /// a site's usual payer, and gives the rest to `other`.
    #[inline(always)]
    pub fn settle(
        &mut self,
        (units, end): (&[u32], usize),
        (payer, columns): (Payer, &Columns),
        totals: &mut [u64; MAX_EVENTS],
        mut other: impl FnMut(Charge, &mut [u64; MAX_EVENTS]),
    ) {
        loop {
            let (sites, unpaid) = (&mut self.scanner.plans.sites[..], &self.scanner.found[self.paid..]);
            let is_due = |found: &&Found| (found.unit as usize) < end;
            // The counts of the three sides share a register.
            let mut counts = 0u64;
            let mut is_kept = |found: &&Found| {
                let site = &mut sites[found.site as usize];
                let is_kept = site.payer == payer && found.level == Level::Last && site.count < u32::MAX;
                if is_kept {
                    site.count += 1;
                    counts += 1 << (SIDE_BITS * site.side as u32);
                }
                is_kept
            };
            let unpaid = &unpaid[..unpaid.len().min((1 << SIDE_BITS) - 1)];
            let kept = unpaid.iter().take_while(|found| is_due(found) && is_kept(found)).count();
            for (side, total) in (0..3).zip(&mut totals[FIRST_MISSES..]) {
                *total += (counts >> (SIDE_BITS * side)) % (1 << SIDE_BITS);
            }
            self.paid += kept;
            let Some(found) = self.scanner.found.get(self.paid).filter(is_due) else { return };
            let charge = self.charge(found, units, columns);
            let site = &mut self.scanner.plans.sites[found.site as usize];
            if site.payer == Payer::VACANT {
                site.payer = payer;
                self.claimed.push((found.site, charge.exit));
            }
            self.paid += 1;
            other(charge, totals);
        }
    }

    /// Moves the counts that it has kept to `books`.
    pub fn book(&mut self, traces: &Traces, books: &mut impl Books) {
        for (site, exit) in self.claimed.drain(..) {
            let site = &mut self.scanner.plans.sites[site as usize];
            let (payer, count) = (std::mem::replace(&mut site.payer, Payer::VACANT), std::mem::take(&mut site.count));
            if count > 0 {
                let place = traces.path(exit as usize).place(site.instruction.into());
                books.cost_at(payer, place)[FIRST_MISSES + site.side as usize] += u64::from(count);
            }
        }
    }

    /// Serves the rounds of a long string whose misses the engine has not reported. `pay` gets the events of each.
    pub fn serve_rest(
        &mut self,
        (op, rounds): (StringOp, &Rounds),
        columns: &Columns,
        mut pay: impl FnMut(ColumnSet, GuestAddr),
    ) {
        let Some(head) = self.sieve.head_of_long_string(op, rounds) else { return };
        let (mut d1, line) = (StampedCache::new(self.caches.d1), Some(1 << self.caches.widest_access().ilog2()));
        for (part, is_reported) in [(rounds.first(head), true), (rounds.after(head), false)] {
            strings::walk((GuestAddr(0), 1), (op, &part, columns), line, |side, address, size| {
                let span = Span::new(Address(address.0), size);
                let hit = side == Side::Fetch || d1.access(span);
                if !hit && !is_reported {
                    pay(misses(columns, side, self.outer.access(span)), address);
                }
                hit
            });
        }
    }
}
