//! The judge: a consumer that charges each instruction as it runs, and copies all totals into each frame.

use crate::Facts;
use crate::program::{Event, Executed, FUNCTION_BYTES, STUBS, TEXT};
use cachemodel::{Address, Caches, ConditionalPredictor, Hierarchy, IndirectPredictor, Level, Span};
use events::{AccessKind, Branch, GuestAddr, Lanes, Rounds, Transfer};

/// `Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim Ge`
type Counts = [u64; 14];

struct Frame {
    sp: u64,
    /// `None` in a stub.
    function: Option<u64>,
    name: String,
    /// Where the cost of a stub goes.
    stub_site: Option<GuestAddr>,
    call: Option<String>,
    entered: Counts,
}

/// A thread, or a signal handler in it.
#[derive(Default)]
struct Stack {
    frames: Vec<Frame>,
    totals: Counts,
}

pub struct Naive {
    caches: Hierarchy,
    conditional: ConditionalPredictor,
    indirect: IndirectPredictor,
    threads: [Vec<Stack>; 2],
    /// An indirect branch is predicted when its thread goes on.
    undecided: [Option<Executed>; 2],
    running: usize,
    facts: Facts,
}

/// The costs of a run with caches, branch prediction and bus events, and two depths of recursion.
pub fn facts(events: &[Event], caches: &Caches) -> Facts {
    let (conditional, indirect, undecided, facts) = Default::default();
    let threads = [(); 2].map(|()| vec![Stack::default()]);
    let mut naive =
        Naive { caches: Hierarchy::new(caches), conditional, indirect, threads, undecided, running: 0, facts };
    for event in events {
        match event {
            Event::Executed(executed) => naive.execute(executed),
            Event::Switch(thread) => naive.running = *thread as usize - 1,
            Event::SignalEntered { .. } => {
                naive.decide();
                naive.threads[naive.running].push(Stack::default());
            }
            Event::SignalReturned => naive.end_stack(),
            Event::Request(_) => unreachable!(),
        }
    }
    for thread in 0..2 {
        naive.running = thread;
        (0..naive.threads[thread].len()).for_each(|_| naive.end_stack());
    }
    naive.facts
}

fn function_at(address: GuestAddr) -> Option<u64> {
    (address.0 < STUBS).then(|| (address.0 - TEXT) / FUNCTION_BYTES)
}

impl Naive {
    fn stack(&mut self) -> &mut Stack {
        self.threads[self.running].last_mut().unwrap()
    }

    fn execute(&mut self, executed: &Executed) {
        self.decide();
        let it = executed.instruction;
        if self.stack().frames.is_empty() {
            self.open(None, it.address, u64::MAX);
        }
        let mut counts = [0; 14];
        match executed.transfer {
            Transfer::Repeat(op) => self.repeat(executed, op, &mut counts),
            _ => self.access(None, it.address, it.length, &mut counts),
        }
        if let Transfer::Vector(op) = executed.transfer {
            for address in Lanes(executed.payload[..].try_into().unwrap()).addresses(op) {
                self.access(Some(op.access.kind), address, op.access.size, &mut counts);
            }
        }
        for (access, &address) in it.accesses.iter().flatten().zip(&executed.addresses) {
            self.access(Some(access.kind), GuestAddr(address), access.size, &mut counts);
        }
        if it.branch == Branch::Conditional {
            self.predict(it.address, executed.transfer != Transfer::Boundary, &mut counts);
        }
        (counts[11], counts[13]) = ((it.branch == Branch::Indirect).into(), it.atomic.into());
        self.charge(it.address, counts);
        if it.branch == Branch::Indirect {
            self.undecided[self.running] = Some(executed.clone());
        } else {
            self.transfer(executed);
        }
    }

    fn decide(&mut self) {
        if let Some(executed) = self.undecided[self.running].take() {
            let mut counts = [0; 14];
            counts[12] =
                self.indirect.mispredicts(Address(executed.instruction.address.0), Address(executed.next.0)).into();
            self.charge(executed.instruction.address, counts);
            self.transfer(&executed);
        }
    }

