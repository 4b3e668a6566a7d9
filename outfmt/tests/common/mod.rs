//! Generated profiles, and a plain account of what a profile says.

use callgraph::profile::*;
use fastrand::Rng;
use rgrind_outfmt::{Parts, ReadError};
use std::collections::BTreeMap;

const NAMES: [&str; 9] = ["main", "f'2", "(1) x", "(below main)", "a b=c: d", "é<T>", "???", "0x10", "#x"];

pub fn read(bytes: &[u8]) -> Result<Vec<Profile>, ReadError> {
    Parts::new(bytes).collect()
}

struct Generator<'a> {
    random: &'a mut Rng,
    names: Vec<Name>,
    events: usize,
    functions: u32,
}

impl Generator<'_> {
    fn name(&mut self) -> Name {
        self.names[self.random.usize(..self.names.len())]
    }

    fn function(&mut self) -> FunctionIndex {
        FunctionIndex(self.random.u32(..self.functions))
    }

    fn position(&mut self) -> Position {
        let address = [0, 0x1000, u64::MAX - 300][self.random.usize(..3)] + self.random.u64(..300);
        Position { address, file: self.name(), line: self.random.u32(..200) }
    }

    fn costs(&mut self) -> Costs {
        (0..self.random.usize(..=self.events)).map(|_| self.random.u64(..1 << 40) >> self.random.u32(..60)).collect()
    }

    fn several<T>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn fill(&mut self, functions: &mut [Function]) {
        let entries: Vec<Name> = functions.iter().map(|function| function.file).collect();
        for function in functions {
            function.lines = self.several(12, |g| CostLine { position: g.position(), costs: g.costs() });
            function.calls = self.several(3, |g| {
                let callee = g.function();
                let target = Position { file: entries[callee.0 as usize], ..g.position() };
                Call { site: g.position(), callee, target, count: g.random.u64(..5), costs: g.costs() }
            });
            function.jumps = self.several(2, |g| {
                let (taken, executed) = (g.random.u64(1..9), g.random.bool().then_some(9));
                Jump { site: g.position(), function: g.function(), target: g.position(), taken, executed }
            });
        }
    }

    fn extend(&mut self, profile: &mut Profile) {
        for place in 0..self.random.u32(..5) {
            let parent = self.random.u32(..=place).checked_sub(1).map(StackIndex);
            profile.stacks.push(StackNode { parent, function: self.function(), costs: self.costs() });
        }
        let samples = self.several(3, |g| Sample { end: g.random.u64(..), function: g.function(), costs: g.costs() });
        profile.timeline = (!samples.is_empty()).then_some(Timeline { interval: 1000, samples });
        profile.data = self.several(2, |g| DataCost {
            kind: DataKind::Heap,
            name: g.random.choice(NAMES).unwrap().into(),
            bytes: 64,
            blocks: 2,
            costs: g.costs(),
        });
        profile.builds = self.several(1, |g| Build {
            object: g.name(),
            id: g.random.bool().then(|| "ab01".into()),
            size: 7,
            modified: -5,
        });
    }
}

/// A profile with `events` events that uses every feature of the format.
pub fn generate(random: &mut Rng, events: usize) -> Profile {
    let event = |name: String| Event { long_name: name.ends_with('1').then(|| "A: long name".into()), name };
    let mut profile = Profile {
        header: Header {
            creator: Some("rgrind-test".into()),
            pid: Some(7),
            command: Some("./a \\n b\nc".into()),
            part: Some(1),
            thread: random.bool().then_some(2),
            descriptions: vec![("Trigger".into(), "Client Request: x".into()), ("I1 cache".into(), String::new())],
        },
        events: (0..events).map(|number| event(format!("E{number}"))).collect(),
        formulas: vec![Formula { event: event("F1".into()), terms: vec![(10, "E0".into()), (-1, "E0".into())] }],
        has_addresses: true,
        has_lines: true,
        ..Profile::default()
    };
    let names = NAMES.iter().map(|name| profile.names.intern(name)).collect();
    let mut generator = Generator { random, names, events, functions: 0 };
    let mut builder = rgrind_outfmt::Builder::new(profile);
    for _ in 0..generator.random.usize(1..8) {
        builder.function(generator.name(), generator.name(), generator.name());
    }
    let mut profile = builder.finish();
    generator.functions = profile.functions.len() as u32;
    generator.fill(&mut profile.functions);
    generator.extend(&mut profile);
    profile
}

/// Every non-zero figure of `profiles`, summed under a key that spells out what it counts.
pub fn account<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> BTreeMap<String, u64> {
    let mut account = BTreeMap::new();
    for profile in profiles {
        let mut add = |key: String, counts: &[u64]| {
            for (column, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                *account.entry(format!("{key} #{column}")).or_default() += count;
            }
        };
        let text = |name| profile.names.text(name);
        let identity = |f: &Function| format!("{:?}", [f.object, f.file, f.name].map(text));
        let at = |index: FunctionIndex| &profile.functions[index.0 as usize];
        let place = |p: Position| {
            format!(
                "{:?}",
                (profile.has_addresses.then_some(p.address), text(p.file), profile.has_lines.then_some(p.line))
            )
        };
        for function in &profile.functions {
            let own = identity(function);
            function.lines.iter().for_each(|line| add(format!("{own} {}", place(line.position)), &line.costs));
            for call in &function.calls {
                let key =
                    format!("{own} {} calls {} {}", place(call.site), identity(at(call.callee)), place(call.target));
                add(key, &[&[call.count][..], &call.costs].concat());
            }
            for jump in &function.jumps {
                let key =
                    format!("{own} {} jumps {} {}", place(jump.site), text(at(jump.function).name), place(jump.target));
                add(key, &[jump.taken, jump.executed.unwrap_or(0)]);
            }
        }
        let mut paths: Vec<String> = Vec::new();
        for stack in &profile.stacks {
            paths.push(format!(
                "{}/{}",
                stack.parent.map_or("", |parent| &paths[parent.0 as usize]),
                identity(at(stack.function))
            ));
            add(paths[paths.len() - 1].clone(), &stack.costs);
        }
        for sample in profile.timeline.iter().flat_map(|timeline| &timeline.samples) {
            add(format!("sample {} {}", sample.end, identity(at(sample.function))), &sample.costs);
        }
        profile.data.iter().for_each(|d| add(format!("{:?} {} {} {}", d.kind, d.name, d.bytes, d.blocks), &d.costs));
    }
    account
}
