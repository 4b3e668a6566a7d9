//! What `--iteration` found, as the profiler passes it to the runner in the last part of a profile.

use callgraph::profile::Header;

const RESULT: &str = "Iteration";
const MEASURED: &str = "measured";
const CAVEAT: &str = "Iteration caveat";
const RUNS: &str = "Timed runs";

/// Whether an iteration was collected, and what its reader should know.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finding {
    /// Why none was, as a clause about the benchmark.
    pub failure: Option<String>,
    pub caveat: Option<String>,
    /// How many runs Google Benchmark timed.
    pub runs: u32,
}

impl Finding {
    /// The `desc:` lines that record it.
    pub fn descriptions(self) -> Vec<(String, String)> {
        let result = (RESULT.into(), self.failure.unwrap_or(MEASURED.into()));
        let runs = (self.runs > 0).then(|| (RUNS.into(), self.runs.to_string()));
        [Some(result), self.caveat.map(|caveat| (CAVEAT.into(), caveat)), runs].into_iter().flatten().collect()
    }

    /// The finding that `header` records, if any.
    pub fn read(header: &Header) -> Option<Self> {
        let value = |wanted| header.descriptions.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.clone());
        let runs = value(RUNS).and_then(|runs| runs.parse().ok()).unwrap_or(0);
        Some(Self { failure: Some(value(RESULT)?).filter(|result| result != MEASURED), caveat: value(CAVEAT), runs })
    }
}
