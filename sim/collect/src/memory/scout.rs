//! Plain caches in two halves, so that the first level can run ahead on a thread of its own.

use super::batch::Miss;
use super::flat::{Findings, FirstModels, Flat, serve_miss};
use super::{Memory, Model, strings};
use crate::charges::Charges;
use crate::columns::{Columns, Side};
use crate::traces::{Kind, Record, StreamError, Traces, Variable, kind_of};
use cachemodel::{Address, MissClassifier, OuterLevels, Span};
use events::{GuestAddr, Lanes};
use std::ops::Range;

/// A scan ends after so many misses, and before a string of so many bytes, to keep its list short.
const MANY: usize = 1 << 13;
const LONG_STRING: u64 = 256 << 10;

/// Finds the misses of the first level.
pub struct Scout<'a> {
    flat: &'a mut Flat,
    first: FirstModels<'a>,
    widest: u8,
    line: Option<u64>,
}

/// Finds what those misses cost.
pub struct Server<'a> {
    outer: &'a mut OuterLevels,
    classifier: Option<&'a mut MissClassifier>,
    host: fearless_simd::Level,
}

impl Memory {
    /// `None` unless the caches are plain, and there are no TLBs.
    pub fn halves(&mut self) -> Option<(Scout<'_>, Server<'_>)> {
        let (widest, line) = (self.widest, self.repeatable_bytes());
        let Self { flat: Some(flat), model: Model::Plain(caches), tlbs: None, classifiers, .. } = self else {
            return None;
        };
        let (d1, ll) = classifiers.as_deref_mut().map(|[d1, ll]| (d1, ll)).unzip();
        let first = FirstModels { caches: [&mut caches.i1, &mut caches.d1], classifier: d1 };
        let server = Server { outer: &mut caches.outer, classifier: ll, host: fearless_simd::Level::new() };
        Some((Scout { flat, first, widest, line }, server))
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
        found: &mut Findings,
    ) -> Result<usize, StreamError> {
        while at < end && found.misses.len() < MANY {
            if kind_of(units[at]) != Kind::Variable {
                at = self.flat.list_misses(&mut self.first, traces, units, at..end, found)?;
                continue;
            }
            let record = traces.record(units, at)?;
            if !self.scan_variable((traces, columns), record, at, found)? {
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
        found: &mut Findings,
    ) -> Result<bool, StreamError> {
        let path = traces.path(record.exit());
        let (address, length) = (path.address(0), path.steps[0].length);
        let mut touch = |side, address: GuestAddr, size| {
            let span = Span::new(Address(address.0), size).cut_to(self.widest);
            let is_data = side != Side::Fetch;
            let hit = self.first.caches[usize::from(is_data)].access(span);
            let cause = self.first.classifier.as_mut().filter(|_| is_data).map(|classifier| classifier.access(span));
            if !hit {
                found.misses.push(Miss::new(unit, 0, side, span));
                found.causes.extend(cause);
            }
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
    pub fn serve(&mut self, found: &Findings, units: &[u32], columns: &Columns, charges: &mut Charges) {
        crate::wide::run_pass(
            self.host,
            #[inline(always)]
            || {
                let mut first_causes = found.causes.iter().copied();
                for &miss in &found.misses {
                    let ll = self.classifier.as_deref_mut();
                    let events = serve_miss(miss, self.outer, ll, columns, || first_causes.next());
                    charges.push(miss.charge(units, events));
                }
            },
        );
    }
}
