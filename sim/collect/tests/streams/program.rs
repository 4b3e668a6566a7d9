//! Generates programs, and what they do when they run.

use events::{Access, AccessKind, Branch, GuestAddr, Instruction, StringOp, Transfer, VectorOp};
use fastrand::Rng;

pub const FUNCTIONS: usize = 8;
pub const FUNCTION_BYTES: u64 = 0x400;
pub const TEXT: u64 = 0x40_1000;
/// One stub of 16 bytes for each function.
pub const STUBS: u64 = TEXT + FUNCTIONS as u64 * FUNCTION_BYTES;
const LENGTH: usize = 24;

/// One executed instruction, as the step engine reports it.
#[derive(Clone, Debug)]
pub struct Executed {
    pub instruction: Instruction,
    pub transfer: Transfer,
    /// Where a conditional branch leads when it is taken.
    pub branch_target: Option<GuestAddr>,
    pub addresses: Vec<u64>,
    pub sp: u64,
    /// The payload of a repeat or a gather.
    pub payload: Vec<u64>,
    pub next: GuestAddr,
}

#[derive(Clone, Debug)]
pub enum Event {
    Executed(Executed),
    Switch(u32),
    SignalEntered { resume: GuestAddr, sp: u64 },
    SignalReturned,
    Request(u64),
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Plain,
    Branch(usize),
    Jump(usize),
    Switch,
    Call(u64),
    IndirectCall,
    TailCall(u64),
    Return,
    LongJump,
    Repeat(StringOp),
    Gather,
}

struct Thread {
    pc: u64,
    /// The return address of each call; 0 for a signal handler, whose caller is the next entry.
    returns: Vec<u64>,
    base: u64,
}

impl Thread {
    fn sp(&self) -> u64 {
        self.base - 8 * self.returns.len() as u64
    }
}

pub struct Program {
    rng: Rng,
    functions: Vec<Vec<(Instruction, Op)>>,
}

pub fn entry(function: usize) -> u64 {
    TEXT + function as u64 * FUNCTION_BYTES
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let functions = (0..FUNCTIONS).map(|function| body(&mut rng, function)).collect();
        Self { rng, functions }
    }

    /// So many steps of two threads, with signals, and requests from the given list.
    pub fn run(&mut self, steps: usize, requests: &[u64]) -> Vec<Event> {
        let mut threads = [0x7000_0000, 0x6000_0000].map(|base| Thread { pc: entry(0), returns: Vec::new(), base });
        let (mut running, mut events) = (0, Vec::new());
        for _ in 0..steps {
            let thread = &mut threads[running];
            let (executed, left_handler) = self.step(thread);
            let is_boundary = executed.transfer == Transfer::Boundary;
            events.push(Event::Executed(executed));
            match self.rng.u32(..400) {
                _ if left_handler => events.push(Event::SignalReturned),
                0 | 1 => {
                    running = 1 - running;
                    events.push(Event::Switch(running as u32 + 1));
                }
                2 if !thread.returns.contains(&0) => {
                    thread.returns.extend([thread.pc, 0]);
                    events.push(Event::SignalEntered { resume: GuestAddr(thread.pc), sp: thread.sp() });
                    thread.pc = entry(self.rng.usize(1..FUNCTIONS));
                }
                3..20 if is_boundary => events.extend(self.rng.choice(requests).copied().map(Event::Request)),
                _ => {}
            }
        }
        events
    }

    /// One thread, with nothing to interrupt its records.
    pub fn run_alone(&mut self, steps: usize) -> Vec<Event> {
        let mut thread = Thread { pc: entry(0), returns: Vec::new(), base: 0x7000_0000 };
        (0..steps).map(|_| Event::Executed(self.step(&mut thread).0)).collect()
    }

    fn fetch(&self, pc: u64) -> (Instruction, Op) {
        if pc >= STUBS {
            let load = Some(Access { kind: AccessKind::Read, size: 8 });
            let jump = Instruction { accesses: [load, None], branch: Branch::Indirect, ..plain(pc, 6) };
            return (jump, Op::TailCall(entry((pc - STUBS) as usize / 16)));
        }
        let function = &self.functions[((pc - TEXT) / FUNCTION_BYTES) as usize];
        *function.iter().find(|(instruction, _)| instruction.address.0 == pc).unwrap()
    }

    fn step(&mut self, thread: &mut Thread) -> (Executed, bool) {
        let (instruction, op) = self.fetch(thread.pc);
        let function = &self.functions[((thread.pc - TEXT) / FUNCTION_BYTES) as usize % FUNCTIONS];
        let (rng, after) = (&mut self.rng, thread.pc + u64::from(instruction.length));
        let within = |index: usize| function[index].0.address;
        let (mut payload, mut left_handler, sp_before) = (Vec::new(), false, thread.sp());
        let direct = |target| (instruction.branch != Branch::Indirect).then_some(GuestAddr(target));
        let (transfer, next) = match op {
            Op::Plain => (Transfer::Next, after),
            Op::Branch(to) if rng.u32(..3) == 0 => (Transfer::Jump(Some(within(to))), within(to).0),
            Op::Branch(_) => (Transfer::Boundary, after),
            Op::Jump(to) => (Transfer::Jump(Some(within(to))), within(to).0),
            Op::Switch => (Transfer::Jump(None), within(rng.usize(..LENGTH)).0),
            Op::TailCall(target) => (Transfer::Jump(direct(target)), target),
            Op::Call(_) | Op::IndirectCall => {
                let last = if thread.returns.len() > 12 { FUNCTIONS - 1 } else { 1 };
                let target = if let Op::Call(target) = op { target } else { entry(rng.usize(last..FUNCTIONS)) };
                thread.returns.push(after);
                (Transfer::Call(direct(target)), target)
            }
            Op::LongJump => {
                let own_calls = thread.returns.iter().rev().take_while(|&&address| address != 0).count();
                let landing = (0..own_calls.min(3)).filter_map(|_| thread.returns.pop()).last();
                (Transfer::Jump(None), landing.unwrap_or(after))
            }
            Op::Return => {
                let target = thread.returns.pop().unwrap();
                left_handler = target == 0;
                (Transfer::Return, target)
            }
            Op::Repeat(op) => {
                payload = repeat(rng, op);
                (Transfer::Repeat(op), after)
            }
            Op::Gather => {
                payload =
                    [address(rng)].into_iter().chain((0..12).map(|_| rng.u64(..) & 0x8000_0fff_8000_0fff)).collect();
                payload[1..9].iter_mut().for_each(|indices| *indices &= 0xfff_0000_0fff);
                let access = Access { kind: AccessKind::Read, size: 4 };
                (
                    Transfer::Vector(VectorOp {
                        access,
                        lanes: 8,
                        index_size: 4,
                        scale: 4,
                        bit_mask: false,
                        interrupted: false,
                    }),
                    after,
                )
            }
        };
        let sp = if matches!(transfer, Transfer::Call(_)) { sp_before } else { thread.sp() };
        thread.pc = if left_handler { thread.returns.pop().unwrap() } else { next };
        let addresses = instruction.accesses.iter().flatten().map(|_| address(rng)).collect();
        let branch_target = if let Op::Branch(to) = op { Some(within(to)) } else { None };
        let next = GuestAddr(thread.pc);
        (Executed { instruction, transfer, branch_target, addresses, sp, payload, next }, left_handler)
    }
}

