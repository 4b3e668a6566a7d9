//! Rewrites a command line so that "a later option overrides an earlier one" is the only rule left.
//!
//! A tool becomes the options that it stands for, an option is followed by those that it implies, and options from
//! the environment come before those typed.

use super::Invocation;
use super::args::Tool;
use super::massif;
use super::values::yes_or_no;
use clap::ValueEnum;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Later than any file's time stamp, so that `make` and `tar` see none from the future.
const DETERMINISTIC_DATE: &str = "--date=2035-01-01";

/// Valgrind's options that have nothing to do here. Any that begins with `vex-` or `vgdb` is one too.
pub const INERT: [&str; 14] = [
    "enable-debuginfod",
    "error-exitcode",
    "fair-sched",
    "keep-debuginfo",
    "main-stacksize",
    "max-threads",
    "num-callers",
    "read-inline-info",
    "run-cxx-freeres",
    "run-libc-freeres",
    "sim-hints",
    "smc-check",
    "suppressions",
    "xtree-memory-file",
];

const OTHER_TOOLS: [&str; 7] = ["memcheck", "helgrind", "drd", "lackey", "none", "exp-bbv", "bbv"];

/// Options that mean nothing without a call graph.
const NEED_CALLS: [&str; 28] = [
    "alloc-fn",
    "callgrind-out-file",
    "collect-atstart",
    "collect-during",
    "collect-in",
    "collect-jumps",
    "combine-dumps",
    "data-sim",
    "dump-after",
    "dump-before",
    "dump-every-bb",
    "dump-instr",
    "fn-skip",
    "free-fn",
    "heap",
    "inline-frames",
    "iteration",
    "obj-skip",
    "runtime",
    "separate-callers",
    "separate-recs",
    "separate-threads",
    "sharing",
    "stacks",
    "timeline",
    "toggle-collect",
    "trace-jump",
    "zero-before",
];

/// Options whose results the files of DHAT and Massif have no place for, beside most that need calls.
const NEED_PROFILES: &str = "I1 D1 ML LL L2 ITLB DTLB STLB branch-sim cache-sim caches cacheuse collect-bus \
    collect-systime cycle-estimation cycle-sim miss-causes page-sim simulate-cache simulate-hwpref simulate-wb tlb-sim";
const FIT_HEAP_TOOLS: &str = "alloc-fn collect-atstart collect-during collect-in fn-skip heap inline-frames obj-skip \
    toggle-collect";

/// One option, as a single word.
#[derive(Clone)]
struct Word(OsString);

impl Word {
    /// The name and any value of a long option.
    fn parts(&self) -> (&str, Option<&OsStr>) {
        let mut halves = self.0.as_bytes().strip_prefix(b"--").unwrap_or_default().splitn(2, |&byte| byte == b'=');
        let name = halves.next().and_then(|name| str::from_utf8(name).ok());
        (name.unwrap_or_default(), halves.next().map(OsStr::from_bytes))
    }

    fn name(&self) -> &str {
        self.parts().0
    }

    fn value(&self) -> Option<&str> {
        self.parts().1?.to_str()
    }

    fn is_off(&self) -> bool {
        self.value().is_some_and(|value| yes_or_no(value) == Ok(false))
    }

    /// The same value under another name, which may end in a prefix for the value.
    fn renamed(&self, start: &str) -> Self {
        Self([OsStr::new(start), self.parts().1.unwrap_or_default()].into_iter().collect())
    }
}

/// The words for clap: the options, `--`, and the program with its arguments.
pub fn expand(invocation: &Invocation, syntax: &clap::Command) -> Result<Vec<OsString>, String> {
    let (typed, program) = split(&invocation.arguments, syntax);
    let mut words = from_variable(invocation, "RGRIND_OPTS", syntax)?;
    words.extend(typed);
    if chosen_tool(&words)?.map_or(invocation.as_valgrind, Tool::is_valgrinds) {
        words.splice(..0, from_variable(invocation, "VALGRIND_OPTS", syntax)?);
    }
    let tool = match chosen_tool(&words)? {
        None if invocation.as_valgrind && !program.is_empty() => return Err(refusal("memcheck, its default tool")),
        tool => tool.unwrap_or_default(),
    };

    let mut expanded: Vec<OsString> = preset(tool).iter().chain(invocation.defaults).map(Into::into).collect();
    for word in words.into_iter().filter_map(|word| for_tool(word, tool)).filter(|word| !is_inert(word.name())) {
        check_fits(&word, tool)?;
        if asks_for_default(&word, tool) {
            continue;
        }
        if word.name() == "caches" {
            let levels = ["--I1=", "--D1=", "--ML=", "--LL=", "--L2="];
            expanded.retain(|earlier| !levels.iter().any(|level| earlier.as_bytes().starts_with(level.as_bytes())));
        }
        let implied = implied(&word, tool).iter().map(Into::into);
        expanded.extend([with_depth_in_value(word).0].into_iter().chain(implied));
    }
    expanded.push("--".into());
    expanded.extend_from_slice(program);
    Ok(expanded)
}

