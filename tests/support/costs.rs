//! Sums callgrind and cachegrind files. It shares no code with rgrind's reader, so that it can judge the writer.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::path::Path;

/// The counts that are not zero, by event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(pub BTreeMap<String, u64>);

impl Counts {
    pub fn get(&self, event: &str) -> u64 {
        self.0.get(event).copied().unwrap_or(0)
    }

    fn add(&mut self, event: &str, count: u64) {
        match self.0.get_mut(event) {
            Some(sum) => *sum += count,
            None if count > 0 => drop(self.0.insert(event.to_owned(), count)),
            None => {}
        }
    }

    fn add_all(&mut self, events: &[String], counts: &[u64]) {
        assert!(counts.len() <= events.len(), "more counts than events");
        events.iter().zip(counts).for_each(|(event, &count)| self.add(event, count));
    }
}

/// Everything in some files, summed.
#[derive(Debug, Default)]
pub struct Costs {
    /// Every `key: value` line; for `desc:` lines, the key and value within them.
    pub headers: Vec<(String, String)>,
    pub totals: Counts,
    /// Self cost, by function.
    pub functions: BTreeMap<String, Counts>,
    /// Inclusive cost and the pseudo-event `calls`, by caller and callee.
    pub arcs: BTreeMap<(String, String), Counts>,
    /// Self cost, by the object's file name and the address.
    pub instructions: BTreeMap<(String, u64), Counts>,
    /// Self cost, by the source's file name and the line.
    pub lines: BTreeMap<(String, u64), Counts>,
    /// The pseudo-events `taken` and `executed`, by function and the first position of the site and of the target.
    pub jumps: BTreeMap<(String, u64, u64), Counts>,
}

impl Costs {
    /// Also asserts that each part is complete, and adds up to the totals that it states.
    pub fn read(files: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let mut costs = Self::default();
        for file in files {
            let mut reader = Reader::default();
            let bytes = std::fs::read(&file).unwrap();
            String::from_utf8_lossy(&bytes).lines().for_each(|line| reader.line(line, &mut costs));
            assert!(reader.part.0.is_empty(), "{} does not end with its totals", file.as_ref().display());
        }
        costs
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    pub fn total(&self, event: &str) -> u64 {
        self.totals.get(event)
    }

    pub fn own(&self, function: &str, event: &str) -> u64 {
        self.functions.get(function).map_or(0, |counts| counts.get(event))
    }

    /// The inclusive cost of the calls between two functions.
    pub fn arc(&self, caller: &str, callee: &str, event: &str) -> u64 {
        self.arcs.get(&(caller.into(), callee.into())).map_or(0, |counts| counts.get(event))
    }

    pub fn calls(&self, caller: &str, callee: &str) -> u64 {
        self.arc(caller, callee, "calls")
    }

    /// The sum over all calls to a function.
    pub fn incoming(&self, callee: &str, event: &str) -> u64 {
        self.arcs.iter().filter(|((_, other), _)| other == callee).map(|(_, counts)| counts.get(event)).sum()
    }

    /// Asserts equal costs for every instruction, line, function, call and jump.
    #[track_caller]
    pub fn assert_same(&self, other: &Costs, what: &str) {
        let difference = first_difference(&self.instructions, &other.instructions)
            .or_else(|| first_difference(&self.lines, &other.lines))
            .or_else(|| first_difference(&self.functions, &other.functions))
            .or_else(|| first_difference(&self.arcs, &other.arcs))
            .or_else(|| first_difference(&self.jumps, &other.jumps));
        if let Some(difference) = difference {
            panic!("{what}: Ir {} and {}; first difference at {difference}", self.total("Ir"), other.total("Ir"));
        }
    }

    /// Asserts that every instruction ran equally often, whatever else was simulated.
    #[track_caller]
    pub fn assert_same_instructions(&self, other: &Costs, what: &str) {
        let executed = |costs: &Costs| -> BTreeMap<_, _> {
            let counts = costs.instructions.iter().map(|(place, counts)| (place.clone(), counts.get("Ir")));
            counts.filter(|&(_, count)| count > 0).collect()
        };
        if let Some(difference) = first_difference(&executed(self), &executed(other)) {
            panic!("{what}: Ir {} and {}; first difference at {difference}", self.total("Ir"), other.total("Ir"));
        }
    }
}

fn first_difference<K: Ord + Debug, V: PartialEq + Debug>(a: &BTreeMap<K, V>, b: &BTreeMap<K, V>) -> Option<String> {
    let key = a.keys().chain(b.keys()).find(|key| a.get(key) != b.get(key))?;
    Some(format!("{key:#x?}:\n  {:?}\n  {:?}", a.get(key), b.get(key)))
}

/// What the next line of positions belongs to.
#[derive(Default)]
enum Pending {
    #[default]
    OwnCost,
    Calls(u64),
    Jump {
        taken: u64,
        executed: u64,
        target: u64,
    },
}

#[derive(Default)]
struct Reader {
    events: Vec<String>,
    /// Cachegrind's files have no `positions:` line, and their totals are called `summary:`.
    positions: Option<Vec<String>>,
    last: [u64; 2],
    ids: HashMap<(&'static str, String), String>,
    object: String,
    file: String,
    function: String,
    callee: String,
    pending: Pending,
    part: Counts,
}

impl Reader {
    fn line(&mut self, line: &str, costs: &mut Costs) {
        if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            self.costs(line, costs);
        } else if let Some(at) = line.find([':', '=']).filter(|_| !line.starts_with('#')) {
            match line.split_at(at) {
                (key, value) if value.starts_with(':') => self.header(key, value[1..].trim(), costs),
                (key, value) => self.setting(key, &value[1..]),
            }
        }
    }

