//! When each instruction enters, starts and retires.

use crate::ledger::{Cause, Ledger, Tally};
use crate::memory::{Memory, Request};
use crate::op::{Control, Op};
use crate::parameters::*;
use crate::predictor::Predictor;
use crate::stores::StoreBuffer;
use crate::time::{Resource, Slots, slots};
use crate::timings::Unit;
use cachemodel::{Address, Span};
use std::hint::{cold_path, select_unpredictable};

const RING: usize = WINDOW.next_power_of_two() as usize;

/// An indirect jump or call that has run, and whose target the core has yet to be told.
#[derive(Clone, Copy, Debug)]
pub struct IndirectBranch {
    address: Address,
    decided: Slots,
}

/// What changes with every instruction, and so is kept in the host's registers.
#[derive(Clone, Copy, Debug, Default)]
struct Clock {
    /// When the newest instruction entered, and when it retired.
    entered: Slots,
    retired: Slots,
    micro_ops: u64,
    /// When it had its result.
    done: Slots,
    /// Its line, and whether a branch can share its micro-operation.
    line: u64,
    fuses: bool,
}

/// One core, and the memory behind it.
#[derive(Clone, Debug)]
pub struct Core {
    clock: Clock,
    /// When each [`crate::op::Value`] is ready.
    values: [Slots; 256],
    /// When the latest micro-operations retire.
    window: [Slots; RING],
    units: [Resource; 8],
    loads: Resource,
    store_port: Resource,
    taken_branches: Resource,
    tallies: [Tally; 5],
    stores: StoreBuffer,
    predictor: Predictor,
    memory: Memory,
}

impl Default for Core {
    fn default() -> Self {
        let (clock, units, loads, store_port, taken_branches, tallies, stores, predictor, memory) = Default::default();
        let (values, window) = ([0; 256], [0; RING]);
        Self { clock, values, window, units, loads, store_port, taken_branches, tallies, stores, predictor, memory }
    }
}

/// Until when an instruction waits, and for what.
#[derive(Clone, Copy)]
struct Wait(Slots, Cause);

impl Wait {
    #[inline(always)]
    fn also_for(&mut self, time: Slots, cause: Cause) {
        *self = Self(self.0.max(time), select_unpredictable(time > self.0, cause, self.1));
    }
}

impl Core {
    /// Runs instructions whose accesses have these addresses, each as its low and its high half. The last of them is a
    /// branch that is taken if `ends_taken`.
    #[inline(always)]
    pub fn run(&mut self, ops: &[Op], ends_taken: bool, mut addresses: &[[u32; 2]], ledger: &mut impl Ledger) {
        let mut clock = self.clock;
        for (index, op) in ops.iter().enumerate() {
            let mut wait = self.enter(&mut clock, op, index, ledger);
            let (mut first, mut last) = (Address(0), Address(0));
            if op.accesses.count > 0 {
                let own = addresses.split_off(..op.accesses.count.into()).unwrap_or(&[[0; 2]]);
                [first, last] =
                    [own[0], own[own.len() - 1]].map(|[low, high]| Address(u64::from(high) << 32 | u64::from(low)));
                if op.accesses.load > 0 {
                    self.load(Span::new(first, op.accesses.load), self.request(op, clock), &mut wait);
                }
            }
            self.execute(&mut clock, op, &mut wait);
            if op.accesses.store > 0 {
                self.store(Span::new(last, op.accesses.store), self.request(op, clock), clock.retired, &mut wait);
            }
            let mut is_mispredicted = false;
            if op.control != Control::None {
                let taken = if index + 1 == ops.len() { ends_taken } else { op.is_followed };
                is_mispredicted = self.branch(op, taken, [first, last], clock.entered, &mut wait);
            }
            self.retire(&mut clock, wait, index, ledger);
            if is_mispredicted {
                self.recover(&mut clock, wait.0, index, ledger);
            }
        }
        self.clock = clock;
    }

    /// The instruction that has run last, which is an indirect branch.
    #[inline(always)]
    pub fn indirect_branch(&self, op: &Op) -> IndirectBranch {
        IndirectBranch { address: op.address, decided: self.clock.done }
    }

    /// An indirect branch, which the ledger knows as `index`, has led to `target`.
    #[inline(always)]
    pub fn arrive(&mut self, branch: IndirectBranch, target: Address, index: usize, ledger: &mut impl Ledger) {
        if self.predictor.mispredicts_target(branch.address, target) {
            let mut clock = self.clock;
            self.recover(&mut clock, branch.decided, index, ledger);
            self.clock = clock;
        }
    }

