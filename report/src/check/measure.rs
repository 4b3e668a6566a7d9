//! From a benchmark to its profile: of a whole command, of one iteration, or of each labelled dump.

use super::benchmark::{Failure, Method, Rules};
use super::harness::{self, Harness};
use super::profiler::{Machine, Profiler, Recording};
use super::provenance::Provenance;
use super::temporary::TemporaryFolder;
use super::{Benchmark, Finding, google, mean, program};
use crate::diff::Limit;
use crate::{Error, Run, printable};
use callgraph::caveat::{Caveats, SUFFIX_MATCH, unseen_heap};
use callgraph::profile::{Header, Profile};
use outfmt::Merger;
use std::collections::BTreeSet;
use std::path::Path;

/// A count that moves by more than one part in this many under a faster clock follows the clock. Less may come from
/// printing a longer duration.
const CLOCK_TOLERANCE: u64 = 20;

/// One benchmark, and what came of running it.
pub struct Measurement {
    pub benchmark: Benchmark,
    pub sample: Result<Sample, Failure>,
}

pub struct Sample {
    /// The sum over the process tree. Its header has the [`Provenance`].
    pub profile: Profile,
    pub warnings: Vec<String>,
    /// Whether one of them says that the count can stay put while the code gets slower.
    pub is_doubtful: bool,
    /// What the profiler saw that may make the next run differ.
    pub hazards: BTreeSet<String>,
    /// Why its heap events miss allocations, if they do.
    pub unseen_heap: Option<String>,
}

impl Sample {
    fn new<'a>(profile: Profile, headers: impl Iterator<Item = &'a Header> + Clone) -> Self {
        let unseen_heap = headers.clone().find_map(unseen_heap);
        let lists =
            headers.flat_map(|header| &header.descriptions).filter(|(key, list)| key == "Hazards" && list != "none");
        Self {
            profile,
            warnings: Vec::new(),
            is_doubtful: false,
            unseen_heap,
            hazards: lists.flat_map(|(_, list)| list.split(", ")).map(String::from).collect(),
        }
    }

    pub fn instructions(&self) -> u64 {
        instructions(&self.profile)
    }
}

fn instructions(profile: &Profile) -> u64 {
    outfmt::totals(profile).first().copied().unwrap_or(0)
}

/// Measures `benchmark`, which gives several measurements if it holds labelled dumps. `root` is the project's folder.
/// `tell` hears of a delay.
pub fn measure(profiler: Profiler, benchmark: &Benchmark, root: &Path, tell: impl Fn(&str)) -> Vec<Measurement> {
    let alone = |sample| vec![Measurement { benchmark: benchmark.clone(), sample }];
    let waiting = |path: &Path| tell(&format!("waiting for another check of this name, which uses {}", path.display()));
    let folder = TemporaryFolder::new(&benchmark.name, profiler.supervisor, waiting);
    let has_moved = profiler.machine == Machine::Hermetic && folder.as_ref().is_ok_and(|folder| !folder.is_usual);
    let measured = folder.map_err(Failure::from).and_then(|folder| {
        let attempt = Attempt { profiler, benchmark, temporary: folder.path() };
        match &benchmark.method {
            Method::Command => attempt.command().map(|sample| alone(Ok(sample))),
            Method::Iteration { harness, id, built_by_cargo } => {
                attempt.iteration(*harness, id, *built_by_cargo).map(|sample| alone(Ok(sample)))
            }
            Method::Dumps(rules) => attempt.dumps(rules),
            Method::Unlisted(failure) => Err(failure.clone()),
        }
    });
    let mut measurements = measured.unwrap_or_else(|failure| alone(Err(failure)));
    for Measurement { benchmark, sample } in &mut measurements {
        match sample.as_mut().ok().and_then(|sample| Some((sample.unseen_heap.take()?, sample))) {
            Some((why, _)) if benchmark.limits.iter().any(Limit::is_on_heap) => *sample = Err(why.into()),
            Some((why, sample)) => sample.warnings.push(why),
            None => {}
        }
    }
    let root = Path::new(".").join(root).canonicalize().unwrap_or_default();
    let program =
        matches!(benchmark.method, Method::Iteration { .. }).then(|| Path::new(&benchmark.command[0]).canonicalize());
    for sample in measurements.iter_mut().filter_map(|measurement| measurement.sample.as_mut().ok()) {
        let own = program.as_ref().and_then(|path| path.as_deref().ok());
        Provenance::of(&sample.profile, &root, own).record(&mut sample.profile);
        sample
            .hazards
            .extend(has_moved.then(|| "another path of TMPDIR (the usual one in /tmp was not to be had)".into()));
    }
    measurements
}

