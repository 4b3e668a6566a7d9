//! Plain caches in two halves, so that the first level can run ahead on a thread of its own.

use super::batch::Miss;
use super::flat::Flat;
use super::{Memory, Model, strings};
use crate::charges::Charges;
use crate::columns::{Columns, Side};
use crate::traces::{Kind, Record, StreamError, Traces, Variable, kind_of};
use cachemodel::{Address, OuterLevels, Span, StampedCache};
use events::{GuestAddr, Lanes};
use std::ops::Range;

/// A scan ends after so many misses, and before a string of so many bytes, to keep its list short.
const MANY: usize = 1 << 13;
const LONG_STRING: u64 = 256 << 10;

/// Finds the misses of the first level.
pub struct Scout<'a> {
    flat: &'a mut Flat,
    /// I1 and D1.
    first: [&'a mut StampedCache; 2],
    widest: u8,
    line: Option<u64>,
}

/// Finds what those misses cost.
pub struct Server<'a> {
    outer: &'a mut OuterLevels,
    host: fearless_simd::Level,
}

impl Memory {
    /// `None` unless the caches are plain, and all that is simulated.
    pub fn halves(&mut self) -> Option<(Scout<'_>, Server<'_>)> {
        let (widest, line) = (self.widest, self.repeatable_bytes());
        let Self { flat: Some(flat), model: Model::Plain(caches), tlbs: None, classifiers: None, .. } = self else {
            return None;
        };
        let server = Server { outer: &mut caches.outer, host: fearless_simd::Level::new() };
        Some((Scout { flat, first: [&mut caches.i1, &mut caches.d1], widest, line }, server))
    }
}

impl Scout<'_> {
    /// Lists the misses of some records that begin in `range`. Returns the unit after them, which is the start of the
    /// range if the first is one that it cannot take.
    pub fn scan(
        &mut self,
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        Range { start: mut at, end }: Range<usize>,
        misses: &mut Vec<Miss>,
    ) -> Result<usize, StreamError> {
        while at < end && misses.len() < MANY {
            if kind_of(units[at]) != Kind::Variable {
                let [i1, d1] = &mut self.first;
                at = self.flat.list_misses([i1, d1], traces, units, at..end, misses)?;
                continue;
            }
            let record = traces.record(units, at)?;
            if !self.scan_variable((traces, columns), record, at, misses)? {
                break;
            }
            at = record.end;
        }
        Ok(at)
    }

    /// Returns whether it has taken the record.
    fn scan_variable(
        &mut self,
        (traces, columns): (&Traces, &Columns),
        record: Record,
        unit: usize,
        misses: &mut Vec<Miss>,
    ) -> Result<bool, StreamError> {
        let path = traces.path(record.exit());
        let (address, length) = (path.address(0), path.steps[0].length);
        let mut touch = |side, address: GuestAddr, size| {
            let span = Span::new(Address(address.0), size).cut_to(self.widest);
            let hit = self.first[usize::from(side != Side::Fetch)].access(span);
            misses.extend((!hit).then_some(Miss::new(unit, 0, side, span)));
            hit
        };
        match traces.variable(record.exit()) {
            Variable::Repeat(op) => match strings::rounds(op, &record)? {
                rounds if rounds.count * u64::from(op.size) > LONG_STRING => return Ok(false),
                rounds => strings::walk((address, length), (op, &rounds, columns), self.line, touch),
            },
            Variable::Vector(op) => {
                touch(Side::Fetch, address, length);
                for lane in Lanes(record.last_words()).addresses(op) {
                    touch(columns.side(op.access.kind), lane, op.access.size.max(1));
                }
            }
        }
        Ok(true)
    }
}

impl Server<'_> {
    pub fn serve(&mut self, misses: &[Miss], units: &[u32], columns: &Columns, charges: &mut Charges) {
        super::flat::run_pass(
            self.host,
            #[inline(always)]
            || {
                for miss in misses {
                    charges.push(miss.charge(units, super::misses(columns, miss.side, self.outer.access(miss.span()))));
                }
            },
        );
    }
}
