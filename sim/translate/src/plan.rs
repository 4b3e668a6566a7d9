//! Chooses the path of a trace and its exits.

use crate::borrowed::Borrowed;
use crate::{Arena, Host, Mode, operands};
use events::{Exit, GuestAddr, Transfer};
use iced_x86::Register;
use isa::{Decoded, Describer, Detail, Kind, Segment};

const MAX_INSTRUCTIONS: usize = 64;
/// Code after many branches is ever less likely to run.
const MAX_BRANCHES: usize = 6;
/// Leaves room in a record for the last instruction's accesses, the stack pointer and arguments.
const MAX_ADDRESSES: usize = 48;
/// A loop is unrolled while the trace stays below this length.
const MAX_UNROLLED: usize = 40;
/// And below this many addresses, since observers take short records faster.
const MAX_UNROLLED_ADDRESSES: usize = 14;
/// A call that goes back by less than this may be of the caller itself.
const LARGE_FUNCTION: u64 = 2048;
/// Paths stay within this much code, starting at their entry.
const WINDOW: usize = 512;

/// A trace before it is emitted. Reused from one to the next.
pub(crate) struct Plan {
    arena: Arena,
    pub(crate) start: GuestAddr,
    pub(crate) steps: Vec<Decoded>,
    pub(crate) exits: Vec<Exit>,
    /// Whether the trace ends in mid-block, with a stack pointer that may have risen.
    pub(crate) cut: bool,
    pub(crate) volatile: bool,
    /// How much of `code` the trace depends on.
    pub(crate) extent: usize,
    code: [u8; WINDOW],
    /// How far the stack pointer is above the last value examined, at most; `None` if unknown.
    rise: Option<i64>,
    addresses: usize,
}

enum Then {
    Continue,
    ContinueAt(GuestAddr),
    Stop,
}

impl Plan {
    pub(crate) fn new(arena: Arena) -> Self {
        Self {
            arena,
            start: GuestAddr(0),
            steps: Vec::new(),
            exits: Vec::new(),
            cut: false,
            volatile: false,
            extent: 0,
            code: [0; WINDOW],
            rise: None,
            addresses: 0,
        }
    }

