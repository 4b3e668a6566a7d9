//! Finds where a second run was told something other than the first, for `--verify`.

use sim::{Answer, Value};
use std::fmt::Write;

/// Some hundreds of megabytes.
const MOST_KEPT: usize = 2_000_000;
const MOST_LISTED: usize = 6;
const MOST_FRAMES: usize = 8;

/// The answers to the first run's system calls, and how a later run's compare with them.
#[derive(Default)]
pub struct Answers {
    first: Vec<Answer>,
    /// `None` during the first run.
    comparison: Option<Comparison>,
}

#[derive(Default)]
pub struct Comparison {
    position: usize,
    /// Whether the run has made another call than the first run did, or made it after other instructions.
    has_parted: bool,
    /// The first of each kind, and the last of all, up to the parting.
    differences: Vec<Difference>,
}

struct Difference {
    call: &'static str,
    subject: String,
    field: &'static str,
    values: [Value; 2],
    stack: Vec<String>,
}

impl Answers {
    pub fn add(&mut self, mut answer: Answer, stack: &mut dyn FnMut() -> Vec<String>) {
        match &mut self.comparison {
            Some(comparison) => comparison.add(self.first.get(comparison.position), answer, stack),
            None if self.first.len() < MOST_KEPT => {
                answer.subject = String::new();
                self.first.push(answer);
            }
            None => {}
        }
    }

    /// Ends a run, and returns how it compared with the first.
    pub fn end_run(&mut self) -> Option<Comparison> {
        self.comparison.replace(Comparison::default())
    }
}

impl Comparison {
    fn add(&mut self, expected: Option<&Answer>, answer: Answer, stack: &mut dyn FnMut() -> Vec<String>) {
        self.position += 1;
        let expected = expected.filter(|it| (it.call, it.instructions) == (answer.call, answer.instructions));
        self.has_parted |= expected.is_none();
        let Some(expected) = expected.filter(|_| !self.has_parted) else { return };
        let Some((&(field, old), &(_, new))) = expected.fields.iter().zip(&answer.fields).find(|(old, new)| old != new)
        else {
            return;
        };
        let is_repeat = |last: &mut Difference, earlier: &[Difference]| {
            earlier.len() >= MOST_LISTED || earlier.iter().any(|it| (it.call, it.field) == (last.call, last.field))
        };
        if self.differences.split_last_mut().is_some_and(|(last, earlier)| is_repeat(last, earlier)) {
            self.differences.pop();
        }
        let (call, subject) = (answer.call, answer.subject);
        self.differences.push(Difference { call, subject, field, values: [old, new], stack: stack() });
    }

    /// Says what differed and what to do about it, unless all answers were the same.
    pub fn explanation(&self) -> Option<String> {
        let (first, later) = self.differences.split_first()?;
        let mut text = format!("The first thing that the runs were told differently:\n{}", first.describe(true));
        if !later.is_empty() {
            text += "Then, before they did anything differently:\n";
        }
        for (index, difference) in later.iter().enumerate() {
            text += &difference.describe(index + 1 == later.len());
        }
        let mut remedies = Vec::new();
        for remedy in self.differences.iter().map(Difference::remedy) {
            remedies.extend((!remedies.contains(&remedy)).then_some(remedy));
        }
        Some(text + &remedies.join("\n"))
    }
}

impl Difference {
    fn describe(&self, with_stack: bool) -> String {
        let call = match self.call {
            "lstat" | "fstat" | "newfstatat" | "statx" => "stat",
            "openat" | "openat2" => "open",
            call => call,
        };
        let mut text = format!("  {call}");
        if !self.subject.is_empty() {
            let _ = write!(text, " of {}", self.subject.replace('\n', "\\n"));
        }
        let _ = write!(text, " gave {} {}", if self.field == "content" { "other" } else { "another" }, self.field);
        if let [Value::Number(old), Value::Number(new)] = self.values {
            let _ = write!(text, ": {}, then {}", self.number(old), self.number(new));
        }
        for (depth, frame) in self.stack.iter().take(if with_stack { MOST_FRAMES } else { 0 }).enumerate() {
            let _ = write!(text, "\n      {} {frame}", if depth == 0 { "in" } else { "from" });
        }
        text + "\n"
    }

    fn number(&self, value: i64) -> String {
        match value {
            -4095..0 if self.field == "result" => format!("{:?}", nix::errno::Errno::from_raw(-value as i32)),
            _ => value.to_string(),
        }
    }

    fn remedy(&self) -> &'static str {
        let is_generated = ["(/proc/", "(/sys/", "(/memfd:", "/proc/"].iter().any(|root| self.subject.contains(root));
        match self.field {
            "modification time" | "change time" => {
                "File times stay real. Give each run the same files, with the same times, or keep the program from \
                 writing to them"
            }
            "random value" => "--deterministic fixes secure randomness",
            _ if self.subject.contains("random") && self.field == "content" => {
                "--deterministic fixes secure randomness"
            }
            "time" | "CPU time" | "resource usage" => "--deterministic fixes the date and the clock",
            "id" | "order of names" | "host name or version" | "amount of free space" | "device number" => HERMETIC,
            "inode number" | "block count" => HERMETIC,
            _ if is_generated || ["wait4", "setsid"].contains(&self.call) => HERMETIC,
            _ if ["(pipe:", "(socket:", "(/dev/"].iter().any(|kind| self.subject.contains(kind)) => {
                "What comes from outside is not repeated. Redirect from a file, or run the peer under the same rgrind"
            }
            _ => "Something that the program reads changes between runs. Restore it before each run",
        }
    }
}

const HERMETIC: &str = "--hermetic fixes ids, inode numbers, the order of folders and the host's state";
