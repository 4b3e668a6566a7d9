//! Adds to a new profile what later builds will make it impossible to look up.

use super::source::read_lines;
use crate::paths::is_library;
use callgraph::extras::{InlineSite, LineHash};
use callgraph::profile::{Name, Profile};
use loader::{Image, InlinedCall, Library, LinkAddr};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

/// Records, for the user's own objects, where library code was inlined and the hashes of the lines that have cost.
pub struct Recorder {
    library: Library,
    /// The hash of every line of each file that has been asked for, and when the file was last modified.
    files: FxHashMap<String, Option<(i64, Vec<LineHash>)>>,
}

impl Recorder {
    /// `library` has the objects of the run.
    pub fn new(library: Library) -> Self {
        Self { library, files: FxHashMap::default() }
    }

    /// Adds the records to one part.
    pub fn record(&mut self, profile: &mut Profile) {
        for build in profile.builds.clone() {
            let path = profile.names.text(build.object);
            let is_it = |image: &Arc<Image>| image.has_lines() && image.path() == Path::new(path);
            if !is_library(path)
                && let Some(image) = self.library.images().into_iter().rfind(is_it)
            {
                let lines = record_inlining(profile, build.object, &image);
                self.record_hashes(profile, &lines, build.modified);
            }
        }
    }

    /// A file that is newer than the object may have other lines than those that were compiled.
    fn record_hashes(&mut self, profile: &mut Profile, lines: &[(Name, u32)], built: i64) {
        for in_file in lines.chunk_by(|a, b| a.0 == b.0) {
            let (file, path) = (in_file[0].0, profile.names.text(in_file[0].0));
            let known = self.files.entry(path.into()).or_insert_with(|| {
                let modified = Path::new(path).metadata().ok().filter(|it| it.is_file())?.mtime();
                Some((modified, read_lines(Path::new(path)).ok()?.iter().map(|line| LineHash::of(line)).collect()))
            });
            if let Some((_, hashes)) = known.as_ref().filter(|(modified, _)| *modified <= built) {
                let hashes = in_file.iter().filter_map(|&(_, line)| Some((line, *hashes.get(line as usize - 1)?)));
                profile.extras_mut().line_hashes.entry(file).or_default().extend(hashes);
            }
        }
    }
}

/// Returns the user's lines that have cost in `object`, by file.
fn record_inlining(profile: &mut Profile, object: Name, image: &Image) -> Vec<(Name, u32)> {
    let is_foreign: Vec<_> = profile.names.iter().map(|(_, text)| is_library(text)).collect();
    let (mut lines, mut addresses) = (BTreeSet::new(), BTreeSet::new());
    for function in profile.functions.iter().filter(|function| function.object == object) {
        for position in function.lines.iter().map(|line| line.position).filter(|position| position.line > 0) {
            if !is_foreign[position.file.index()] {
                lines.insert((position.file, position.line));
            } else if profile.has_addresses {
                addresses.insert(position.address);
            }
        }
    }
    let is_users =
        |call: &&InlinedCall| call.call_line > 0 && call.call_file.as_ref().is_some_and(|it| !is_library(it));
    for address in addresses {
        if let Some(call) = image.inlined_calls(LinkAddr(address)).iter().rfind(is_users) {
            let file = profile.names.intern(call.call_file.as_deref().unwrap_or_default());
            let site = InlineSite { file, line: call.call_line, function: profile.names.intern(&call.function) };
            profile.extras_mut().inlined_at.insert((object, address), site);
            lines.insert((file, site.line));
        }
    }
    lines.into_iter().collect()
}
