//! What the path of a source file or an object says.

use crate::names::base_name;
use callgraph::extras::InlineSite;
use callgraph::profile::{Function, Position, Profile};
use rustc_hash::FxHashMap;

/// How the paths begin of what the system or a compiler has installed. `/usr/src` and `/opt` often hold the user's.
const INSTALLED: [&str; 9] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/local/include/",
    "/lib",
    "/rustc/",
    "/rust/deps/",
    "/nix/store/",
];

/// The folders in which toolchains and package managers keep libraries, wherever those are.
const LIBRARY_FOLDERS: [&str; 8] = [
    "/include/c++/",
    "/lib/rustlib/",
    "/lib/gcc/",
    "/registry/src/",
    "cargo/git/checkouts/",
    "/_deps/",
    "/.conan2/",
    "/vcpkg_installed/",
];

/// Whether a file is a library's or the system's, rather than the user's own.
pub fn is_library(path: &str) -> bool {
    let is_under = |start: &&str| {
        path.strip_prefix(start).is_some_and(|rest| start.ends_with('/') || rest.starts_with(['/', '6']))
    };
    INSTALLED.iter().any(is_under) || LIBRARY_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// The user's line into which the library code at `position` was inlined, if the profile records one.
pub fn inline_site<'p>(profile: &'p Profile, function: &Function, position: Position) -> Option<&'p InlineSite> {
    profile.extras().inlined_at.get(&(function.object, position.address))
}

/// The functions that begin with inlined library code, whose file a profile gives as theirs.
#[doc(hidden)]
pub struct OwnFiles(FxHashMap<[String; 3], String>);

impl OwnFiles {
    pub fn new(profile: &Profile) -> Self {
        let own_file = |function: &Function| {
            let entry = function.lines.iter().map(|line| line.position).min().filter(|it| it.file == function.file)?;
            let file = profile.names.text(inline_site(profile, function, entry)?.file);
            Some((identity(profile, function), file.to_owned()))
        };
        Self(profile.functions.iter().filter_map(own_file).collect())
    }

    /// Gives them the file that they are written in, in the same profile or a part of it.
    pub fn restore(&self, profile: &mut Profile) {
        for index in (0..profile.functions.len()).filter(|_| !self.0.is_empty()) {
            if let Some(file) = self.0.get(&identity(profile, &profile.functions[index])) {
                profile.functions[index].file = profile.names.intern(file);
            }
        }
    }
}

fn identity(profile: &Profile, function: &Function) -> [String; 3] {
    [function.object, function.file, function.name].map(|name| profile.names.text(name).to_owned())
}

/// How many of their last components two paths share.
pub fn common_end(a: &str, b: &str) -> usize {
    a.rsplit('/').zip(b.rsplit('/')).take_while(|(a, b)| a == b).count()
}

/// The shortest end of each source file's path that no other file of a profile has, such as `lexer/mod.rs`.
pub struct ShortPaths<'p>(FxHashMap<&'p str, &'p str>);

impl<'p> ShortPaths<'p> {
    pub fn new(profile: &'p Profile) -> Self {
        let mut is_file = vec![false; profile.names.iter().len()];
        for function in &profile.functions {
            let files = function.lines.iter().map(|line| line.position.file);
            files.chain([function.file]).for_each(|file| is_file[file.index()] = true);
        }
        profile.extras().inlined_at.values().for_each(|site| is_file[site.file.index()] = true);
        Self::of(profile.names.iter().filter(|(name, _)| is_file[name.index()]).map(|(_, path)| path).collect())
    }

    pub fn of(mut paths: Vec<&'p str>) -> Self {
        paths.sort_by(|a, b| a.rsplit('/').cmp(b.rsplit('/')));
        paths.dedup();
        let shorten = |(index, &path): (usize, &&'p str)| {
            let neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|other| paths.get(other));
            let shared = neighbours.map(|other| common_end(path, other)).max().filter(|&shared| shared > 0)?;
            Some((path, path.rmatch_indices('/').nth(shared).map_or(path, |(at, _)| &path[at + 1..])))
        };
        Self(paths.iter().enumerate().filter_map(shorten).collect())
    }

    /// For any other path, this is its last component.
    pub fn get(&self, path: &'p str) -> &'p str {
        self.0.get(path).copied().unwrap_or_else(|| base_name(path))
    }
}
