//! Sums samples into a profile.

use super::Imported;
use callgraph::profile::{Call, CostLine, Costs, Event, FunctionIndex, Position, Profile, StackIndex, StackNode};
use outfmt::{Builder, add_costs};
use rustc_hash::{FxHashMap, FxHashSet};

pub const UNKNOWN: &str = "???";

/// While samples are added, they are counted in the first column. It moves to the end once all events are known.
const SAMPLES: usize = 0;

/// One frame of a sample.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub function: FunctionIndex,
    /// The sampled instruction, or a call.
    pub position: Position,
    /// Where the function begins.
    pub entry: Position,
}

/// The samples read so far.
#[derive(Default)]
pub struct Recording {
    pub builder: Builder,
    pub warnings: Vec<String>,
    /// As perf names them.
    events: Vec<String>,
    stacks: FxHashMap<(Option<StackIndex>, FunctionIndex), StackIndex>,
    samples: u64,
}

impl Recording {
    /// A frame that is known only by name.
    pub fn named_frame(&mut self, object: &str, file: &str, name: &str) -> Frame {
        let [object, file, name] = [object, file, name].map(|text| self.builder.profile.names.intern(text));
        let position = Position { address: 0, file, line: 0 };
        Frame { function: self.builder.function(object, file, name), position, entry: position }
    }

    /// Adds a sample that stands for `period` occurrences of `event`. Its frames are innermost first.
    pub fn add(&mut self, event: &str, period: u64, frames: &[Frame]) {
        let Some(innermost) = frames.first() else {
            let unknown = self.named_frame(UNKNOWN, UNKNOWN, "[unknown]");
            return self.add(event, period, &[unknown]);
        };
        let costs = self.costs(event, period);
        self.samples += 1;
        self.builder.add_line(innermost.function, CostLine { position: innermost.position, costs: costs.clone() });
        // A call that recursion repeats in one sample has cost that sample only once.
        let mut seen = FxHashSet::default();
        for [callee, caller] in frames.array_windows() {
            if seen.insert((caller.function, callee.function)) {
                let (site, target, costs) = (caller.position, callee.entry, costs.clone());
                self.builder.add_call(caller.function, Call { site, callee: callee.function, target, count: 1, costs });
            }
        }
        let stacks = &mut self.builder.profile.stacks;
        let top = frames.iter().rev().fold(None, |parent, &Frame { function, .. }| {
            Some(*self.stacks.entry((parent, function)).or_insert_with(|| {
                stacks.push(StackNode { parent, function, costs: Costs::new() });
                StackIndex(stacks.len() as u32 - 1)
            }))
        });
        top.into_iter().for_each(|top| add_costs(&mut stacks[top.0 as usize].costs, &costs));
    }

    fn costs(&mut self, event: &str, period: u64) -> Costs {
        let place = self.events.iter().position(|known| known == event).unwrap_or_else(|| {
            self.events.push(event.into());
            self.events.len() - 1
        });
        let mut costs = Costs::from_elem(0, place + 2);
        (costs[SAMPLES], costs[place + 1]) = (1, period);
        costs
    }

    /// The profile, unless there were no samples.
    pub fn finish(self) -> Option<Imported> {
        let mut profile = self.builder.finish();
        for name in &self.events {
            let event = Event { name: short_name(name, &profile.events), long_name: Some(name.clone()) };
            profile.events.push(event);
        }
        profile.events.push(Event { name: "Samples".into(), long_name: Some("Number of samples".into()) });
        move_samples_last(&mut profile);
        let positions = || profile.functions.iter().flat_map(|function| &function.lines).map(|line| line.position);
        (profile.has_addresses, profile.has_lines) = (positions().any(|position| position.address != 0), true);
        profile.header.creator = Some(concat!("rgrind-", env!("CARGO_PKG_VERSION")).into());
        let origin = "perf samples; a call's count is the number of samples in which it was open";
        profile.header.descriptions.push(("Imported from".into(), origin.into()));
        (self.samples > 0).then_some(Imported { profile, samples: self.samples, warnings: self.warnings })
    }
}

fn move_samples_last(profile: &mut Profile) {
    let in_functions = profile.functions.iter_mut().flat_map(|function| {
        let lines = function.lines.iter_mut().map(|line| &mut line.costs);
        lines.chain(function.calls.iter_mut().map(|call| &mut call.costs))
    });
    for costs in in_functions.chain(profile.stacks.iter_mut().map(|node| &mut node.costs)) {
        costs.resize(profile.events.len(), 0);
        costs.rotate_left(1);
    }
}

/// A name that every reader of callgrind files accepts: `cpu-clock:ppp` becomes `CpuClock`.
fn short_name(name: &str, taken: &[Event]) -> String {
    let is_modifiers = |text: &str| text.chars().all(|letter| "ukhpPGHSDIWe".contains(letter));
    let name = name.rsplit_once(':').filter(|(_, suffix)| is_modifiers(suffix)).map_or(name, |(name, _)| name);
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut short: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    if !short.starts_with(|letter: char| letter.is_ascii_alphabetic()) || short == "Samples" {
        short.insert_str(0, "Event");
    }
    if taken.iter().any(|event| event.name == short) { format!("{short}{}", taken.len() + 1) } else { short }
}
