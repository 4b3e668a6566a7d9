//! criterion calls one of `Bencher::iter*` for its warm-up, and again for each sample.
//!
//! Such a call reads the clock at its start and its end, to learn how long the warm-up has lasted. Between those, and
//! after any set-up, `Measurement::start` and `end` read it around the routine. The first call has one iteration. Once
//! that has seemed to take minutes, so has the second.

use super::rehearsal::Replay;
use super::{ADJACENT, LONG_AGO, Measured, Signature, ThreadId, not_found, timing};
use collect::{EventKind, OpenCall, Reaction, Selector, ThreadEvent};
use events::{Failure, Skew};
use report::check::Finding;

/// Parts of the names of the functions that lie between a harness and the system call.
const CLOCK_FUNCTIONS: [&str; 5] = ["clock_gettime", "::Instant", "::Timespec", "Measurement>::", "::measurement::"];

const MAY_HOLD_SET_UP: &str = "criterion's own clock reads could not be told from the others, so the count may include \
    the set-up or the drop of the iteration. A build without link-time optimisation and with the default measurement \
    avoids that";

/// Which function of `Bencher` the benchmark calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Plain,
    Batched,
    /// The routine times itself.
    Custom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reader {
    MeasurementStart,
    MeasurementEnd,
    /// The `iter` function itself, or code that was inlined there.
    Bencher,
    Other,
}

#[derive(Clone, Copy, Debug)]
struct Read {
    signature: Signature,
    reader: Reader,
    executed: u64,
}

/// The first call, with its clock reads so far.
#[derive(Debug)]
struct ColdCall {
    form: Form,
    /// Whether an executor or a fork of criterion may read the clock before criterion does.
    has_preamble: bool,
    reads: Vec<Read>,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Waiting,
    Cold(ColdCall),
    Warm(Replay),
    Failed,
}

#[derive(Debug, Default)]
pub struct Criterion {
    phase: Phase,
    thread: Option<ThreadId>,
    /// The open calls of `iter` functions, and how many outermost ones have begun.
    depth: u32,
    calls: u32,
    caveat: Option<&'static str>,
}

/// The form of the `iter` function with this name, if it is one.
fn form_of(name: &str) -> Option<Form> {
    // CodSpeed's fork of criterion does the work in a function with this prefix.
    let path = name.trim_start_matches('<').replace("__codspeed_root_frame__", "");
    let (module, _) = path.split_once("::bencher::")?;
    // Either mangling puts the method after the type's closing bracket, and the newer one its arguments after that.
    let (_, method) = path.split_once(">::iter").or(path.split_once("Bencher::iter"))?;
    let (suffix, rest) = method.split_once("::").unwrap_or((method, "<>"));
    let is_method = !module.contains([':', '<']) && rest.starts_with('<') && rest.ends_with('>');
    is_method.then_some(match callgraph::without_clones(suffix) {
        "" => Form::Plain,
        "_custom" => Form::Custom,
        _ => Form::Batched,
    })
}

impl Read {
    fn new(stack: &[OpenCall], executed: u64) -> Self {
        // The callers of `iter` differ between the warm-up and a sample.
        let outermost = stack.iter().rposition(|call| form_of(&call.function).is_some());
        let stack = &stack[..outermost.map_or(stack.len(), |index| index + 1)];
        let is_in = |method: &str| stack.iter().any(|call| callgraph::without_clones(&call.function).ends_with(method));
        let is_clock = |call: &&OpenCall| CLOCK_FUNCTIONS.iter().any(|part| call.function.contains(part));
        let reader = match stack.iter().take_while(is_clock).count() {
            _ if is_in("Measurement>::start") => Reader::MeasurementStart,
            _ if is_in("Measurement>::end") => Reader::MeasurementEnd,
            clock_frames if clock_frames + 1 >= stack.len() => Reader::Bencher,
            _ => Reader::Other,
        };
        Self { signature: Signature::of(stack), reader, executed }
    }
}

impl ColdCall {
    /// The skew of the next read. criterion's first must be one of those that lie far back.
    fn skew(&self) -> Skew {
        let is_early = self.reads.iter().all(|read| read.reader != Reader::MeasurementStart);
        match self.reads.len() {
            0 => LONG_AGO,
            earlier @ (1 | 2) if self.has_preamble && is_early => Skew(LONG_AGO.0 / 3 * (3 - earlier as i64)),
            _ => Skew::default(),
        }
    }

