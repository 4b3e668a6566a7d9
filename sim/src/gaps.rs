//! The free parts of an address space, kept so that finding room does not take longer as mappings grow in number.

use events::GuestAddr;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Gaps {
    /// The end of each gap, by its start. No two touch.
    ends: BTreeMap<GuestAddr, GuestAddr>,
    by_size: BTreeSet<(u64, GuestAddr)>,
}

impl Default for Gaps {
    fn default() -> Self {
        let mut gaps = Self { ends: BTreeMap::new(), by_size: BTreeSet::new() };
        gaps.add(GuestAddr(0)..GuestAddr(u64::MAX));
        gaps
    }
}

impl Gaps {
    fn add(&mut self, gap: Range<GuestAddr>) {
        if !gap.is_empty() {
            self.ends.insert(gap.start, gap.end);
            self.by_size.insert((gap.end - gap.start, gap.start));
        }
    }

    /// Removes the gaps that overlap or touch `range`, and returns the smallest range that holds it and them.
    fn remove_around(&mut self, range: &Range<GuestAddr>) -> Range<GuestAddr> {
        let mut all = range.clone();
        while let Some((&start, &end)) = self.ends.range(..=range.end).next_back().filter(|gap| *gap.1 >= range.start) {
            self.ends.remove(&start);
            self.by_size.remove(&(end - start, start));
            all = all.start.min(start)..all.end.max(end);
        }
        all
    }

    pub(crate) fn occupy(&mut self, range: Range<GuestAddr>) {
        if !range.is_empty() {
            let all = self.remove_around(&range);
            self.add(all.start..range.start);
            self.add(range.end..all.end);
        }
    }

    pub(crate) fn free(&mut self, range: Range<GuestAddr>) {
        if !range.is_empty() {
            let all = self.remove_around(&range);
            self.add(all);
        }
    }

    /// The highest free place in `zone` for `length` bytes. It looks at one gap of each size, and sizes are few.
    pub(crate) fn highest(&self, zone: Range<GuestAddr>, length: u64, alignment: u64) -> Option<GuestAddr> {
        let first_size = |least: u64| self.by_size.range((least, GuestAddr(0))..).next().map(|&(size, _)| size);
        let fit = |&(size, start): &(u64, GuestAddr)| {
            let place = GuestAddr((start + size).min(zone.end).0.checked_sub(length)? & !(alignment - 1));
            (place >= start.max(zone.start)).then_some(place)
        };
        let sizes = std::iter::successors(first_size(length), |size| first_size(size.checked_add(1)?));
        let highest_of = |size| {
            let gaps = self.by_size.range((size, GuestAddr(0))..(size, zone.end)).rev();
            gaps.take_while(|&&(size, start)| start + size > zone.start).find_map(fit)
        };
        sizes.filter_map(highest_of).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use schedule::Random;

    #[test]
    fn equals_a_search_of_every_address() {
        const SIZE: u64 = 100;
        let (mut random, mut gaps, mut is_taken) = (Random::new(1, 0), Gaps::default(), [false; SIZE as usize]);
        let mut below = |limit| random.word() % limit;
        let mut found = 0;
        for _ in 0..5000 {
            let (start, occupies) = (below(SIZE), below(2) == 0);
            let end = (start + below(8)).min(SIZE);
            is_taken[start as usize..end as usize].fill(occupies);
            (if occupies { Gaps::occupy } else { Gaps::free })(&mut gaps, GuestAddr(start)..GuestAddr(end));

            let (low, high, length, alignment) = (below(SIZE), below(SIZE), 1 + below(6), 1 << below(3));
            let fits = |at: &u64| at + length <= high && !is_taken[*at as usize..][..length as usize].contains(&true);
            let naive = (low..high).rev().filter(|at| at % alignment == 0).find(fits).map(GuestAddr);
            assert_eq!(gaps.highest(GuestAddr(low)..GuestAddr(high), length, alignment), naive);
            found += usize::from(naive.is_some());
        }
        assert!(found > 500);
    }
}
