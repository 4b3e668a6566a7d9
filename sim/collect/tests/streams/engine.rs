//! Feeds what a generated program does to a collector, in traces of one instruction or of many.

use crate::program::{Event, Executed, FUNCTION_BYTES, FUNCTIONS, TEXT};
use crate::sieve::NaiveSieve;
use callgraph::profile::Profile;
use events::{
    Backing, Exit, Failure, GuestAddr, GuestMemory, Instruction, Layout, Mapping, Observer, Pid, Request, Tag,
    ThreadNumber, Trace, Transfer,
};
use fastrand::Rng;
use rgrind_collect::{Options, Output, Run};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::sync::LazyLock;

/// A file with the symbols and stubs of every generated program.
static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let function = |n| format!(".type f{n}, @function\nf{n}: .skip {FUNCTION_BYTES}\n.size f{n}, . - f{n}\n");
    let functions: String = (0..FUNCTIONS).map(function).collect();
    let source = format!(".text\n{functions}.section .plt.sec, \"ax\"\n.skip {}\n", 16 * FUNCTIONS);
    std::fs::write(folder.join("symbols.s"), source).unwrap();
    let sections = format!("-Wl,-e,{TEXT:#x},-Ttext={TEXT:#x},--section-start=.plt.sec={:#x}", crate::program::STUBS);
    let flags = ["-nostdlib", "-static", "-Wl,-z,noexecstack,--build-id=none", &sections, "symbols.s", "-o", "symbols"];
    assert!(Command::new("cc").args(flags).current_dir(&folder).status().unwrap().success());
    folder.join("symbols")
});

#[derive(Clone, Default)]
struct Parts(Rc<RefCell<Vec<Profile>>>);

impl Output for Parts {
    fn part(&mut self, profile: Profile, _last: bool) -> Result<(), Failure> {
        self.0.borrow_mut().push(profile);
        Ok(())
    }

    fn print(&mut self, _: Pid, _: &str) {}

    fn finished(&mut self, _: Pid, _: &[u64]) -> Result<(), Failure> {
        Ok(())
    }
}

struct NoMemory;

impl GuestMemory for NoMemory {
    fn read(&self, _: GuestAddr, _: &mut [u8]) -> usize {
        0
    }

    fn write(&self, _: GuestAddr, _: &[u8]) -> bool {
        false
    }
}

struct Defined {
    instructions: Vec<Instruction>,
    /// For each instruction that has one, its exit and whether that has a stack pointer.
    exits: Vec<Option<(Tag, bool)>>,
    last: Tag,
}

pub struct Engine {
    pub observer: Box<dyn Observer>,
    pub units: Vec<u32>,
    parts: Parts,
    layout: Layout,
    sieve: Option<NaiveSieve>,
    rng: Rng,
    longest: usize,
    traces: HashMap<GuestAddr, Rc<Defined>>,
}

impl Engine {
    pub fn new(options: &Options, longest: usize, seed: u64) -> Self {
        let parts = Parts::default();
        let run = Run::new(options.clone(), loader::Library::default(), Box::new(parts.clone()));
        let mut observer = run.observe(Pid(1), &[]);
        let backing = Backing::File { path: EXECUTABLE.clone(), file: File::open(&*EXECUTABLE).ok(), offset: 0x1000 };
        observer.mapped(Mapping { range: GuestAddr(TEXT)..GuestAddr(TEXT + 0x3000), executable: true, backing });
        let (layout, rng) = (observer.layout(), Rng::with_seed(seed));
        observer.restart(layout);
        observer.thread_created(ThreadNumber(2), GuestAddr(0x6000_0000));
        Self {
            observer,
            units: Vec::new(),
            parts,
            layout,
            sieve: layout.sieve.map(NaiveSieve::new),
            rng,
            longest,
            traces: HashMap::new(),
        }
    }

    pub fn profile(mut self, mut events: &[Event]) -> Vec<Profile> {
        while let [event, ..] = events {
            if matches!(event, Event::Executed(_)) {
                events = &events[self.record(events)..];
            } else {
                self.flush();
                self.notify(event);
                events = &events[1..];
            }
            if self.layout != self.observer.layout() || (self.longest > 1 && self.rng.u32(..2000) == 0) {
                self.flush();
                let kept = self.sieve.take().filter(|_| self.layout.sieve == self.observer.layout().sieve);
                (self.layout, self.traces) = (self.observer.layout(), HashMap::new());
                self.sieve = kept.map(NaiveSieve::restarted).or(self.layout.sieve.map(NaiveSieve::new));
                self.observer.restart(self.layout);
            }
        }
        self.flush();
        self.observer.finish().unwrap();
        self.parts.0.take()
    }

    fn notify(&mut self, event: &Event) {
        match *event {
            Event::Switch(thread) => self.observer.thread_switched(ThreadNumber(thread)),
            Event::SignalEntered { resume, sp } => self.observer.signal_entered(resume, GuestAddr(sp)).unwrap(),
            Event::SignalReturned => self.observer.signal_returned().unwrap(),
            Event::Request(code) => {
                self.observer.request(Request { code, arguments: [0; 5] }, &NoMemory).unwrap();
            }
            Event::Executed(_) => unreachable!(),
        }
    }