/// Separates the options from the program, and joins `--name value` into one word.
fn split<'a>(mut rest: &'a [OsString], syntax: &clap::Command) -> (Vec<Word>, &'a [OsString]) {
    let mut words = Vec::new();
    while let Some((first, after)) = rest.split_first().filter(|(first, _)| first.as_bytes().starts_with(b"-")) {
        rest = after;
        if first == "--" {
            break;
        }
        let mut word = Word(if first == "-o" || first == "-qo" { "--out-file".into() } else { first.clone() });
        words.extend((first == "-qo").then(|| Word("-q".into())));
        if let Some((value, after)) = rest.split_first().filter(|_| lacks_value(&word, syntax)) {
            word.0.extend([OsStr::new("="), value]);
            rest = after;
        }
        words.push(word);
    }
    (words, rest)
}

fn lacks_value(word: &Word, syntax: &clap::Command) -> bool {
    let (name, value) = word.parts();
    let named =
        |arg: &&clap::Arg| arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|all| all.contains(&name));
    let needs_value = |arg: &clap::Arg| arg.get_action().takes_values() && !arg.is_require_equals_set();
    value.is_none() && syntax.get_arguments().find(named).is_some_and(needs_value)
}

fn from_variable(invocation: &Invocation, name: &str, syntax: &clap::Command) -> Result<Vec<Word>, String> {
    let text = invocation.variable(name).unwrap_or_default();
    let words = split_at_spaces(text.as_bytes()).ok_or_else(|| format!("{name} has a quote that is never closed"))?;
    match split(&words, syntax) {
        (options, []) => Ok(options),
        (_, [stray, ..]) => Err(format!("{name} holds '{}', which is not an option; remove it", stray.display())),
    }
}

/// Spaces between single or double quotes stay in their word.
fn split_at_spaces(text: &[u8]) -> Option<Vec<OsString>> {
    let mut words = vec![OsString::new()];
    let mut quote = None;
    for &byte in text {
        match (quote, byte) {
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, _) if byte.is_ascii_whitespace() => words.push(OsString::new()),
            (Some(open), _) if byte == open => quote = None,
            _ => words.last_mut()?.push(OsStr::from_bytes(&[byte])),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.is_none().then_some(words)
}

fn chosen_tool(words: &[Word]) -> Result<Option<Tool>, String> {
    let Some(name) = words.iter().rfind(|word| word.name() == "tool").and_then(Word::value) else { return Ok(None) };
    if OTHER_TOOLS.contains(&name.to_ascii_lowercase().as_str()) {
        return Err(refusal(name));
    }
    let unknown = |_| {
        format!("there is no tool '{name}'; choose callgraph, cachesim, cycles, callgrind, cachegrind, dhat or massif")
    };
    Tool::from_str(name, true).map(Some).map_err(unknown)
}

fn refusal(tool: &str) -> String {
    format!(
        "rgrind replaces only Valgrind's --tool=callgrind, cachegrind, dhat and massif; run Valgrind itself for {tool}"
    )
}

fn preset(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Callgraph => &["--dump-instr"],
        Tool::Cachesim => &["--dump-instr", "--cache-sim"],
        Tool::Callgrind | Tool::Cachegrind => &["--clock=real", "--trace-children=no", "--io-uring"],
        Tool::Cycles => &["--dump-instr", "--cycle-sim"],
        Tool::Dhat | Tool::Massif => {
            &["--clock=real", "--trace-children=no", "--io-uring", "--heap", "--dump-instr", "--inline-frames"]
        }
    }
}

