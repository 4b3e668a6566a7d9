//! Values for ranges of guest addresses, where a new range replaces what it covers.

use crate::GuestAddr;
use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint ranges, stored as start to end and value.
#[derive(Clone, Debug)]
pub(crate) struct RangeMap<T>(BTreeMap<GuestAddr, (GuestAddr, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> RangeMap<T> {
    pub(crate) fn insert(&mut self, range: Range<GuestAddr>, value: T) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.0.insert(range.start, (range.end, value));
        }
    }

    pub(crate) fn remove(&mut self, range: Range<GuestAddr>) {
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

    pub(crate) fn get(&self, address: GuestAddr) -> Option<(Range<GuestAddr>, &T)> {
        let (&start, (end, value)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some((start..*end, value))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Range<GuestAddr>, &T)> {
        self.0.iter().map(|(&start, (end, value))| (start..*end, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_value_for_each_address() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut naive) = (RangeMap::default(), [None; 64]);
        for step in 0..2000 {
            let (start, end) = (random.usize(..64), random.usize(..=64));
            let value = random.bool().then_some(step);
            let range = GuestAddr(start as u64)..GuestAddr(end as u64);
            match value {
                Some(value) => map.insert(range, value),
                None => map.remove(range),
            }
            naive[start..end.max(start)].fill(value);
            for (address, expected) in (0..).zip(naive) {
                assert_eq!(map.get(GuestAddr(address)).map(|(_, &value)| value), expected);
            }
        }
    }
}