    fn repeat(&mut self, executed: &Executed, op: events::StringOp, counts: &mut Counts) {
        let (it, rounds) = (executed.instruction, Rounds::decode(op, executed.payload[..].try_into().unwrap()));
        for round in 0..rounds.instructions() {
            self.access(None, it.address, it.length, counts);
            self.predict(it.address, (round < rounds.count) != op.while_zero.is_some(), counts);
            if round < rounds.count {
                let moved = rounds.stride.wrapping_mul(round);
                if op.reads_source {
                    self.access(Some(AccessKind::Read), rounds.source + moved, op.size, counts);
                }
                self.access(op.destination, rounds.destination + moved, op.size, counts);
                if op.while_zero.is_some() {
                    self.predict(it.address, round + 1 < rounds.count || !rounds.stopped, counts);
                }
            }
        }
    }

    fn predict(&mut self, address: GuestAddr, taken: bool, counts: &mut Counts) {
        counts[9] += 1;
        counts[10] += u64::from(self.conditional.mispredicts(Address(address.0), taken));
    }

    fn access(&mut self, kind: Option<AccessKind>, address: GuestAddr, size: u8, counts: &mut Counts) {
        let span = Span::new(Address(address.0), size);
        let (side, level) = match kind {
            None => (0, self.caches.fetch(span)),
            Some(AccessKind::Read) => (1, self.caches.data(span)),
            Some(_) => (2, self.caches.data(span)),
        };
        counts[side] += 1;
        counts[3 + side] += u64::from(level != Level::First);
        counts[6 + side] += u64::from(level == Level::Memory);
    }

    fn charge(&mut self, address: GuestAddr, counts: Counts) {
        let stack = self.stack();
        stack.totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        let top = stack.frames.last().unwrap();
        let key = format!("{} at {}", top.name, top.stub_site.unwrap_or(address));
        self.facts.add(key, &counts);
    }

    fn transfer(&mut self, executed: &Executed) {
        let (site, target) = (executed.instruction.address, executed.next);
        let top = self.stack().frames.last().unwrap().sp;
        match executed.transfer {
            Transfer::Call(_) => self.open(Some(site), target, executed.sp),
            Transfer::Return | Transfer::Jump(_) if executed.sp >= top => {
                while self.stack().frames.last().unwrap().sp <= executed.sp {
                    self.close();
                }
            }
            Transfer::Jump(_) if function_at(site) != function_at(target) => self.open(Some(site), target, top),
            _ => {}
        }
    }

    fn open(&mut self, site: Option<GuestAddr>, target: GuestAddr, sp: u64) {
        let function = function_at(target);
        let is_open =
            self.threads[self.running].iter().flat_map(|stack| &stack.frames).any(|it| it.function == function);
        let stack = self.stack();
        let caller = stack.frames.last().zip(site).map(|(top, site)| (top.name.clone(), top.stub_site.unwrap_or(site)));
        let (name, stub_site, call) = match (function, caller) {
            (Some(function), caller) => {
                let name = format!("f{function}{}", if is_open { "'2" } else { "" });
                (name.clone(), None, caller.map(|(caller, site)| format!("{caller} at {site} calls {name}")))
            }
            (None, caller) => caller.map(|(name, site)| (name, Some(site), None)).unwrap(),
        };
        stack.frames.push(Frame { sp, function, name, stub_site, call, entered: stack.totals });
    }

    fn close(&mut self) {
        let stack = self.stack();
        let frame = stack.frames.pop().unwrap();
        let costs = stack.totals.iter().zip(frame.entered).map(|(now, before)| now - before);
        let row: Vec<u64> = [1].into_iter().chain(costs).collect();
        if let Some(call) = frame.call {
            self.facts.add(call, &row);
        }
    }

    fn end_stack(&mut self) {
        (0..self.stack().frames.len()).for_each(|_| self.close());
        self.threads[self.running].pop();
    }
}