/// The measuring of one benchmark, which may take more than one run.
struct Attempt<'a> {
    profiler: Profiler<'a>,
    benchmark: &'a Benchmark,
    temporary: &'a Path,
}

impl Attempt<'_> {
    /// Runs the benchmark, as `adjust` changes it.
    fn run(&self, adjust: impl FnOnce(&mut Benchmark)) -> Result<Recording, Failure> {
        let mut benchmark = self.benchmark.clone();
        adjust(&mut benchmark);
        self.profiler.run(&benchmark, self.temporary)
    }

    fn command(&self) -> Result<Sample, Failure> {
        let build_tool = program::build_tool_warning(self.benchmark)?;
        let newest = program::newest_build(self.benchmark);
        let choose_build =
            |it: &mut Benchmark| newest.iter().for_each(|(program, _)| it.command[0].clone_from(program));
        let recording = self.run(choose_build)?.succeeded()?;
        let Run { profile, parts, .. } = merge(&recording)?;
        let mut sample = Sample::new(profile, parts.iter().map(|part| &part.header));
        let collected = sample.instructions();
        if collected == 0 {
            return Err(recording.explain(match self.benchmark.measured_function() {
                Some(function) => {
                    format!("the function `{function}` never ran, so the cost is zero; is it misspelt or inlined?")
                }
                None => "nothing was collected, so the cost is zero; look at the benchmark's `options`".into(),
            }));
        }

        let caveats = Caveats::read(parts.iter().map(|part| &part.header));
        let remedy = "; write `during` in place of `function` (--collect-during) to count them too";
        let mut doubts = Vec::from_iter(caveats.much_left_out(collected).map(|facts| facts + remedy));
        if caveats.clock_reads > 0 {
            let again = Self { profiler: Profiler { verify: None, ..self.profiler }, ..*self }.run(|it| {
                choose_build(it);
                it.options.push("--fast-clock".into());
            });
            let hurried = again.and_then(Recording::succeeded).and_then(|recording| merge(&recording));
            doubts.extend(clock_warning(collected, hurried.ok().map(|run| instructions(&run.profile))));
        } else if self.benchmark.measured_function().is_none() {
            doubts.extend(program::harness_warning(self.benchmark));
        }
        sample.is_doubtful = !doubts.is_empty();
        sample.warnings = doubts.into_iter().chain(build_tool).chain(newest.map(|(_, warning)| warning)).collect();
        sample.warnings.extend(parts.iter().filter_map(|part| part.header.description(SUFFIX_MATCH)).map(String::from));
        Ok(sample)
    }

    fn iteration(&self, harness: Harness, id: &str, built_by_cargo: bool) -> Result<Sample, Failure> {
        let mut benchmark = self.benchmark.clone();
        if built_by_cargo {
            // Cargo's output may lie anywhere, and the program finds no files by its own path.
            let link = self.temporary.join("benchmark");
            std::os::unix::fs::symlink(&benchmark.command[0], &link)
                .map_err(|error| Error::Write(link.clone(), error))?;
            benchmark.command[0] = link.to_string_lossy().into_owned();
        } else if let Some(program) = program::relative(&benchmark) {
            benchmark.command[0] = program;
        }
        let attempt = Attempt { benchmark: &benchmark, ..*self };
        let mut sample = match harness {
            Harness::Google => attempt.google_iteration(id)?,
            _ => attempt.rust_iteration(harness, id)?,
        };
        let header = &mut sample.profile.header;
        (header.command, header.part) = (Some(self.benchmark.name.clone()), None);
        Ok(sample)
    }

    fn rust_iteration(&self, harness: Harness, id: &str) -> Result<Sample, Failure> {
        let recording = self.run(|it| {
            it.command.extend(harness.rust_arguments(id));
            it.env.insert("CRITERION_HOME".into(), self.temporary.join("criterion").to_string_lossy().into_owned());
            it.options.splice(..0, iteration_options(harness.key()));
        })?;
        let sample = found_iteration(&recording)?;
        if harness == Harness::Criterion && !harness::criterion_took_single_iterations(&recording.output) {
            return Err(recording.explain("criterion could not be made to time its iterations one at a time"));
        }
        Ok(sample)
    }

    fn google_iteration(&self, id: &str) -> Result<Sample, Failure> {
        let path = self.temporary.join("results.json");
        let collect = |run: u32, warm_up: bool| {
            let recording = self.run(|it| {
                it.command.extend(google::arguments(id, &path, warm_up));
                it.options.splice(..0, iteration_options(&format!("google:{run}")));
            });
            let recording = recording?.succeeded()?;
            let report = google::Report::read(&path).map_err(|message| recording.explain(message))?;
            let runs = findings(&recording)?.iter().map(|finding| finding.runs).max().unwrap_or(0);
            Ok::<_, Failure>((recording, report, runs))
        };
        // Usually each run is a repetition of one iteration. Otherwise the last run is the one that the report describes.
        let (mut recording, mut report, runs) = collect(2, false)?;
        let has_grown = runs > report.repetitions;
        if runs == 1 {
            (recording, report, _) = collect(2, true)?;
        } else if has_grown {
            (recording, report, _) = collect(runs, false)?;
        }
        let mut sample = found_iteration(&recording)?;
        let iterations = report.iterations.or(google::fixed_iterations(id)).or((!has_grown).then_some(1));
        match iterations.filter(|&count| count > 0) {
            Some(1) => {}
            Some(count) => mean::divide(&mut sample.profile, count),
            None => {
                return Err(
                    "Google Benchmark does not say how many iterations it timed; leave out `ReportAggregatesOnly`"
                        .to_owned()
                        .into(),
                );
            }
        }
        Ok(sample)
    }

    fn dumps(&self, rules: &Rules) -> Result<Vec<Measurement>, Failure> {
        let recording = self.run(|it| {
            let text = |path: &Path| {
                std::path::absolute(Path::new(".").join(path)).unwrap_or_default().to_string_lossy().into_owned()
            };
            let variables = [
                ("CODSPEED_ENV", "local".into()),
                ("CODSPEED_PROFILE_FOLDER", text(self.temporary)),
                ("CODSPEED_CARGO_WORKSPACE_ROOT", text(&it.cwd)),
                // A run that finds the caches of an earlier one does other work.
                ("PYTHONDONTWRITEBYTECODE", "1".into()),
                ("PYTEST_ADDOPTS", "--codspeed -p no:cacheprovider".into()),
            ];
            for (name, value) in variables {
                it.env.entry(name.into()).or_insert(value);
            }
            // One run serves every benchmark, so it counts the events of all their limits.
            it.limits.extend(rules.limits.iter().map(|(_, limit)| limit.clone()));
            it.options.splice(..0, ["--instr-atstart=no".into(), "--combine-dumps=yes".into()]);
        })?;
        let folder = Path::new(".").join(&self.benchmark.cwd).canonicalize().unwrap_or_default();
        let (mut labelled, mut headers) = (Vec::<(String, Merger)>::new(), Vec::new());
        let read = recording.profiles.read(|path, part| {
            headers.push(part.header.clone());
            let Some(name) = label(&part.header, &folder) else { return Ok(()) };
            let place = labelled.iter().position(|(known, _)| *known == name).unwrap_or(labelled.len());
            labelled.extend((place == labelled.len()).then(|| (name, Merger::default())));
            labelled[place].1.add(part).map_err(|error| Error::Unlike(path.into(), error))
        });
        let none = labelled.is_empty().then(|| {
            recording.explain(
                "it uses none of criterion, divan, libtest and Google Benchmark, and labelled no dump as CodSpeed's \
                 integrations do; name its `harness` in a `[[suite]]`, or measure the whole run as a `[[bench]]`",
            )
        });
        let failure = recording.failure.clone().or(read.err().map(Failure::from)).or(none);
        let measurement = |(name, parts): (String, Merger)| {
            let method = Method::Iteration { harness: Harness::CodSpeed, id: name.clone(), built_by_cargo: false };
            let benchmark = rules.apply(Benchmark { name, method, ..self.benchmark.clone() })?;
            let mut sample = Sample::new(parts.finish()?, headers.iter());
            (sample.profile.header.command, sample.profile.header.part) = (Some(benchmark.name.clone()), None);
            let nothing = || "nothing ran between its requests to start and to dump".to_owned().into();
            Some(Measurement { benchmark, sample: Some(sample).filter(|it| it.instructions() > 0).ok_or_else(nothing) })
        };
        let failed = failure.map(|failure| Measurement { benchmark: self.benchmark.clone(), sample: Err(failure) });
        Ok(labelled.into_iter().filter_map(measurement).chain(failed).collect())
    }
}