    /// Plans the trace at `start`. It has no steps if the first instruction is the tracer's to run.
    pub(crate) fn make(
        &mut self,
        start: GuestAddr,
        mid_block: bool,
        mode: &Mode,
        describer: &mut Describer,
        host: &mut dyn Host,
    ) {
        let mut code = [0; WINDOW];
        let fetched = host.fetch(start, &mut code);
        self.steps.clear();
        self.exits.clear();
        (self.start, self.code, self.volatile, self.cut) = (start, code, fetched.volatile, false);
        (self.extent, self.addresses, self.rise) = (0, 0, (!mid_block).then_some(0));

        let detail = if mode.layout.has_accesses() || self.volatile { Detail::Full } else { Detail::WithoutAccesses };
        let (mut from, mut step) = (start, Decoded::default());
        'path: loop {
            let mut instructions = describer.read(&code[(from - start) as usize..fetched.length], from, detail);
            while instructions.next_into(&mut step) {
                if !self.admits(&step, mode) {
                    if self.steps.is_empty() {
                        self.extent = step.event.length.into();
                    }
                    break;
                }
                match self.add(&step, fetched.length, mode, host) {
                    Then::Continue => {}
                    Then::ContinueAt(target) => {
                        from = target;
                        continue 'path;
                    }
                    Then::Stop => return,
                }
            }
            return self.end_early();
        }
    }

    pub(crate) fn code(&self) -> &[u8] {
        &self.code[..self.extent]
    }

    /// Whether the trace may close a loop or a recursion. It is a guess, good enough to keep a buffer from its guard.
    pub(crate) fn may_loop(&self) -> bool {
        self.steps.iter().any(|step| match step.kind {
            Kind::Conditional(target) | Kind::Jump(Some(target)) => target <= step.event.address,
            Kind::Call(Some(target)) => step.event.address - target < LARGE_FUNCTION,
            // A lone one is a linker stub.
            Kind::Jump(None) => self.steps.len() > 2,
            _ => false,
        })
    }

    pub(crate) fn bytes(&self, step: &Decoded) -> &[u8] {
        &self.code[(step.event.address - self.start) as usize..][..step.event.length.into()]
    }

    fn admits(&self, step: &Decoded, mode: &Mode) -> bool {
        let Some(last) = self.steps.last() else {
            return is_translatable(step, mode, self.arena);
        };
        let full = self.steps.len() >= MAX_INSTRUCTIONS || self.exits.len() >= MAX_BRANCHES;
        // A store may have changed the very next instruction.
        let may_be_stale = self.volatile && last.stores();
        let ends = full || may_be_stale || self.addresses >= MAX_ADDRESSES;
        !ends && stands_alone(step, mode).is_none() && is_translatable(step, mode, self.arena)
    }

    fn add(&mut self, step: &Decoded, available: usize, mode: &Mode, host: &mut dyn Host) -> Then {
        self.extent = self.extent.max((step.next() - self.start) as usize);
        self.rise = self.rise.zip(step.stack_change).map(|(rise, change)| rise + i64::from(change));
        if mode.layout.has_accesses() {
            self.addresses += step.operands.iter().flatten().count();
        }
        self.steps.push(*step);
        let transfer = match step.kind {
            Kind::Conditional(target) | Kind::Jump(Some(target)) => {
                return self.add_jump(target, available, mode, host);
            }
            Kind::Jump(None) => Transfer::Jump(None),
            Kind::Call(target) => Transfer::Call(target),
            Kind::Return => Transfer::Return,
            Kind::SystemCall => Transfer::Boundary,
            _ => match stands_alone(step, mode) {
                Some(transfer) => {
                    self.cut = self.rise != Some(0);
                    transfer
                }
                None => return Then::Continue,
            },
        };
        self.exit(transfer);
        Then::Stop
    }

    fn add_jump(&mut self, target: GuestAddr, available: usize, mode: &Mode, host: &mut dyn Host) -> Then {
        let step = self.steps.last().expect("the jump has been added");
        let (address, conditional) = (step.event.address, matches!(step.kind, Kind::Conditional(_)));
        let may_unwind = mode.layout.stack && self.rise.is_none_or(|rise| rise > 0);
        let local = !mode.layout.stack || !may_unwind && host.is_local_jump(address, target);
        if local && self.follows(step, target, available, mode) {
            self.steps.last_mut().expect("the jump has been added").event.followed = true;
            if conditional {
                self.exit(Transfer::Next);
            }
            return Then::ContinueAt(target);
        }
        self.exit(if local { Transfer::Local(target) } else { Transfer::Jump(Some(target)) });
        if conditional && may_unwind {
            self.exit(Transfer::Boundary);
        }
        if conditional && !may_unwind { Then::Continue } else { Then::Stop }
    }

    /// Whether to go on at the target of a local jump: a short hop forwards, or one more round of a small loop.
    fn follows(&self, step: &Decoded, target: GuestAddr, available: usize, mode: &Mode) -> bool {
        if self.volatile || self.exits.len() + 1 >= MAX_BRANCHES || self.steps.len() >= MAX_UNROLLED {
            return false;
        }
        if target > step.event.address {
            return matches!(step.kind, Kind::Jump(_)) && target - self.start < available as u64 / 2;
        }
        let round = self.steps.iter().rev().position(|step| step.event.address == self.start).unwrap_or(0) + 1;
        let fits = self.steps.len() + round <= MAX_UNROLLED && self.exits.len() + 2 < MAX_BRANCHES;
        let addresses = self.addresses + self.addresses * round / self.steps.len();
        let fits = fits && (!mode.layout.addresses || addresses <= MAX_UNROLLED_ADDRESSES);
        // The budget is tested at every backward jump, and only traces begin with such a test.
        target == self.start && step.raw.is_jcc_short_or_near() && fits && !mode.budget
    }

    /// Ends a trace whose last instruction goes on to another.
    fn end_early(&mut self) {
        let Some(last) = self.steps.last_mut() else {
            return;
        };
        match last.kind {
            Kind::Conditional(target) | Kind::Jump(Some(target)) if last.event.followed => {
                last.event.followed = false;
                let conditional = matches!(last.kind, Kind::Conditional(_));
                let not_taken = conditional.then(|| self.exits.pop()).flatten();
                self.exit(Transfer::Local(target));
                self.exits.extend(not_taken);
            }
            kind => {
                self.cut = !matches!(kind, Kind::Conditional(_)) && self.rise.is_none_or(|rise| rise > 0);
                self.exit(Transfer::Next);
            }
        }
    }

    fn exit(&mut self, transfer: Transfer) {
        self.exits.push(Exit { retired: self.steps.len() as u16, transfer });
    }
}

/// The exit of an instruction that has a record of its own.
fn stands_alone(step: &Decoded, mode: &Mode) -> Option<Transfer> {
    match step.kind {
        Kind::Repeat(op) => Some(Transfer::Repeat(op)),
        Kind::Vector(vector) if mode.layout.has_accesses() => Some(Transfer::Vector(vector.op)),
        _ => None,
    }
}

fn is_translatable(step: &Decoded, mode: &Mode, arena: Arena) -> bool {
    if mode.watch_above.is_some() || mode.watch_approximate {
        let portability = step.portability();
        let too_new = mode.watch_above.is_some_and(|level| portability.level > level);
        if too_new || mode.watch_approximate && portability.approximate {
            return false;
        }
    }
    if !operands::is_movable(step, arena) {
        return false;
    }
    // Adding a segment base takes a spare register, and `lea` cannot index by `al`.
    let awkward = |operand: &isa::Operand| {
        operand.index == Register::AL
            || operand.segment.is_some() && (operand.narrow || !Borrowed::has_spare(operand.registers()))
    };
    match step.kind {
        Kind::Unusual | Kind::Request => false,
        Kind::Query(query) => !mode.answers(query),

        Kind::Repeat(op) => !op.narrow && Segment::of(step.raw.segment_prefix()).is_none(),
        Kind::Vector(vector) => !(mode.layout.has_accesses() && awkward(&vector.base)),
        Kind::SaveState => !step.operands.iter().flatten().any(awkward),
        _ => !(mode.layout.has_accesses() && step.operands.iter().flatten().any(awkward)),
    }
}