    /// The reads around the routine, and whether those are certainly the nearest ones.
    fn timed_span(&self) -> Option<(usize, usize, bool)> {
        let (reads, last) = (&self.reads, self.reads.len().checked_sub(1).filter(|&last| last > 0)?);
        let by = |reader| (0..=last).filter(move |&index| reads[index].reader == reader);
        if let (Some(start), Some(end)) = (by(Reader::MeasurementStart).next(), by(Reader::MeasurementEnd).next_back())
        {
            return Some((start, end, true));
        }
        let is_adjacent = |first: usize| reads[first + 1].executed - reads[first].executed < ADJACENT;
        Some(match (self.form, by(Reader::Bencher).collect::<Vec<_>>().as_slice()) {
            (Form::Batched, &[_, start, end, _]) => (start, end, true),
            (Form::Batched, &[_, start, .., end, _]) => (start, end, false),
            (Form::Batched, _) if self.has_preamble && last >= 3 => (1, last - 1, last == 3),
            (Form::Batched, _) => (0, last, false),
            (Form::Plain | Form::Custom, _) if last < 3 => (0, last, true),
            (Form::Plain, _) => (usize::from(is_adjacent(0)), last - usize::from(is_adjacent(last - 1)), true),
            (Form::Custom, _) => (1, last - 1, true),
        })
    }
}

impl Criterion {
    fn is_timed(&self) -> bool {
        matches!(&self.phase, Phase::Warm(replay) if replay.is_timed())
    }

    fn enter(&mut self, name: &str, form: Form) {
        self.depth += 1;
        self.calls += u32::from(self.depth == 1);
        if matches!(self.phase, Phase::Waiting) {
            let has_preamble = !name.trim_start_matches('<').starts_with("criterion::bencher::Bencher");
            self.phase = Phase::Cold(ColdCall { form, has_preamble, reads: Vec::new() });
        }
    }

    fn leave(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        let (0, Phase::Cold(cold)) = (self.depth, &self.phase) else { return };
        self.phase = cold.timed_span().map_or(Phase::Failed, |(start, end, is_certain)| {
            self.caveat = (!is_certain).then_some(MAY_HOLD_SET_UP);
            Phase::Warm(Replay::new(&cold.reads.iter().map(|read| read.signature).collect::<Vec<_>>(), start, end))
        });
    }

    fn read(&mut self, read: Read) -> Result<Skew, Measured> {
        match &mut self.phase {
            Phase::Cold(cold) => {
                let skew = if read.reader == Reader::MeasurementStart { Skew::default() } else { cold.skew() };
                cold.reads.push(read);
                return Ok(skew);
            }
            Phase::Warm(replay) if self.calls == 2 => replay.read(read.signature),
            _ => return Err(Measured),
        }
        if matches!(&self.phase, Phase::Warm(replay) if replay.is_over()) { Err(Measured) } else { Ok(Skew::default()) }
    }
}

impl Selector for Criterion {
    fn functions(&self) -> Vec<String> {
        vec!["*criterion*::bencher::*Bencher*::*iter*".into()]
    }

    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        let (was_timed, mut skew) = (self.is_timed(), Skew::default());
        match &event.kind {
            _ if self.thread.is_some_and(|thread| thread != event.thread) => {}
            EventKind::Entered(name) => {
                if let Some(form) = form_of(name) {
                    self.thread = Some(event.thread);
                    self.enter(name, form);
                }
            }
            EventKind::Left(name) if form_of(name).is_some() => self.leave(),
            EventKind::ClockRead(stack) if self.depth > 0 => skew = self.read(Read::new(stack, event.executed))?,
            _ => {}
        }
        Ok(Reaction { skew, ..timing(was_timed, self.is_timed()) })
    }

    fn descriptions(&self) -> Vec<(String, String)> {
        let finding = match &self.phase {
            Phase::Waiting => not_found("it never called one of criterion's `Bencher::iter` functions"),
            Phase::Cold(_) => not_found("its first iteration never ended"),
            Phase::Failed => not_found("criterion's `Bencher::iter` did not read the clock in its own thread"),
            Phase::Warm(replay) => Finding { caveat: self.caveat.map(String::from), ..replay.finding() },
        };
        finding.descriptions()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_iter_functions_under_both_manglings() {
        for (name, form) in [
            ("criterion::bencher::Bencher<M>::iter", Some(Form::Plain)),
            ("criterion::bencher::AsyncBencher<A,M>::iter_batched_ref", Some(Form::Batched)),
            ("<criterion::bencher::Bencher>::iter_custom::<demo::run::{closure#0}>", Some(Form::Custom)),
            ("<criterion::bencher::Bencher>::iter::<(), demo::run::{closure#0}>", Some(Form::Plain)),
            ("criterion::bencher::AsyncBencher<A,M>::iter::{{closure}}", None),
            ("<criterion::bencher::AsyncBencher<X>>::iter::<(), f>::{closure#0}", None),
            ("core::ptr::drop_in_place<criterion::bencher::AsyncBencher<A>::iter<f>::{{closure}}>", None),
        ] {
            assert_eq!(form_of(name), form, "{name}");
        }
    }
}
