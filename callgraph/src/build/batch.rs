//! Sums self costs by place, and gives them back in order. Most places have neighbours, so few need sorting.

use crate::Place;
use rustc_hash::FxHashMap;

/// The bytes of code in a [`Block`].
const BLOCK: usize = 256;
const WORD: usize = u64::BITS as usize;

struct Block {
    start: Place,
    /// A bit for each byte that has a row.
    used: [u64; BLOCK / WORD],
    /// The row of each byte, from 1 on; 0 for none.
    rows: [u16; BLOCK],
}

#[derive(Default)]
struct Blocks {
    list: Vec<Block>,
    indices: FxHashMap<Place, usize>,
}

impl Blocks {
    #[inline(never)]
    fn starting_at(&mut self, start: Place) -> &mut Block {
        let index = *self.indices.entry(start).or_insert_with(|| {
            self.list.push(Block { start, used: [0; _], rows: [0; _] });
            self.list.len() - 1
        });
        &mut self.list[index]
    }
}

#[derive(Default)]
pub(super) struct Batch {
    blocks: Blocks,
    events: usize,
    /// Row after row. Those beyond `len` are zero.
    cells: Vec<u64>,
    len: u16,
    // Room for what `drain` works out.
    order: Vec<(Place, usize)>,
    places: Vec<Place>,
    rows: Vec<u16>,
}

/// The places of a batch that have any cost, lowest first.
pub(super) struct Sums<'a> {
    pub places: &'a [Place],
    rows: &'a [u16],
    cells: &'a [u64],
    events: usize,
}

impl Sums<'_> {
    /// The costs of each place.
    #[inline]
    pub fn costs(&self) -> impl Iterator<Item = &[u64]> {
        self.rows.iter().map(|&row| &self.cells[usize::from(row) * self.events..][..self.events])
    }
}

impl Batch {
    const MOST_PLACES: u16 = 4096;

    pub fn new(events: usize) -> Self {
        Self { events, ..Self::default() }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= Self::MOST_PLACES
    }

    pub fn has(&self, place: Place) -> bool {
        let (start, byte) = split(place);
        self.blocks.indices.get(&start).is_some_and(|&index| self.blocks.list[index].rows[byte] != 0)
    }

    /// The sums of a place. The batch must not be full.
    pub fn sums(&mut self, place: Place) -> &mut [u64] {
        self.make_room(1);
        let (start, byte) = split(place);
        let row = self.blocks.starting_at(start).row(byte, &mut self.len);
        &mut self.cells[row * self.events..][..self.events]
    }

    /// Has `add` add each item to the sums of its place. The batch must not be full.
    #[inline(always)]
    pub fn add_all<T>(&mut self, items: impl ExactSizeIterator<Item = (Place, T)>, add: impl Fn(&mut [u64], T)) {
        self.make_room(items.len());
        let (cells, events, mut len, mut latest) = (&mut self.cells[..], self.events, self.len, None::<&mut Block>);
        for (place, item) in items {
            let (start, byte) = split(place);
            let block = match latest {
                Some(block) if block.start == start => block,
                _ => self.blocks.starting_at(start),
            };
            add(&mut cells[block.row(byte, &mut len) * events..][..events], item);
            latest = Some(block);
        }
        self.len = len;
    }

    #[inline]
    fn make_room(&mut self, places: usize) {
        assert!(places <= Self::MOST_PLACES.into(), "places come a few at a time");
        let needed = (1 + usize::from(self.len) + places) * self.events;
        if self.cells.len() < needed {
            self.cells.resize(needed.next_power_of_two(), 0);
        }
    }

    /// Hands `take` the sums, and empties the batch.
    #[inline(always)]
    pub fn drain(&mut self, take: impl FnOnce(Sums<'_>)) {
        self.sort();
        take(Sums { places: &self.places, rows: &self.rows, cells: &self.cells, events: self.events });
        self.cells.iter_mut().take((1 + usize::from(self.len)) * self.events).for_each(|cell| *cell = 0);
        self.len = 0;
    }

    /// Empties the blocks into `places` and `rows`.
    fn sort(&mut self) {
        self.order.extend(self.blocks.indices.drain());
        self.order.sort_unstable_by_key(|&(start, _)| start);
        self.places.resize(self.len.into(), Place::default());
        self.rows.resize(self.len.into(), 0);
        let (places, rows, cells, mut found) = (&mut self.places[..], &mut self.rows[..], &self.cells[..], 0);
        for (start, index) in self.order.drain(..) {
            let block = &self.blocks.list[index];
            for (word, mut used) in block.used.into_iter().enumerate() {
                while used != 0 {
                    let byte = word * WORD + used.trailing_zeros() as usize;
                    (places[found], rows[found], used) =
                        (start.offset(byte as i32), block.rows[byte], used & (used - 1));
                    let costs = &cells[usize::from(block.rows[byte]) * self.events..][..self.events];
                    found += usize::from(costs.iter().any(|&cost| cost != 0));
                }
            }
        }
        self.places.truncate(found);
        self.rows.truncate(found);
        self.blocks.list.clear();
    }
}

impl Block {
    /// The row of a byte, which is the one after `last` if it has none. That is hard to predict, so there is no branch.
    #[inline(always)]
    fn row(&mut self, byte: usize, last: &mut u16) -> usize {
        let is_new = self.rows[byte] == 0;
        *last += u16::from(is_new);
        self.rows[byte] = std::hint::select_unpredictable(is_new, *last, self.rows[byte]);
        self.used[byte / WORD] |= 1 << (byte % WORD);
        self.rows[byte].into()
    }
}

/// The start of a place's block, and the byte within that.
#[inline(always)]
fn split(place: Place) -> (Place, usize) {
    let byte = place.address() % BLOCK as u64;
    (Place::new(place.object(), place.address() - byte), byte as usize)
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
            for _ in 0..Batch::MOST_PLACES / 2 {
                let (place, column) = (Place::new(random.u16(..3), random.u64(..span)), random.usize(..2));
                assert_eq!(batch.has(place), expected.contains_key(&place));
                batch.sums(place)[column] += 1;
                let near = (0..random.i32(0..3)).map(|step| (place.offset(100 * step), step as u64));
                batch.add_all(near.clone(), |row, amount| row[0] += amount);
                near.for_each(|(place, amount)| expected.entry(place).or_insert(vec![0; 2])[0] += amount);
                expected.entry(place).or_insert(vec![0; 2])[column] += 1;
            }
            batch.drain(|sums| found.extend(sums.places.iter().copied().zip(sums.costs().map(Vec::from))));
            assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