/// Most of a benchmark is usually inlined into its harness.
fn iteration_options(protocol: &str) -> [String; 2] {
    [format!("--iteration={protocol}"), "--inline-frames".into()]
}

fn merge(recording: &Recording) -> Result<Run, Failure> {
    if recording.profiles.written().is_none() {
        return Err(recording.explain("the run left no profile"));
    }
    recording.profiles.merge().map_err(|error| recording.explain(error))
}

fn findings(recording: &Recording) -> Result<Vec<Finding>, Failure> {
    Ok(merge(recording)?.parts.iter().filter_map(|part| Finding::read(&part.header)).collect())
}

/// The iteration that the profiler collected.
fn found_iteration(recording: &Recording) -> Result<Sample, Failure> {
    if let Some(failure) = &recording.failure {
        return Err(failure.clone());
    }
    let (mut headers, mut merger) = (Vec::new(), Merger::default());
    recording.profiles.read(|path, part| {
        headers.push(part.header.clone());
        // A part with no cost holds only the calls that were made outside the iteration.
        if instructions(&part) == 0 {
            Ok(())
        } else {
            merger.add(part).map_err(|error| Error::Unlike(path.into(), error))
        }
    })?;
    let finding = headers.iter().find_map(Finding::read).ok_or_else(|| recording.explain("the run left no profile"))?;
    if let Some(reason) = &finding.failure {
        return Err(recording.explain(format!("no iteration was measured: {reason}")));
    }
    let profile = merger.finish().ok_or_else(|| recording.explain("nothing was collected in its iteration"))?;
    Ok(Sample { warnings: finding.caveat.into_iter().collect(), ..Sample::new(profile, headers.iter()) })
}

/// The benchmark that a dump is labelled with. Outside a git repository a label begins with the whole path of a source
/// file, of which `folder` is left out so that the project may move.
fn label(header: &Header, folder: &Path) -> Option<String> {
    let (_, trigger) = header.descriptions.iter().find(|(key, _)| key == "Trigger")?;
    let label = trigger.strip_prefix("Client Request: ").filter(|label| !label.starts_with("Metadata: "))?;
    Some(printable(label.strip_prefix(&format!("{}/", folder.display())).unwrap_or(label)).into())
}

/// `hurried` is the count under a faster clock, unless that run failed.
fn clock_warning(usual: u64, hurried: Option<u64>) -> Option<String> {
    let evidence = match hurried {
        Some(count) if count.abs_diff(usual) <= usual / CLOCK_TOLERANCE => return None,
        Some(count) => format!("under a faster clock it executed {count} instructions, not {usual}"),
        None => "under a faster clock the run failed".into(),
    };
    Some(format!(
        "the length of the measured function follows the clock: {evidence}. Slower code then does less work, and the \
         count hides that; fix the amount of work, or use a `[[suite]]`, which measures one iteration of a harness"
    ))
}
