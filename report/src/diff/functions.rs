//! Which functions of two runs are the same, whatever has become of their names.

use super::mangling;
use super::sequence::Partners;
use super::summary::{FunctionCost, Identity, Summary};
use super::texts::Texts;
use crate::names::base_name;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Small functions often cost the same by chance.
const LEAST_TELLING_COST: u64 = 50;

/// Of more removed and added functions in one file, each is not compared with each.
const MOST_CANDIDATES: usize = 40_000;

/// Sums the instances of a generic Rust function where one run tells them apart and the other does not. Returns, for
/// each side, the function that each such instance has gone into.
pub fn join_instances(mut runs: [&mut Summary; 2]) -> [FxHashMap<Identity, Identity>; 2] {
    let mut joined: [FxHashMap<Identity, Identity>; 2] = Default::default();
    let mut partners = by_name(runs.each_ref().map(|run| &run.functions[..]));
    for (stage, key) in mangling::KEYS.into_iter().enumerate() {
        for group in partners.groups(|side, index| key(&runs[side].functions[index].name)) {
            let name = |side: usize| &runs[side].functions[group[side][0]].name;
            let fewer = usize::from(group[1].len() < group[0].len());
            if stage + 1 == mangling::KEYS.len() && !mangling::is_generic(name(0)) && !mangling::is_generic(name(1)) {
                continue;
            }
            let name = name(fewer).clone();
            for (side, members) in group.iter().enumerate() {
                runs[side].join(members, (members.len() > 1).then_some(&name), &mut joined[side]);
                members.iter().for_each(|&member| partners.0[side][member] = Some(0));
            }
        }
    }
    runs.iter_mut().for_each(|run| run.functions.retain(FunctionCost::has_run));
    joined
}

pub fn pair(functions: [&[FunctionCost]; 2]) -> Partners {
    let mut partners = by_name(functions);
    for (stage, key) in mangling::KEYS.into_iter().enumerate() {
        for [old, new] in partners.groups(|side, index| key(&functions[side][index].name)) {
            let is_open =
                mangling::is_generic(&functions[0][old[0]].name) || mangling::is_generic(&functions[1][new[0]].name);
            if old.len() + new.len() == 2 && (is_open || stage + 1 < mangling::KEYS.len()) {
                partners.join([old[0], new[0]]);
            }
        }
    }
    pair_unnamed(&mut partners, functions);
    partners.join_by(|side, index| {
        let function = &functions[side][index];
        let cost = function.own.first().filter(|&&cost| cost >= LEAST_TELLING_COST && address(function).is_none())?;
        Some((cost, function.calls, base_name(&function.file)))
    });
    partners
}

/// Among namesakes, file and object decide, since either may have been renamed.
fn by_name(functions: [&[FunctionCost]; 2]) -> Partners {
    let keys: [fn(&FunctionCost) -> [&str; 2]; 5] = [
        |function| [&function.file, &function.object],
        |function| [&function.file, ""],
        |function| [base_name(&function.file), &function.object],
        |function| ["", &function.object],
        |_| ["", ""],
    ];
    let mut partners = Partners::new(functions.map(<[_]>::len));
    for key in keys {
        let named = |side: usize, index: usize| Some(&functions[side][index]).filter(|it| address(it).is_none());
        partners.join_by(|side, index| named(side, index).map(|function| (&function.name, key(function))));
    }
    partners
}

/// The address that stands for the name of a function which has none.
fn address(function: &FunctionCost) -> Option<u64> {
    u64::from_str_radix(function.name.strip_prefix("0x")?.split(' ').next()?, 16).ok()
}

/// Unnamed functions move with every edit, and another may take their address.
fn pair_unnamed(partners: &mut Partners, functions: [&[FunctionCost]; 2]) {
    let objects = functions.map(|all| all.iter().map(|it| it.object.as_str()).collect::<BTreeSet<_>>());
    // An object that only one run has may be the other's under another name.
    let object = |side: usize, index: usize| {
        let function = &functions[side][index];
        address(function).map(|_| objects[1 - side].get(function.object.as_str()))
    };
    for members in partners.groups(object) {
        let function = |side: usize, index: usize| &functions[side][members[side][index]];
        let (place, costs) = (
            |side, at| address(function(side, at)),
            |side, at| (function(side, at).own.first(), function(side, at).calls),
        );
        let mut own = Partners::new(members.each_ref().map(Vec::len));
        // In another run of the same build, nearly all addresses recur.
        let has_stayed = 10 * own.groups(place).len() > 9 * members[0].len().min(members[1].len());
        own.join_by(|side, index| Some((place(side, index), costs(side, index))));
        own.join_by(|side, index| place(side, index).filter(|_| has_stayed));
        for [old, new] in
            own.groups(|side, index| Some(costs(side, index))).into_iter().filter(|[old, new]| old.len() == new.len())
        {
            old.into_iter().zip(new).for_each(|pair| own.join(pair.into()));
        }
        own.join_by_distance(place);
        own.join_by(place);
        let joined = own.0[0].iter().zip(&members[0]).filter_map(|(&new, &old)| Some([old, members[1][new?]]));
        joined.for_each(|pair| partners.join(pair));
    }
}

/// Pairs a function that is gone with a new one in the same file, if most of their lines have the same text.
pub fn pair_by_text(partners: &mut Partners, functions: [&[FunctionCost]; 2], texts: &[Texts; 2]) {
    let hashes = |side: usize, index: usize| -> BTreeSet<_> {
        functions[side][index].lines.iter().filter_map(|line| texts[side].hash(line)).collect()
    };
    for [old, new] in partners.groups(|side, index| Some(base_name(&functions[side][index].file))) {
        if old.len() * new.len() > MOST_CANDIDATES {
            continue;
        }
        let mut new: Vec<_> = new.into_iter().map(|index| (index, hashes(1, index))).collect();
        for (old, lines) in old.into_iter().map(|index| (index, hashes(0, index))) {
            let shared = new.iter().enumerate().map(|(at, (_, other))| (lines.intersection(other).count(), at));
            let is_most = |&(count, at): &(usize, usize)| count >= 2 && 2 * count > lines.len().max(new[at].1.len());
            if let Some((_, at)) = shared.filter(is_most).max() {
                partners.join([old, new.swap_remove(at).0]);
            }
        }
    }
}
