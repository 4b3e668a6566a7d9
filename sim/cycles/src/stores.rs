//! The stores that have not reached the cache yet.

use crate::parameters::{FAILED_FORWARDING, FORWARDING, STORE_BUFFER};
use crate::time::{Slots, slots};
use cachemodel::Span;

const GRANULE: u64 = 4;
const GRANULES: usize = 256;
const RING: usize = STORE_BUFFER.next_power_of_two();

#[derive(Clone, Copy, Debug, Default)]
struct Store {
    start: u64,
    end: u64,
    /// When its data is known.
    ready: Slots,
    /// When that is in the cache.
    written: Slots,
}

#[derive(Clone, Debug)]
pub struct StoreBuffer {
    /// The newest store to each few bytes, by the low bits of their address.
    newest: [Store; GRANULES],
    /// When each of the last stores is in the cache.
    written: [Slots; RING],
    count: usize,
}

impl Default for StoreBuffer {
    fn default() -> Self {
        Self { newest: [Store::default(); GRANULES], written: [0; RING], count: 0 }
    }
}

impl StoreBuffer {
    /// When there is room for another store.
    #[inline(always)]
    pub fn has_room_at(&self) -> Slots {
        self.written[self.count.wrapping_sub(STORE_BUFFER) % RING]
    }

    /// When all stores are in the cache.
    #[inline(always)]
    pub fn is_empty_at(&self) -> Slots {
        self.written[self.count.wrapping_sub(1) % RING]
    }

    /// Adds a store whose data is known at `ready`, and which could be written at `writable` but for those before it.
    #[inline(always)]
    pub fn add(&mut self, Span { address, size }: Span, ready: Slots, writable: Slots) {
        let written = writable.max(self.is_empty_at()) + slots(1);
        self.written[self.count % RING] = written;
        self.count += 1;
        let store = Store { start: address.0, end: address.0.wrapping_add(size.into()), ready, written };
        let [first, last] = [store.start, store.end.wrapping_sub(1)].map(|byte| (byte / GRANULE) as usize);
        (self.newest[first % GRANULES], self.newest[last % GRANULES]) = (store, store);
        if size > 8 {
            (first + 1..last).for_each(|granule| self.newest[granule % GRANULES] = store);
        }
    }

    /// When a load that starts at `start` has its data, if that comes from a store.
    #[inline(always)]
    pub fn forward(&self, Span { address, size }: Span, start: Slots) -> Option<Slots> {
        let store = &self.newest[(address.0 / GRANULE) as usize % GRANULES];
        let end = address.0.wrapping_add(size.into());
        let is_source = (store.written > start) & (store.start < end) & (address.0 < store.end);
        let is_whole = (store.start <= address.0) & (end <= store.end);
        let latency = if is_whole { FORWARDING } else { FORWARDING + FAILED_FORWARDING };
        is_source.then_some(store.ready.max(start) + slots(latency))
    }
}
