//! Matches the items of two lists that have kept their order.

/// The table for longer lists would take over 100 MB.
const MOST_CELLS: usize = 25_000_000;

/// The pairs of indices, in order, whose `likeness` has the greatest sum. Items of likeness 0 are never paired.
pub fn best_pairs([old, new]: [usize; 2], likeness: impl Fn(usize, usize) -> u32, best: u32) -> Vec<[usize; 2]> {
    let head = (0..old.min(new)).take_while(|&at| likeness(at, at) == best).count();
    let tail = (1..=old.min(new) - head).take_while(|&back| likeness(old - back, new - back) == best).count();
    let (rows, columns) = (old - head - tail, new - head - tail);
    let mut pairs: Vec<_> = (0..head).map(|at| [at; 2]).collect();
    if rows * columns <= MOST_CELLS {
        let cell = |row: usize, column: usize| row * (columns + 1) + column;
        let mut sums = vec![0u32; cell(rows, columns) + 1];
        for (row, column) in (0..rows).rev().flat_map(|row| (0..columns).rev().map(move |column| (row, column))) {
            let paired = likeness(head + row, head + column) + sums[cell(row + 1, column + 1)];
            sums[cell(row, column)] = paired.max(sums[cell(row + 1, column)]).max(sums[cell(row, column + 1)]);
        }
        let (mut row, mut column) = (0, 0);
        while row < rows && column < columns {
            let (here, gain) = (sums[cell(row, column)], likeness(head + row, head + column));
            if gain > 0 && here == gain + sums[cell(row + 1, column + 1)] {
                pairs.push([head + row, head + column]);
                (row, column) = (row + 1, column + 1);
            } else if here == sums[cell(row + 1, column)] {
                row += 1;
            } else {
                column += 1;
            }
        }
    }
    pairs.extend((1..=tail).rev().map(|back| [old - back, new - back]));
    pairs
}

/// Which items of an old list and a new one are the same.
#[derive(Clone, Debug)]
pub struct Partners(pub [Vec<Option<usize>>; 2]);

impl Partners {
    pub fn new(lengths: [usize; 2]) -> Self {
        Self(lengths.map(|length| vec![None; length]))
    }

    pub fn join(&mut self, [old, new]: [usize; 2]) {
        (self.0[0][old], self.0[1][new]) = (Some(new), Some(old));
    }

    /// The items of one side that have no partner.
    pub fn single(&self, side: usize) -> impl Iterator<Item = usize> {
        (0..self.0[side].len()).filter(move |&index| self.0[side][index].is_none())
    }

    /// The single items of each side that have a key, by that key. It is given the side and the index.
    pub fn groups<K: Ord>(&self, key: impl Fn(usize, usize) -> Option<K>) -> Vec<[Vec<usize>; 2]> {
        let mut groups = std::collections::BTreeMap::<K, [Vec<usize>; 2]>::new();
        for (side, index) in [0, 1].into_iter().flat_map(|side| self.single(side).map(move |index| (side, index))) {
            key(side, index).into_iter().for_each(|key| groups.entry(key).or_default()[side].push(index));
        }
        groups.into_values().filter(|group| group.iter().all(|side| !side.is_empty())).collect()
    }

    /// Joins the single items that are alone on their sides in having a key.
    pub fn join_by<K: Ord>(&mut self, key: impl Fn(usize, usize) -> Option<K>) {
        for [old, new] in self.groups(key) {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.join([*old, *new]);
            }
        }
    }

    /// Joins single items that are as far from a joined neighbour on one side as on the other. `place` gives an
    /// item's line or address, and each side must be in that order. Without neighbours, they must not have moved.
    pub fn join_by_distance(&mut self, place: impl Fn(usize, usize) -> Option<u64>) {
        let joined = self.0[0].iter().enumerate().filter_map(|(old, &new)| Some((place(0, old)?, place(1, new?)?)));
        let joined: Vec<_> = joined.collect();
        for back in [1, 0] {
            self.join_by(|side, index| {
                let at = place(side, index)?;
                let after = joined.partition_point(|&(old, _)| old < at).wrapping_sub(back);
                match joined.get(after).filter(|_| side == 0) {
                    Some(&(old, new)) => Some(at.wrapping_add(new).wrapping_sub(old)),
                    None => Some(at).filter(|_| side == 1 || joined.is_empty()),
                }
            });
        }
    }
}
