//! Finds the callees that a file names only in part.

use super::ids::NameSpaces;
use callgraph::profile::{FunctionIndex, Name, Profile};
use rustc_hash::FxHashMap;

/// Settles the ids that were called before they had a name. Returns a warning if some never got one.
pub fn name_late(profile: &mut Profile, ids: &mut NameSpaces) -> Option<String> {
    let (mut found, mut unnamed) = (FxHashMap::default(), 0);
    for (stand_in, meaning) in ids.functions.take_unnamed() {
        match stand_in.function.zip(meaning.and_then(|meaning| meaning.function)) {
            Some((stand_in, function)) => _ = found.insert(stand_in, function),
            None => unnamed += 1,
        }
    }
    redirect(profile, &found);
    for space in [&mut ids.objects, &mut ids.files] {
        unnamed += space.take_unnamed().iter().filter(|(_, meaning)| meaning.is_none()).count();
    }
    (unnamed > 0).then(|| format!("calls refer to {unnamed} name(s) that the file never gives, which show as `???`"))
}

/// Old versions of Xdebug do not say which file a callee is in, but a name in PHP stands for one function.
pub fn find_files(profile: &mut Profile) {
    let functions = || profile.functions.iter().zip((0..).map(FunctionIndex));
    let mut described: FxHashMap<Name, Vec<FunctionIndex>> = FxHashMap::default();
    for (function, index) in functions().filter(|(it, _)| !it.lines.is_empty() || !it.calls.is_empty()) {
        described.entry(function.name).or_default().push(index);
    }
    let namesakes = functions().filter_map(|(function, index)| Some((index, described.get(&function.name)?)));
    let found = namesakes.filter(|(index, all)| all.len() == 1 && all[0] != *index).map(|(index, all)| (index, all[0]));
    let found = found.collect();
    redirect(profile, &found);
}

fn redirect(profile: &mut Profile, callees: &FxHashMap<FunctionIndex, FunctionIndex>) {
    for call in profile.functions.iter_mut().flat_map(|function| &mut function.calls).filter(|_| !callees.is_empty()) {
        call.callee = callees.get(&call.callee).copied().unwrap_or(call.callee);
    }
}
