//! Sums self costs by place, and gives them back in order. Most places have neighbours, so few need sorting.

use crate::{Place, Rows};
use rustc_hash::FxHashMap;

/// The bytes of code in a [`Block`].
const BLOCK: u64 = u64::BITS as u64;

struct Block {
    start: Place,
    /// A bit for each byte that has a row.
    used: u64,
    rows: [u16; BLOCK as usize],
}

pub(super) struct Batch {
    blocks: Vec<Block>,
    indices: FxHashMap<Place, usize>,
    /// The index of the block that was used last, which usually holds the next place too.
    latest: usize,
    /// Room for sorting `indices`.
    order: Vec<(Place, usize)>,
    rows: Rows,
    len: u16,
}

impl Batch {
    const MOST_PLACES: u16 = 4096;

    pub fn new(events: usize) -> Self {
        let (blocks, indices, order) = Default::default();
        Self { blocks, indices, order, latest: 0, rows: Rows::new(events), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len == Self::MOST_PLACES
    }

    pub fn has(&self, place: Place) -> bool {
        let (start, byte) = split(place);
        self.indices.get(&start).is_some_and(|&index| self.blocks[index].used & 1 << byte != 0)
    }

    /// The sums of a place. The batch must not be full.
    #[inline(always)]
    pub fn sums(&mut self, place: Place) -> &mut [u64] {
        let (start, byte) = split(place);
        if self.blocks.get(self.latest).is_none_or(|block| block.start != start) {
            self.enter(start);
        }
        let block = &mut self.blocks[self.latest];
        if block.used & 1 << byte != 0 {
            return self.rows.row_mut(block.rows[byte].into());
        }
        (block.used, block.rows[byte], self.len) = (block.used | 1 << byte, self.len, self.len + 1);
        self.rows.push()
    }

    #[inline(never)]
    fn enter(&mut self, start: Place) {
        self.latest = *self.indices.entry(start).or_insert_with(|| {
            self.blocks.push(Block { start, used: 0, rows: [0; _] });
            self.blocks.len() - 1
        });
    }

    /// Hands `take` each place that has any cost, lowest first, and empties the batch.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(Place, &[u64])) {
        self.order.extend(self.indices.drain());
        self.order.sort_unstable_by_key(|&(start, _)| start);
        for (start, index) in self.order.drain(..) {
            let Block { mut used, ref rows, .. } = self.blocks[index];
            while used != 0 {
                let byte = used.trailing_zeros();
                let row = self.rows.row(rows[byte as usize].into());
                if row.iter().any(|&cost| cost != 0) {
                    take(start.offset(byte as i32), row);
                }
                used &= used - 1;
            }
        }
        self.blocks.clear();
        self.rows.clear();
        self.len = 0;
    }
}

/// The start of a place's block, and the byte within that.
#[inline(always)]
fn split(place: Place) -> (Place, usize) {
    (Place::new(place.object(), place.address() / BLOCK * BLOCK), (place.address() % BLOCK) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn sums_and_order_are_those_of_a_map() {
        let (mut random, mut batch) = (fastrand::Rng::with_seed(1), Batch::new(2));
        for span in [10, 1000, 100_000] {
            let (mut expected, mut found) = (BTreeMap::<Place, Vec<u64>>::new(), Vec::new());
            for _ in 0..Batch::MOST_PLACES {
                let (place, column) = (Place::new(random.u16(..3), random.u64(..span)), random.usize(..2));
                assert_eq!(batch.has(place), expected.contains_key(&place));
                batch.sums(place)[column] += 1;
                expected.entry(place).or_insert(vec![0; 2])[column] += 1;
            }
            batch.drain(|place, row| found.push((place, row.to_vec())));
            assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