    /// Runs a gather, a scatter or a masked move, which loads or stores each of `lanes`.
    pub fn run_lanes(&mut self, op: &Op, lanes: impl Iterator<Item = Span>, stores: bool, ledger: &mut impl Ledger) {
        let mut clock = self.clock;
        let mut wait = self.enter(&mut clock, op, 0, ledger);
        for lane in lanes {
            match stores {
                true => self.store(lane, self.request(op, clock), clock.retired, &mut wait),
                false => self.load(lane, self.request(op, clock), &mut wait),
            }
        }
        self.execute(&mut clock, op, &mut wait);
        self.retire(&mut clock, wait, 0, ledger);
        self.clock = clock;
    }

    /// Runs so many rounds of a repeated string instruction, on elements of `size` bytes that are `stride` apart and
    /// begin at `operands`. Its start is charged with its last rounds, if it `ends`.
    pub fn run_string(
        &mut self,
        op: &Op,
        (rounds, size, stride): (u64, u8, u64),
        operands: &[Address],
        (compares, ends): (bool, bool),
        ledger: &mut impl Ledger,
    ) {
        let (mut clock, per_line) = (self.clock, LINE / u64::from(size.max(1)));
        let mut wait = self.enter(&mut clock, op, 0, ledger);
        wait.0 = wait.0.max(self.request(op, clock).start);
        self.retire(&mut clock, wait, 0, ledger);
        let mut now = wait.0 + if ends { slots(STRING_START) } else { 0 };
        for round in (0..rounds).step_by(per_line as usize) {
            let elements = per_line.min(rounds - round);
            now += slots(if compares { elements * STRING_COMPARISON } else { LINE / STRING_BYTES });
            wait.also_for(now, Cause::Issue);
            for operand in operands {
                let address = Address(operand.0.wrapping_add(stride.wrapping_mul(round)));
                let request = Request { instruction: op.address, entered: now, start: now };
                wait.also_for(self.memory.access(address, request), Cause::Memory);
            }
        }
        self.retire(&mut clock, Wait(now, Cause::Issue), 0, ledger);
        self.retire(&mut clock, wait, 0, ledger);
        op.outputs.into_iter().for_each(|output| self.values[usize::from(output)] = now);
        self.clock = Clock { entered: now.max(clock.entered), ..clock };
    }

    /// Charges an instruction for its place in the pipeline. Returns when its registers are ready.
    #[inline(always)]
    fn enter(&mut self, clock: &mut Clock, op: &Op, index: usize, ledger: &mut impl Ledger) -> Wait {
        if std::mem::replace(&mut clock.line, op.address.0 / LINE) != clock.line {
            clock.entered = self.memory.fetch(op.address, clock.entered);
            self.delay(clock, Wait(clock.entered, Cause::Fetch), index, ledger);
        }
        let is_fused = std::mem::replace(&mut clock.fuses, op.fuses) & (op.control == Control::Conditional);
        let micro_ops = u64::from(op.micro_ops) - u64::from(is_fused);
        clock.micro_ops += micro_ops;
        clock.entered =
            (clock.entered + micro_ops).max(self.window[clock.micro_ops.wrapping_sub(WINDOW) as usize % RING]);
        clock.retired += micro_ops;
        ledger.charge(index, Cause::Issue, self.tallies[Cause::Issue as usize].add(micro_ops));
        let [a, b, c] = op.inputs.map(|input| self.values[usize::from(input)]);
        Wait(a.max(b).max(c.max(clock.entered)), Cause::Chain)
    }

    #[inline(always)]
    fn request(&self, op: &Op, clock: Clock) -> Request {
        let [base, index] = op.pointers.map(|pointer| self.values[usize::from(pointer)]);
        Request { instruction: op.address, entered: clock.entered, start: base.max(index).max(clock.entered) }
    }

