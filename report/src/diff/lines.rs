//! Matches the lines of a function across an edit: by their text, or for want of it by their order and costs.

use super::LineCost;
use super::sequence::{Partners, best_pairs};
use super::texts::Texts;
use crate::paths::{common_end, is_library};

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
    /// Its cost before and after.
    pub fn costs(&self) -> [&'a [u64]; 2] {
        [self.old, self.new].map(|side| side.map_or(&[][..], |line| &line.costs))
    }
}

/// The lines of one function in both runs.
#[derive(Debug, Default)]
pub struct Alignment<'a> {
    pub pairs: Vec<LinePair<'a>>,
    /// The files whose lines may have moved, and had to be matched without their text.
    pub guessed: Vec<&'a str>,
}

/// Both lists must be in order of file and line. `is_same_build` says that no line can have moved.
pub fn align<'a>(lines: [&'a [LineCost]; 2], texts: &[Texts; 2], is_same_build: bool) -> Alignment<'a> {
    let files = lines.map(|lines| lines.chunk_by(|a, b| a.file_name == b.file_name).collect::<Vec<_>>());
    let path = |side: usize, file: usize| texts[side].path(&files[side][file][0]);
    let partners = pair_files(files.each_ref().map(Vec::len), path);
    let mut alignment = Alignment::default();
    for [old, new] in partners.0[1]
        .iter()
        .zip(0..)
        .map(|(&old, new)| [old, Some(new)])
        .chain(partners.single(0).map(|old| [Some(old), None]))
    {
        let is_unchanged =
            old.zip(new).is_none_or(|(old, new)| path(0, old) == path(1, new) && is_library(path(0, old)));
        let lines = [old.map_or(&[][..], |old| files[0][old]), new.map_or(&[][..], |new| files[1][new])];
        let mut partners = Partners::new(lines.map(<[_]>::len));
        let number = |side: usize, index: usize| u64::from(lines[side][index].line);
        // Line 0 stands for all code that has none.
        partners.join_by(|side, index| (number(side, index) == 0).then_some(()));
        let numbered = |side, index| Some(number(side, index)).filter(|&number| number > 0);
        if is_unchanged || is_same_build {
            partners.join_by(numbered);
        } else if [0, 1].into_iter().all(|side| lines[side].iter().any(|line| texts[side].hash(line).is_some())) {
            by_text(&mut partners, lines, texts);
            partners.join_by_distance(numbered);
        } else if !lines[0].iter().map(|line| line.line).eq(lines[1].iter().map(|line| line.line)) {
            by_costs(&mut partners, lines);
            partners.join_by_distance(numbered);
            alignment.guessed.push(&lines[1][0].file_name);
        } else {
            partners.join_by(numbered);
        }
        alignment.pairs.extend(in_order(&partners, lines));
    }
    alignment
}

/// Of files with one name, those are the same whose paths end most alike.
fn pair_files<'a>(counts: [usize; 2], path: impl Fn(usize, usize) -> &'a str) -> Partners {
    let mut candidates = Vec::new();
    for (old, new) in (0..counts[0]).flat_map(|old| (0..counts[1]).map(move |new| (old, new))) {
        let shared = common_end(path(0, old), path(1, new));
        if shared > 0 && is_library(path(0, old)) == is_library(path(1, new)) {
            candidates.push((shared, old, new));
        }
    }
    candidates.sort();
    let mut partners = Partners::new(counts);
    for (_, old, new) in candidates.into_iter().rev() {
        if partners.0[0][old].is_none() && partners.0[1][new].is_none() {
            partners.join([old, new]);
        }
    }
    partners
}

fn has_same_cost(old: &LineCost, new: &LineCost) -> bool {
    old.costs.first() == new.costs.first()
}

/// Among lines with the same text, equal costs decide. A line may also have moved past others.
fn by_text(partners: &mut Partners, lines: [&[LineCost]; 2], texts: &[Texts; 2]) {
    let hashes = [0, 1].map(|side| lines[side].iter().map(|line| texts[side].hash(line)).collect::<Vec<_>>());
    partners.join_by(|side, index| hashes[side][index]);
    let is_single = partners.0.clone().map(|side| side.iter().map(Option::is_none).collect::<Vec<_>>());
    let likeness = |old: usize, new: usize| match hashes[0][old].is_some() && hashes[0][old] == hashes[1][new] {
        true => 2 + u32::from(has_same_cost(&lines[0][old], &lines[1][new])),
        false => 0,
    };
    let in_order = best_pairs(lines.map(<[_]>::len), likeness, 3);
    let (same, other): (Vec<_>, Vec<_>) = in_order.into_iter().partition(|&[old, new]| likeness(old, new) == 3);
    same.into_iter().filter(|&[old, new]| is_single[0][old] && is_single[1][new]).for_each(|pair| partners.join(pair));
    for [old, new] in partners.groups(|side, index| Some((hashes[side][index]?, lines[side][index].costs.first()))) {
        old.into_iter().zip(new).for_each(|pair| partners.join(pair.into()));
    }
    for [old, new] in other {
        if partners.0[0][old].is_none() && partners.0[1][new].is_none() {
            partners.join([old, new]);
        }
    }
    partners.join_by(|side, index| hashes[side][index]);
}

/// Lines that an edit merely moved keep their costs, and mostly their order and their distances.
fn by_costs(partners: &mut Partners, [old, new]: [&[LineCost]; 2]) {
    let distances = |lines: &[LineCost]| lines.array_windows().map(|[a, b]| b.line - a.line).collect::<Vec<_>>();
    let likeness = |a: usize, b: usize| u32::from(has_same_cost(&old[a], &new[b]));
    let pairs = match distances(old) == distances(new) {
        true => (0..old.len()).map(|index| [index; 2]).collect(),
        false => best_pairs([old.len(), new.len()], likeness, 1),
    };
    pairs.into_iter().filter(|&[a, b]| old[a].line > 0 && new[b].line > 0).for_each(|pair| partners.join(pair));
}

/// In the new order, with each line that is gone after the one that it followed.
fn in_order<'a>(partners: &Partners, [old, new]: [&'a [LineCost]; 2]) -> impl Iterator<Item = LinePair<'a>> {
    let kept = partners.0[1].iter().zip(new).zip(1..);
    let mut pairs: Vec<_> = kept
        .map(|((was, line), rank)| (rank, LinePair { old: was.map(|it| &old[it]), new: Some(line), latest: line }))
        .collect();
    let mut rank = 0;
    for (partner, line) in partners.0[0].iter().zip(old) {
        rank = partner.map_or(rank, |index| index + 1);
        pairs.extend(partner.is_none().then_some((rank, LinePair { old: Some(line), new: None, latest: line })));
    }
    pairs.sort_by_key(|&(rank, _)| rank);
    pairs.into_iter().map(|(_, pair)| pair)
}