/// Unwraps `--TOOL:OPTION` if it is meant for `tool`, and drops it if it is meant for another.
fn for_tool(word: Word, tool: Tool) -> Option<Word> {
    let Some((prefix, _)) = word.name().split_once(':') else { return Some(word) };
    let meant = match Tool::from_str(prefix, false) {
        Ok(Tool::Callgrind) => tool.format() == "callgrind",
        Ok(other) => other == tool,
        Err(_) if OTHER_TOOLS.contains(&prefix) => false,
        Err(_) => return Some(word),
    };
    let option = OsStr::from_bytes(&word.0.as_bytes()["--:".len() + prefix.len()..]);
    meant.then(|| Word([OsStr::new("--"), option].into_iter().collect()))
}

fn is_inert(name: &str) -> bool {
    INERT.contains(&name) || name.starts_with("vex-") || name.starts_with("vgdb")
}

/// Whether it is an option of DHAT's or Massif's that asks for what rgrind does anyway.
fn asks_for_default(word: &Word, tool: Tool) -> bool {
    match (word.name(), tool) {
        ("mode", Tool::Dhat) => word.value() == Some("heap"),
        ("pages-as-heap", Tool::Massif) => word.is_off(),
        (name, _) => name == "peak-inaccuracy",
    }
}

fn check_fits(word: &Word, tool: Tool) -> Result<(), String> {
    let (name, format) = (word.name(), tool.format());
    let is_in = |names: &str| names.split(' ').any(|other| other == name);
    let needs_calls = NEED_CALLS.contains(&name.trim_end_matches(|last: char| last.is_ascii_digit()));
    let asks_nothing = word.is_off() && name != "collect-atstart";
    let needs_profile = (is_in(NEED_PROFILES) || needs_calls && !is_in(FIT_HEAP_TOOLS)) && !asks_nothing;
    let is_other_mode = is_in("mode pages-as-heap ignore-fn") && !asks_for_default(word, tool);
    match name.strip_suffix("-out-file") {
        _ if tool == Tool::Cachegrind && needs_calls && !asks_nothing => {
            Err(format!("--{name} needs a call graph, which --tool=cachegrind does not keep; use --tool=callgrind"))
        }
        Some(other @ ("callgrind" | "cachegrind" | "dhat" | "massif")) if other != format => {
            Err(format!("--{name} needs --tool={other}; use --{format}-out-file or -o"))
        }
        _ if tool.is_for_heap()
            && (is_other_mode || name == "heap" && asks_nothing || name == "stacks" && !asks_nothing) =>
        {
            Err(format!(
                "rgrind's --tool={format} profiles heap blocks only; run Valgrind itself for {}",
                word.0.display()
            ))
        }
        _ if tool.is_for_heap() && needs_profile => {
            Err(format!("the files of --tool={format} have no place for --{name}; use --heap, without --tool"))
        }
        _ if tool != Tool::Massif && massif::NAMES.contains(&name) => Err(format!("--{name} needs --tool=massif")),
        _ => Ok(()),
    }
}

fn implied(word: &Word, tool: Tool) -> &'static [&'static str] {
    let on = !word.is_off();
    match word.name() {
        "toggle-collect" => &["--collect-atstart=no"],
        // Valgrind's rules: to Callgrind even `--simulate-wb=no` asks for caches, to Cachegrind not even a geometry.
        "I1" | "D1" | "LL" | "L2" if tool == Tool::Cachegrind => &[],
        "I1" | "D1" | "ML" | "LL" | "L2" | "caches" | "simulate-wb" | "simulate-hwpref" | "cacheuse" => {
            &["--cache-sim"]
        }
        "miss-causes" | "data-sim" | "tlb-sim" if on => &["--cache-sim"],
        "alloc-fn" | "free-fn" => &["--heap"],
        "ITLB" | "DTLB" | "STLB" => &["--cache-sim", "--tlb-sim"],
        "hermetic" if on => &["--deterministic", "--clean-env", "--clock=virtual", DETERMINISTIC_DATE],
        "deterministic" if on => &["--clock=virtual", DETERMINISTIC_DATE],
        "deterministic" => &["--date=real"],
        "date" if word.value().is_some_and(|date| !date.eq_ignore_ascii_case("real")) => &["--clock=virtual"],
        _ => &[],
    }
}

/// Turns `--separate-recs5=F` into `--separate-recs-of=5:F`.
fn with_depth_in_value(word: Word) -> Word {
    let rewritten = ["separate-callers", "separate-recs"].into_iter().find_map(|option| {
        let depth = word.name().strip_prefix(option)?;
        depth
            .starts_with(|first: char| first.is_ascii_digit())
            .then(|| word.renamed(&format!("--{option}-of={depth}:")))
    });
    rewritten.unwrap_or(word)
}
