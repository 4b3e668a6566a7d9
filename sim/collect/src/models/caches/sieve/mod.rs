//! Plain caches whose D1 is the engine's [`Sieve`].
//!
//! What is left is I1, which follows from the path to each exit, and the levels behind both. A batch of records is
//! [scanned](scan) for misses, which then go through each further step in a short loop of its own. The host can thus
//! wait for the tables of many at once.

mod plans;
mod scan;
mod window;

use super::columns::CacheColumns;
use super::description::describe;
use super::strings;
use crate::code::{Catalog, Side, StreamError};
use crate::models::charges::{Charge, Charges};
use crate::models::model::{Batch, Context, Located, Model, Needs};
use crate::options::CacheOptions;
use crate::simd::with_simd;
use cachemodel::{Address, Caches, NumberedCache, OuterLevels, Span, StampedCache};
use callgraph::Partition;
use callgraph::profile::Profile;
use events::{GuestAddr, Lanes, Rounds, Sieve, StringOp, VectorOp};
use scan::Scanner;

#[derive(Debug)]
pub struct SieveCaches {
    options: CacheOptions,
    columns: CacheColumns,
    sieve: Sieve,
    /// How often the caches have been emptied. The engine empties D1 when this changes.
    generation: u32,
    simd: fearless_simd::Level,
    scanner: Scanner,
    outer: OuterLevels,
}

impl SieveCaches {
    /// Empty caches, if an engine can run a D1 of this shape.
    pub fn new(options: CacheOptions, columns: CacheColumns, generation: u32) -> Option<Self> {
        let caches @ Caches { d1, .. } = options.geometry;
        Some(Self {
            options,
            columns,
            sieve: Sieve::new([d1.sets(), d1.ways(), d1.line_size()], caches.widest_access(), generation)?,
            generation,
            simd: fearless_simd::Level::new(),
            scanner: Scanner::new(NumberedCache::new(caches.i1)),
            outer: if options.prefetch { OuterLevels::prefetching(&caches) } else { OuterLevels::new(&caches) },
        })
    }
}

impl Model for SieveCaches {
    fn needs(&self) -> Needs {
        Needs { records: true, sieve: Some(self.sieve), ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { scanner: Scanner::new(self.scanner.i1.clone()), outer: self.outer.clone(), ..*self })
    }

    fn exec(&mut self) {
        self.stop();
    }

    fn restart(&mut self) {
        self.scanner = Scanner::new(self.scanner.i1.clone());
    }

    fn stop(&mut self) {
        let emptied = Self::new(self.options, self.columns, self.generation.wrapping_add(1));
        *self = emptied.expect("the shape of D1 has not changed");
    }

    fn sieve_missed(&mut self, misses: &[[u32; 3]]) {
        self.scanner.add_misses(misses);
    }

    /// It also takes a first record that is a string or vector instruction, since the sieve reports its misses too.
    fn simulate(&mut self, batch: &Batch<'_>, out: &mut Charges, _: &mut Context<'_>) -> Result<usize, StreamError> {
        let first = out.all().len();
        let end = with_simd!(self.simd, self.scanner.scan(batch, &self.options.geometry, out));
        let span = |miss: &Charge| Span::new(Address(miss.address.0), miss.size);
        let served = |miss: &mut Charge, level| miss.events = self.columns.misses(miss.side, level);
        self.outer.access_all(&mut out.all()[first..], span, served);
        end
    }

    /// The engine reports the misses of only the head of a long string, so those of the rest are worked out here.
    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        strings::charge_accesses(instruction.place, op, rounds, &self.columns, context);
        let Some(head) = self.sieve.head_of_long_string(op, rounds) else { return };
        let caches = &self.options.geometry;
        let (mut d1, line) = (StampedCache::new(caches.d1), Some(1 << caches.widest_access().ilog2()));
        for (part, is_reported) in [(rounds.first(head), true), (rounds.after(head), false)] {
            strings::walk(instruction, op, &part, line, |side, address: GuestAddr, size| {
                let span = Span::new(Address(address.0), size);
                let hit = side == Side::Fetch || d1.access(span);
                if !hit && !is_reported {
                    let events = self.columns.misses(side, self.outer.access(span));
                    context.charge_access(instruction.place, events, Some(address));
                }
                hit
            });
        }
    }

    fn vector(&mut self, instruction: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        let column = self.columns.accesses[Side::of_operand(op.access.kind) as usize];
        context.costs.charge(instruction.place, column, lanes.addresses(op).count() as u64);
    }

    fn write(&mut self, _: Partition, _: &mut Catalog, profile: &mut Profile) {
        describe(&self.options.geometry, None, &mut profile.header);
    }
}
