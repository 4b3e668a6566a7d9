//! Matches the lines of a function across an edit, without its source text.
//!
//! Lines that an edit merely moved keep their order and their costs. So equal costs are matched from both ends, and
//! what lies between is matched at the shift that fits best.

use super::LineCost;
use std::collections::BTreeMap;

/// A line in both runs, or in only one.
#[derive(Clone, Copy, Debug)]
pub struct LinePair<'a> {
    /// The line before the change, if it ran then.
    pub old: Option<&'a LineCost>,
    /// The line after it, if it runs now.
    pub new: Option<&'a LineCost>,
    /// The new one if there is one, else the old.
    pub latest: &'a LineCost,
}

impl<'a> LinePair<'a> {
    fn of([old, new]: [Option<&'a LineCost>; 2]) -> Option<Self> {
        Some(Self { old, new, latest: new.or(old)? })
    }

    /// Its cost before and after.
    pub fn costs(&self) -> [&'a [u64]; 2] {
        [self.old, self.new].map(|side| side.map_or(&[][..], |line| &line.costs))
    }
}

/// Both lists must be in order of file and line.
pub fn align<'a>(old: &'a [LineCost], new: &'a [LineCost]) -> Vec<LinePair<'a>> {
    let mut files: BTreeMap<&str, [&[LineCost]; 2]> = BTreeMap::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        for in_file in lines.chunk_by(|a, b| a.file_name == b.file_name) {
            files.entry(&in_file[0].file_name).or_default()[side] = in_file;
        }
    }
    files.into_values().flat_map(|[old, new]| align_file(old, new)).filter_map(LinePair::of).collect()
}

type Pair<'a> = [Option<&'a LineCost>; 2];

fn align_file<'a>(old: &'a [LineCost], new: &'a [LineCost]) -> Vec<Pair<'a>> {
    let shift = |old: Option<&LineCost>, new: Option<&LineCost>| Some(i64::from(new?.line) - i64::from(old?.line));
    let is_same = |(old, new): &(&LineCost, &LineCost)| old.costs == new.costs;
    let head = old.iter().zip(new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (old_middle, new_middle) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);

    let shifts = [Some(0), shift(old.last(), new.last()), shift(old.first(), new.first())];
    let fit = |pairs: &Vec<Pair>| {
        let both = || pairs.iter().filter_map(|&[old, new]| old.zip(new));
        (both().filter(is_same).count(), both().count())
    };
    let middle = shifts.into_iter().flatten().map(|shift| join(old_middle, new_middle, shift)).max_by_key(fit);
    let zip = |old: &'a [LineCost], new: &'a [LineCost]| old.iter().zip(new).map(|(old, new)| [Some(old), Some(new)]);
    let end = zip(&old[old.len() - tail..], &new[new.len() - tail..]);
    zip(&old[..head], &new[..head]).chain(middle.unwrap_or_default()).chain(end).collect()
}

/// Pairs each old line with the new one `shift` lines further on.
fn join<'a>(old: &'a [LineCost], new: &'a [LineCost], shift: i64) -> Vec<Pair<'a>> {
    let mut pairs: BTreeMap<i64, Pair> =
        old.iter().map(|old| (i64::from(old.line) + shift, [Some(old), None])).collect();
    for line in new {
        pairs.entry(line.line.into()).or_default()[1] = Some(line);
    }
    pairs.into_values().collect()
}
