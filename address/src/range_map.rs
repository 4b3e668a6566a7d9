//! Values for ranges of guest addresses, where a new range replaces what it covers.

use crate::GuestAddr;
use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint ranges, each with a value.
///
/// Both pieces of a range that is split get the same value, so a value must not depend on where its range starts.
/// For a mapped file, store the address at which offset 0 would be, and not the offset.
#[derive(Clone, Debug)]
pub struct RangeMap<T>(BTreeMap<GuestAddr, (GuestAddr, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> RangeMap<T> {
    /// Gives `range` a value, in place of whatever it covers.
    pub fn insert(&mut self, range: Range<GuestAddr>, value: T) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.0.insert(range.start, (range.end, value));
        }
    }

    /// Like [`Self::insert`], but the range becomes one with neighbours that have an equal value.
    pub fn insert_and_join(&mut self, range: Range<GuestAddr>, value: T)
    where
        T: PartialEq,
    {
        if !range.is_empty() {
            let equal_at = |address| self.get(address).filter(|(_, other)| **other == value).map(|(range, _)| range);
            let start = equal_at(range.start - 1).map_or(range.start, |below| below.start);
            let end = equal_at(range.end).map_or(range.end, |above| above.end);
            self.insert(start..end, value);
        }
    }

    /// Forgets `range`. What lies on either side of it stays.
    pub fn remove(&mut self, range: Range<GuestAddr>) {
        if !range.is_empty() {
            self.split_at(range.start);
            self.split_at(range.end);
            self.0.extract_if(range, |_, _| true).for_each(drop);
        }
    }

    fn split_at(&mut self, address: GuestAddr) {
        if let Some((_, (end, value))) = self.0.range_mut(..address).next_back()
            && *end > address
        {
            let upper = (std::mem::replace(end, address), value.clone());
            self.0.insert(address, upper);
        }
    }

    /// The range that contains `address`.
    pub fn get(&self, address: GuestAddr) -> Option<(Range<GuestAddr>, &T)> {
        let (&start, (end, value)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some((start..*end, value))
    }

    /// All ranges, by address.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Range<GuestAddr>, &T)> {
        self.0.iter().map(|(&start, (end, value))| (start..*end, value))
    }

    /// The parts of ranges that lie in `range`, by address.
    pub fn within(&self, range: Range<GuestAddr>) -> impl DoubleEndedIterator<Item = (Range<GuestAddr>, &T)> {
        let first = self.get(range.start).map_or(range.start, |(around, _)| around.start);
        let starts = if range.is_empty() { first..first } else { first..range.end };
        self.0.range(starts).map(move |(&start, (end, value))| (start.max(range.start)..range.end.min(*end), value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: usize = 64;

    fn any_range(random: &mut fastrand::Rng) -> (Range<usize>, Range<GuestAddr>) {
        let (start, end) = (random.usize(..SIZE), random.usize(..=SIZE));
        (start..end.max(start), GuestAddr(start as u64)..GuestAddr(end as u64))
    }

    fn by_address<'a>(ranges: impl Iterator<Item = (Range<GuestAddr>, &'a u8)>) -> [Option<u8>; SIZE] {
        let mut values = [None; SIZE];
        ranges.for_each(|(range, &value)| values[range.start.0 as usize..range.end.0 as usize].fill(Some(value)));
        values
    }

    #[test]
    fn equals_a_value_for_each_address() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut joined, mut naive) = (RangeMap::default(), RangeMap::default(), [None; SIZE]);
        for _ in 0..2000 {
            let ((indices, range), value) = (any_range(&mut random), random.bool().then(|| random.u8(..3)));
            naive[indices].fill(value);
            if let Some(value) = value {
                map.insert(range.clone(), value);
                joined.insert_and_join(range, value);
            } else {
                map.remove(range.clone());
                joined.remove(range);
            }
            for (address, expected) in (0..).zip(naive) {
                assert_eq!(map.get(GuestAddr(address)).map(|(_, &value)| value), expected);
            }
            assert_eq!(by_address(joined.iter()), naive);
            assert_eq!(joined.iter().count(), naive.chunk_by(|a, b| a == b).filter(|run| run[0].is_some()).count());

            let (indices, range) = any_range(&mut random);
            let inside = std::array::from_fn(|index| naive[index].filter(|_| indices.contains(&index)));
            assert_eq!(by_address(map.within(range.clone())), inside);
            assert!(map.within(range).all(|(part, _)| !part.is_empty()));
        }
    }
}