    fn flush(&mut self) {
        let mut at = 0;
        while at < self.units.len() {
            let stop = self.rng.choice([1, 30, 500, usize::MAX]).unwrap().min(self.units.len() - at);
            at += self.observer.consume(&self.units[at..], stop, self.rng.usize(stop..=self.units.len() - at)).unwrap();
        }
        self.units.clear();
    }

    /// Appends one record, and returns how many of the events it covers.
    pub fn record(&mut self, events: &[Event]) -> usize {
        let mut run: Vec<&Executed> = Vec::new();
        for event in events.iter().take(self.longest + 1) {
            let Event::Executed(executed) = event else { break };
            run.push(executed);
        }
        let key = run[0].instruction.address;
        let trace = self.traces.get(&key).cloned().unwrap_or_else(|| self.define(&run));
        self.traces.insert(key, trace.clone());
        let is_last = |index: usize| index + 1 == trace.instructions.len();
        let leaves =
            |index: usize| trace.instructions.get(index + 1).is_none_or(|next| next.address != run[index].next);
        let last = (0..run.len()).find(|&index| leaves(index) || index + 1 == run.len()).unwrap();
        let (tag, has_sp) = match trace.exits[last] {
            // A trace that ends in a conditional branch has both its exits.
            _ if is_last(last) && run[last].transfer != Transfer::Boundary => {
                (trace.last, run[last].transfer.examines_stack())
            }
            Some(exit) if leaves(last) => exit,
            _ => (self.observer.define_prefix(trace.last, last as u16 + 1), false),
        };
        let mut words: Vec<u64> = Vec::new();
        if self.layout.addresses {
            words.extend(run[..=last].iter().flat_map(|executed| &executed.addresses));
        }
        if let Some(sieve) = &mut self.sieve {
            run[..=last].iter().for_each(|executed| self.observer.missed(&sieve.misses(executed)));
        }
        if self.layout.has_accesses() || !matches!(run[last].transfer, Transfer::Vector(_)) {
            words.extend(&run[last].payload);
        }
        if has_sp && self.layout.stack {
            words.extend([run[last].sp].into_iter().chain([0; 4].into_iter().filter(|_| self.layout.arguments)));
        }
        self.units.extend([tag.0, 0xdead].into_iter().take(self.layout.header_units()));
        self.units.extend(words.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]));
        last + 1
    }

    /// Defines a trace along what is about to run, with an exit for each way in which a branch may differ.
    fn define(&mut self, run: &[&Executed]) -> Rc<Defined> {
        let (mut instructions, mut exits) = (Vec::new(), Vec::new());
        for (index, executed) in run.iter().enumerate() {
            let (retired, address) = (index as u16 + 1, executed.instruction.address);
            let is_variable = |it: &&Executed| matches!(it.transfer, Transfer::Repeat(_) | Transfer::Vector(_));
            let can_go_on = match executed.transfer {
                Transfer::Next | Transfer::Boundary => true,
                Transfer::Jump(Some(target)) => self.observer.is_local_jump(address, target),
                _ => false,
            };
            let is_ambiguous = executed.branch_target == Some(address + executed.instruction.length.into());
            let goes_on = can_go_on
                && !is_ambiguous
                && index + 1 < self.longest
                && run.get(index + 1).is_some_and(|next| !is_variable(next));
            let followed = goes_on && matches!(executed.transfer, Transfer::Jump(_));
            instructions.push(Instruction { followed, ..executed.instruction });
            let reported = self.longest == 1 || self.rng.bool();
            let untaken = if reported { Transfer::Boundary } else { Transfer::Next };
            match executed.branch_target {
                Some(_) if followed || !goes_on => exits.push(Exit { retired, transfer: untaken }),
                Some(to) if reported => exits.push(Exit { retired, transfer: Transfer::Jump(Some(to)) }),
                Some(to) => exits.push(Exit { retired, transfer: Transfer::Local(to) }),
                None => {}
            }
            if !goes_on {
                let transfer = match executed.transfer {
                    Transfer::Vector(_) if !self.layout.has_accesses() => Transfer::Next,
                    transfer => executed.branch_target.map_or(transfer, |to| Transfer::Jump(Some(to))),
                };
                exits.push(Exit { retired, transfer });
                break;
            }
        }
        let mut tags = Vec::new();
        self.observer.define(Trace { instructions: &instructions, exits: &exits }, &mut tags);
        let (last, mut by_instruction) = (tags.pop().unwrap(), vec![None; instructions.len()]);
        for (exit, tag) in exits.iter().zip(tags) {
            by_instruction[usize::from(exit.retired) - 1] = Some((tag, exit.transfer.examines_stack()));
        }
        Rc::new(Defined { instructions, exits: by_instruction, last })
    }
}