    #[inline(always)]
    fn load(&mut self, span: Span, request: Request, wait: &mut Wait) {
        let port = self.loads.book(request.entered, WIDTH / LOAD_PORTS);
        let start = request.start.max(port);
        let arrival = self.access(span, Request { start, ..request });
        let in_cache = select_unpredictable(port > request.start, Cause::Issue, Cause::Chain);
        let from_cache =
            Wait(arrival + slots(L1_LATENCY), select_unpredictable(arrival > start, Cause::Memory, in_cache));
        let forwarded = self.stores.forward(span, start);
        let Wait(time, cause) =
            select_unpredictable(forwarded.is_some(), Wait(forwarded.unwrap_or(0), Cause::Chain), from_cache);
        wait.also_for(time, cause);
    }

    #[inline(always)]
    fn store(&mut self, span: Span, request: Request, retired: Slots, wait: &mut Wait) {
        wait.also_for(request.start, Cause::Chain);
        let (ready, arrival) = (wait.0, self.access(span, request));
        wait.also_for(self.store_port.book(request.entered, slots(1)), Cause::Issue);
        wait.also_for(self.stores.has_room_at(), Cause::Memory);
        self.stores.add(span, ready, wait.0.max(retired).max(arrival));
    }

    /// An access across two lines takes a port once more.
    #[inline(always)]
    fn access(&mut self, Span { address, size }: Span, request: Request) -> Slots {
        let arrival = self.memory.access(address, request);
        if address.0 % LINE + u64::from(size) <= LINE {
            return arrival;
        }
        cold_path();
        self.loads.book(request.entered, WIDTH / LOAD_PORTS);
        arrival.max(self.access_next_line(address, request))
    }

    #[inline(never)]
    fn access_next_line(&mut self, address: Address, request: Request) -> Slots {
        self.memory.access(Address(address.0.wrapping_add(LINE)), request)
    }

    /// Moves `wait` on to when the instruction has its results.
    #[inline(always)]
    fn execute(&mut self, clock: &mut Clock, op: &Op, wait: &mut Wait) {
        if matches!(op.unit, Unit::Lock | Unit::Serial) {
            cold_path();
            let start = wait.0.max(clock.retired - u64::from(op.micro_ops)).max(self.stores.is_empty_at());
            *wait = Wait(start, if op.unit == Unit::Lock { Cause::Memory } else { Cause::Issue });
            self.loads.book(start + u64::from(op.latency) - slots(L1_LATENCY).min(op.latency.into()), 0);
            if op.unit == Unit::Serial {
                clock.entered = start + u64::from(op.latency);
            }
        } else {
            wait.also_for(self.units[op.unit as usize].book(clock.entered, op.interval.into()), Cause::Issue);
        }
        wait.0 += u64::from(op.latency);
        op.outputs.into_iter().for_each(|output| self.values[usize::from(output)] = wait.0);
    }

    /// Returns whether it is mispredicted. The target of an indirect one is judged on [arrival](Self::arrive).
    #[inline(always)]
    fn branch(&mut self, op: &Op, taken: bool, [first, last]: [Address; 2], entered: Slots, wait: &mut Wait) -> bool {
        let is_mispredicted = match op.control {
            Control::Conditional => self.predictor.mispredicts_direction(op.address, taken),
            Control::Return => self.predictor.mispredicts_return(first),
            Control::Call => {
                self.predictor.called(last);
                false
            }
            Control::Jump | Control::None => false,
        };
        if taken || op.control != Control::Conditional {
            self.predictor.taken(op.address);
            wait.also_for(self.taken_branches.book(entered, slots(1)), Cause::Issue);
        }
        is_mispredicted
    }

    #[inline(always)]
    fn retire(&mut self, clock: &mut Clock, wait: Wait, index: usize, ledger: &mut impl Ledger) {
        self.delay(clock, wait, index, ledger);
        (self.window[clock.micro_ops as usize % RING], clock.done) = (clock.retired, wait.0);
    }

    /// Nothing enters until a while after a mispredicted branch was `decided`.
    #[inline(always)]
    fn recover(&mut self, clock: &mut Clock, decided: Slots, index: usize, ledger: &mut impl Ledger) {
        clock.entered = clock.entered.max(decided + slots(MISPREDICTION));
        self.delay(clock, Wait(clock.entered, Cause::Branch), index, ledger);
    }

    /// Charges an instruction for however long its wait holds up retirement.
    #[inline(always)]
    fn delay(&mut self, clock: &mut Clock, Wait(until, cause): Wait, index: usize, ledger: &mut impl Ledger) {
        if until > clock.retired {
            ledger.charge(index, cause, self.tallies[cause as usize].add(until - clock.retired));
            clock.retired = until;
        }
    }
}
