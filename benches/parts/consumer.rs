//! The consumer of the event stream, on a made-up program that calls a function with a short loop, over and over.

use crate::time;
use callgraph::profile::Profile;
use collect::{CacheOptions, Options, Output, Run};
use events::{Access, AccessKind, Branch, Exit, Failure, GuestAddr, Instruction, Observer, Pid, Tag, Trace, Transfer};

const CALLER: GuestAddr = GuestAddr(0x1000);
const CALLEE: GuestAddr = GuestAddr(0x2000);
const STACK: u64 = 0x7000_0000;
const LENGTH: u64 = 6;
const CALLS: usize = 20_000;

struct Discard;

impl Output for Discard {
    fn part(&mut self, _: Profile, _: bool) -> Result<(), Failure> {
        Ok(())
    }

    fn print(&mut self, _: Pid, _: &str) {}

    fn finished(&mut self, _: Pid, _: &[u64]) -> Result<(), Failure> {
        Ok(())
    }
}

/// A trace of six instructions, of which two read memory.
fn define(observer: &mut dyn Observer, start: GuestAddr, transfer: Transfer) -> (Tag, Transfer) {
    let instruction = |index: u64| Instruction {
        address: start + 4 * index,
        length: 4,
        accesses: [(index < 2).then_some(Access { kind: AccessKind::Read, size: 8 }), None],
        atomic: false,
        branch: if index == LENGTH - 1 && transfer == Transfer::Local(start) {
            Branch::Conditional
        } else {
            Branch::None
        },
        followed: false,
    };
    let instructions: Vec<_> = (0..LENGTH).map(instruction).collect();
    let mut tags = Vec::new();
    observer
        .define(Trace { instructions: &instructions, exits: &[Exit { retired: LENGTH as u16, transfer }] }, &mut tags);
    (tags[0], transfer)
}

/// Returns the stream, and the number of its records.
fn stream(observer: &mut dyn Observer) -> (Vec<u32>, usize) {
    let layout = observer.layout();
    observer.restart(layout);
    let call = define(observer, CALLER, Transfer::Call(Some(CALLEE)));
    let round = define(observer, CALLEE, Transfer::Local(CALLEE));
    let back = define(observer, CALLEE, Transfer::Return);
    let again = define(observer, CALLER + 4 * LENGTH, Transfer::Local(CALLER));
    let cycle = [call, round, round, round, round, round, back, again];

    let mut rng = fastrand::Rng::with_seed(1);
    let mut units = Vec::new();
    for (tag, transfer) in cycle.into_iter().cycle().take(CALLS * cycle.len()) {
        units.extend(std::iter::repeat_n(tag.0, layout.header_units()));
        let addresses = [STACK, rng.u64(..40_000) & !7].into_iter().filter(|_| layout.addresses);
        let words = addresses.chain(std::iter::repeat_n(STACK, layout.transfer_words(transfer)));
        units.extend(words.flat_map(|word| [word as u32, (word >> 32) as u32]));
    }
    (units, CALLS * cycle.len())
}

pub fn run(print: impl Fn(&str, f64)) {
    let modes = [
        ("call graph", Options::default()),
        ("with branches", Options { branch_sim: true, ..Options::default() }),
        ("with caches", Options { caches: Some(CacheOptions::default()), ..Options::default() }),
    ];
    for (mode, options) in modes {
        let run = Run::new(options, loader::Library::default(), Box::new(Discard));
        let mut observer = run.observe(Pid(1), &[]);
        let (units, records) = stream(&mut *observer);
        let consume_all = || assert_eq!(observer.consume(&units, units.len(), units.len()).unwrap(), units.len());
        print(&format!("consumed record, {mode}"), time(records, consume_all));
    }
}
