//! Which compilers and libraries a measured program was built with, since a count moves with them.

use crate::names::stable_object;
use callgraph::profile::Profile;
use object::{Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

/// How the keys of its `desc:` lines begin.
const PREFIX: &str = "Built with ";
const COMPILER: &str = "compiler";
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/bin", "/opt", "/nix"];

/// The compilers of the project's own objects, and the build of each other object by its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance(pub BTreeMap<String, String>);

impl Provenance {
    /// Looks at the objects of `profile`. The `program`, and all else under `root`, is the project's own.
    pub fn of(profile: &Profile, root: &Path, program: Option<&Path>) -> Self {
        let (mut facts, mut compilers) = (BTreeMap::new(), BTreeSet::new());
        for build in &profile.builds {
            let name = profile.names.text(build.object);
            let path = Path::new(name);
            let is_installed = name.contains(".so") || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
            if is_installed && !path.starts_with(root) && Some(path) != program {
                let id = build.id.as_ref().map(|id| format!("build {}", id.get(..12).unwrap_or(id)));
                facts.insert(stable_object(name), id.unwrap_or_else(|| format!("{} bytes", build.size)));
            } else {
                compilers.extend(comments(path).unwrap_or_default());
            }
        }
        if !compilers.is_empty() {
            facts.insert(COMPILER.into(), compilers.into_iter().collect::<Vec<_>>().join("; "));
        }
        Self(facts)
    }

    pub fn record(&self, profile: &mut Profile) {
        profile.header.descriptions.extend(self.0.iter().map(|(key, value)| (format!("{PREFIX}{key}"), value.clone())));
    }

    /// What [`Self::record`] has put into `profile`.
    pub fn recorded(profile: &Profile) -> Self {
        let descriptions = profile.header.descriptions.iter();
        Self(descriptions.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.into(), value.clone()))).collect())
    }

    /// A sentence for each thing that both know of, and that has changed.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let both = self.0.iter().filter_map(|(key, old)| Some((key, old, new.0.get(key)?)));
        let describe = |(key, old, new): (&String, &String, &String)| match key.as_str() {
            COMPILER => format!("The compiler differs from the baseline's: it was `{old}` and is `{new}`."),
            _ => format!("The library {key} differs from the baseline's: it was {old} and is {new}."),
        };
        both.filter(|(_, old, new)| old != new).map(describe).collect()
    }
}

fn with_elf<T>(path: &Path, look: impl FnOnce(&object::File<&ReadCache<File>>) -> Option<T>) -> Option<T> {
    let cache = ReadCache::new(File::open(path).ok()?);
    look(&object::File::parse(&cache).ok()?)
}

/// Each compiler and linker leaves its name and version in `.comment`.
fn comments(path: &Path) -> Option<Vec<String>> {
    with_elf(path, |elf| {
        let text = String::from_utf8_lossy(elf.section_by_name(".comment")?.data().ok()?);
        Some(text.split('\0').filter(|it| !it.is_empty()).map(|it| crate::printable(it).into()).collect())
    })
}

pub fn is_stripped(path: &Path) -> bool {
    with_elf(path, |elf| Some(elf.symbol_table().is_none())).unwrap_or(false)
}
