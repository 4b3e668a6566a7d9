//! Simulates the caches and TLBs, for `--cache-sim` and the options that build on it.
//!
//! Accesses reach them in one of two ways, which give the same result. Either the program's own process runs D1 and
//! reports its misses ([`sieve`]), or the records carry every address ([`addresses`]).

mod addresses;
mod columns;
mod description;
mod paths;
mod sieve;
mod strings;

pub use columns::events;

use super::model::Model;
use crate::code::Setup;
use crate::columns::Columns;
use addresses::AddressCaches;
use columns::CacheColumns;
use sieve::SieveCaches;

/// Chooses the way. The sieve is faster, but it hides the hits, and cannot stop in the middle of a record.
pub fn create(Setup { options, more, .. }: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    let (caches, columns) = (options.caches?, CacheColumns::new(columns));
    let needs_hits = caches.line_use || caches.write_back || caches.miss_causes || options.tlbs.is_some();
    let stops_within_records = options.timeline.is_some() || options.dump_every_bb.is_some();
    let may_use_sieve = options.sieve && !needs_hits && !more.needs_addresses() && !stops_within_records;
    Some(match may_use_sieve.then(|| SieveCaches::new(caches, columns, 0)).flatten() {
        Some(with_sieve) => Box::new(with_sieve),
        None => Box::new(AddressCaches::new(caches, options.tlbs, columns)),
    })
}
