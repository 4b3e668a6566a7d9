//! The profiles that `rgrind bench` keeps: of each benchmark, the last and the one before.

use super::measure::Measurement;
use super::{Outcome, baseline, project};
use crate::{Error, Input, Summary};
use callgraph::extras::Kinship;
use callgraph::profile::Profile;
use std::fs;
use std::path::{Path, PathBuf};

/// In the project's folder.
pub const FOLDER: &str = ".rgrind";
const PREVIOUS: &str = "previous";
const EXTENSION: &str = ".callgrind";

/// Writes `profile` into `folder`, under the name of its benchmark.
pub fn save(folder: &Path, name: &str, profile: &Profile) -> Result<(), Error> {
    let (path, mut profile) = (baseline::file_for(folder, name, EXTENSION), profile.clone());
    // It is the sum of its processes, and other benchmarks of the same run are not its relatives.
    profile.header.descriptions.retain(|(key, _)| !Kinship::KEYS.contains(&key.as_str()));
    baseline::replace(&path, |file| outfmt::write_callgrind(file, &profile, outfmt::Style::default()))
}

/// Compares a measurement with the last one of the project in `root`, and keeps both. `also` gets a copy.
pub fn compare_and_replace(
    root: &Path,
    also: Option<&Path>,
    Measurement { benchmark, sample }: Measurement,
) -> Outcome {
    let (folder, name) = (root.join(FOLDER), &benchmark.name);
    let [last, previous] = [&folder, &folder.join(PREVIOUS)].map(|folder| baseline::file_for(folder, name, EXTENSION));
    let outcome = sample.and_then(|sample| {
        let old = Input::exactly(vec![last.clone()]).merge().ok();
        let prepared =
            fs::create_dir_all(folder.join(PREVIOUS)).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        let moved = prepared.and_then(|()| if old.is_some() { fs::rename(&last, &previous) } else { Ok(()) });
        moved.map_err(|error| Error::Write(folder.clone(), error))?;
        also.into_iter().chain([&*folder]).try_for_each(|folder| save(folder, name, &sample.profile))?;
        Ok(Outcome::measured(&benchmark, &sample, old.map(|run| Summary::new(&run))))
    });
    outcome.unwrap_or_else(|failure| Outcome::failure(&benchmark, failure))
}

/// The folder of the project that the current folder is in, and the profiles there.
fn profiles() -> Option<(PathBuf, Vec<String>)> {
    let folder = project::find_above(FOLDER).ok()??;
    let names = folder.read_dir().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(EXTENSION)).collect();
    names.sort();
    Some((folder, names))
}

/// The last profile of the benchmark with this name, or with this name in its harness.
pub fn last_profile(name: &Path) -> Result<Option<PathBuf>, Error> {
    let (Some(name), Some((folder, files))) = (name.to_str(), profiles()) else { return Ok(None) };
    let whole = baseline::file_for(&folder, name, EXTENSION);
    if whole.exists() {
        return Ok(Some(whole));
    }
    let ending = baseline::file_for(Path::new(""), &format!("::{name}"), EXTENSION);
    match files.iter().filter(|file| file.ends_with(&*ending.to_string_lossy())).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [file] => Ok(Some(folder.join(file))),
        _ => Err(Error::Refused(format!(
            "several benchmarks end in `{name}`; give the whole name, as `rgrind bench` prints it"
        ))),
    }
}

/// The last profile of any benchmark.
pub fn newest_profile() -> Option<PathBuf> {
    let (folder, files) = profiles()?;
    files.iter().map(|file| folder.join(file)).max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok())
}

/// The profiles of a benchmark from the last two runs of `rgrind bench`, the older first.
pub fn last_two_profiles(name: &Path) -> Result<[PathBuf; 2], Error> {
    let refuse = |why: &str| {
        Error::Refused(format!("`rgrind bench` has measured {why} `{}`; name two profiles, or run it", name.display()))
    };
    let last = last_profile(name)?.ok_or_else(|| refuse("no benchmark"))?;
    let previous = last.with_file_name(PREVIOUS).join(last.file_name().unwrap_or_default());
    if previous.exists() { Ok([previous, last]) } else { Err(refuse("only once")) }
}