fn plain(address: u64, length: u8) -> Instruction {
    let address = GuestAddr(address);
    Instruction { address, length, accesses: [None; 2], atomic: false, branch: Branch::None, followed: false }
}

/// Function 0 never returns. Direct calls go only to later functions, and the last is a leaf, so the depth is bounded.
fn body(rng: &mut Rng, function: usize) -> Vec<(Instruction, Op)> {
    let mut address = entry(function);
    let mut next = |index: usize| {
        let later = rng.usize((function + 1).min(FUNCTIONS - 1)..FUNCTIONS);
        let callee = if rng.bool() { entry(later) } else { STUBS + 16 * later as u64 };
        let op = match rng.u32(..40) {
            _ if index == LENGTH - 1 && function == 0 => Op::Jump(0),
            _ if index == LENGTH - 1 => Op::Return,
            0..8 => Op::Branch(rng.usize(..LENGTH)),
            8 => Op::Jump(rng.usize(index + 1..LENGTH)),
            9 => Op::Switch,
            10 => Op::Repeat(string_op(rng)),
            11 => Op::Gather,
            12..16 if function > 0 && index > 4 => Op::Return,
            _ if function == FUNCTIONS - 1 => Op::Plain,
            16..19 => Op::Call(callee),
            19 | 20 => Op::IndirectCall,
            21 | 22 if function > 0 => Op::TailCall(callee),
            23 if function > 0 && index > 8 => Op::LongJump,
            _ => Op::Plain,
        };
        let mut instruction = plain(address, rng.u8(1..16));
        address += u64::from(instruction.length);
        match op {
            Op::Branch(_) => instruction.branch = Branch::Conditional,
            Op::Switch | Op::IndirectCall | Op::LongJump => instruction.branch = Branch::Indirect,
            Op::Plain => instruction.atomic = rng.u32(..8) == 0,
            _ => {}
        }
        if !matches!(op, Op::Repeat(_) | Op::Gather | Op::Branch(_) | Op::Jump(_)) {
            (0..rng.usize(..3)).for_each(|index| instruction.accesses[index] = Some(access(rng)));
        }
        (instruction, op)
    };
    (0..LENGTH).map(&mut next).collect()
}

fn access(rng: &mut Rng) -> Access {
    let kind = rng.choice([AccessKind::Read, AccessKind::Write, AccessKind::Modify]).unwrap();
    Access { kind, size: rng.choice([1, 4, 8, 32, 255]).unwrap() }
}

fn address(rng: &mut Rng) -> u64 {
    let reach = rng.choice([0x100, 0x1000, 0x10000]).unwrap();
    0x40_0000 + rng.u64(..reach)
}

fn string_op(rng: &mut Rng) -> StringOp {
    let compares = rng.bool();
    let destination = Some(if compares { AccessKind::Read } else { AccessKind::Write });
    let size = rng.choice([1, 8]).unwrap();
    StringOp { size, reads_source: rng.bool(), destination, while_zero: compares.then_some(true), narrow: false }
}

fn repeat(rng: &mut Rng, op: StringOp) -> Vec<u64> {
    let (count, source, destination) = (rng.choice([0, 1, 5, 150]).unwrap(), address(rng), address(rng));
    let moved = count * u64::from(op.size);
    vec![
        count,
        source,
        destination,
        0,
        if rng.bool() { destination + moved } else { destination - moved },
        rng.u64(..2),
    ]
}