    fn header(&mut self, key: &str, value: &str, costs: &mut Costs) {
        let words = || value.split_whitespace().map(String::from).collect();
        match key {
            "events" => self.events = words(),
            "positions" => self.positions = Some(words()),
            "totals" => self.end_part(value),
            "summary" if self.positions.is_none() => self.end_part(value),
            _ => {}
        }
        let (key, value) = value.split_once(':').filter(|_| key == "desc").unwrap_or((key, value));
        costs.headers.push((key.into(), value.trim().into()));
    }

    fn end_part(&mut self, totals: &str) {
        let mut stated = Counts::default();
        stated.add_all(&self.events, &totals.split_whitespace().map(number).collect::<Vec<_>>());
        assert_eq!(std::mem::take(&mut self.part), stated, "the cost lines and the stated totals");
    }

    fn setting(&mut self, key: &str, value: &str) {
        let file_name = |path: String| path.rsplit('/').next().unwrap().to_owned();
        match key {
            "ob" => self.object = file_name(self.name("ob", value)),
            "fl" | "fi" | "fe" => self.file = file_name(self.name("fl", value)),
            "fn" => self.function = self.name("fn", value),
            "cfn" => self.callee = self.name("fn", value),
            "cob" => drop(self.name("ob", value)),
            "cfi" | "cfl" | "jfi" => drop(self.name("fl", value)),
            "jfn" => drop(self.name("fn", value)),
            "calls" => self.pending = Pending::Calls(number(value.split(' ').next().unwrap())),
            "jump" | "jcnd" => {
                let fields: Vec<_> = value.split_whitespace().collect();
                let (taken, executed) = fields[0].split_once('/').unwrap_or((fields[0], "0"));
                let target = position(fields[1], self.last[0]);
                self.pending = Pending::Jump { taken: number(taken), executed: number(executed), target };
            }
            _ => panic!("unknown keyword {key}="),
        }
    }

    fn name(&mut self, space: &'static str, text: &str) -> String {
        let id = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match id.filter(|(id, _)| id.parse::<u32>().is_ok()) {
            None => text.into(),
            Some((id, "")) => self.ids[&(space, id.to_owned())].clone(),
            Some((id, name)) => {
                self.ids.insert((space, id.into()), name.trim_start().into());
                name.trim_start().into()
            }
        }
    }

    fn costs(&mut self, line: &str, costs: &mut Costs) {
        let mut fields = line.split_whitespace();
        let columns = self.positions.as_ref().map_or(1, Vec::len);
        for last in &mut self.last[..columns] {
            *last = position(fields.next().expect("a position"), *last);
        }
        let counts: Vec<_> = fields.map(number).collect();
        match std::mem::take(&mut self.pending) {
            Pending::OwnCost => self.own_cost(&counts, costs),
            Pending::Calls(calls) => {
                let arc = costs.arcs.entry((self.function.clone(), self.callee.clone())).or_default();
                arc.add("calls", calls);
                arc.add_all(&self.events, &counts);
            }
            Pending::Jump { taken, executed, target } => {
                let jump = costs.jumps.entry((self.function.clone(), self.last[0], target)).or_default();
                jump.add("taken", taken);
                jump.add("executed", executed);
            }
        }
    }

    fn own_cost(&mut self, counts: &[u64], costs: &mut Costs) {
        if counts.iter().all(|&count| count == 0) {
            return;
        }
        let column = |name| match &self.positions {
            Some(names) => names.iter().position(|other| other == name),
            None => (name == "line").then_some(0),
        };
        let instruction = column("instr").map(|at| (self.object.clone(), self.last[at]));
        let line = column("line").map(|at| (self.file.clone(), self.last[at]));
        let function = costs.functions.entry(self.function.clone()).or_default();
        [&mut self.part, &mut costs.totals, function]
            .into_iter()
            .chain(instruction.map(|place| costs.instructions.entry(place).or_default()))
            .chain(line.map(|place| costs.lines.entry(place).or_default()))
            .for_each(|sum| sum.add_all(&self.events, counts));
    }
}

fn position(field: &str, last: u64) -> u64 {
    match field.split_at(1) {
        ("*", _) => last,
        ("+", distance) => last + number(distance),
        ("-", distance) => last - number(distance),
        _ => number(field),
    }
}

fn number(text: &str) -> u64 {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    parsed.unwrap_or_else(|_| panic!("{text:?} is not a number"))
}
