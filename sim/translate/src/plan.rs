//! Chooses the path of a trace and its exits.

use crate::borrowed::Borrowed;
use crate::{Arena, Environment, Mode, operands};
use events::{Exit, GuestAddr, Leaning, Transfer};
use iced_x86::{Mnemonic, Register};
use isa::{Decoded, Describer, Detail, Kind, Segment};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// How long a trace can get.
#[derive(Clone, Copy)]
struct Limits {
    instructions: usize,
    branches: usize,
}

/// Code after many branches is ever less likely to run, unless it is known which way they go.
const GUESSED: Limits = Limits { instructions: 64, branches: 6 };
const GUIDED: Limits = Limits { instructions: 120, branches: 18 };
/// A jump is followed, and a loop unrolled, only within these. So most traces end where another begins.
const GUESSED_JUMPS: Limits = Limits { instructions: 40, branches: 5 };
const GUIDED_JUMPS: Limits = Limits { instructions: 72, branches: 12 };
/// Leaves room in a record for the last instruction's accesses, the stack pointer and arguments.
const MAX_ADDRESSES: usize = 48;
/// A loop is unrolled while a record stays below this many addresses, since observers take short records faster.
const MAX_UNROLLED_ADDRESSES: usize = 14;
/// Beside a sieve, observers take a path faster if it enters no more lines of code than this.
const MAX_LINES: usize = 6;
/// A call that goes back by less than this may be of the caller itself.
const LARGE_FUNCTION: u64 = 2048;
/// Code is fetched this much at a time. A path that is not guided stays within the first.
const WINDOW: usize = 512;
/// A guided one stays so near its start that recovery points can tell where.
const REACH: u64 = 30_000;

/// Which way the busy conditional branches go.
pub(crate) type Guide = FxHashMap<GuestAddr, Leaning>;

fn is_usually_taken(guide: &Guide, branch: GuestAddr) -> bool {
    guide.get(&branch).is_some_and(|leaning| leaning.taken)
}

/// What is known before a trace is planned.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) start: GuestAddr,
    pub(crate) mid_block: bool,
    pub(crate) mode: &'a Mode,
    pub(crate) guide: Option<&'a Guide>,
}

/// A trace before it is emitted. Reused from one to the next.
pub(crate) struct Plan {
    arena: Arena,
    pub(crate) start: GuestAddr,
    pub(crate) steps: Vec<Decoded>,
    pub(crate) exits: Vec<Exit>,
    /// Whether the trace ends in mid-block, with a stack pointer that may have risen.
    pub(crate) cut: bool,
    pub(crate) volatile: bool,
    /// The code that the trace depends on lies within this.
    pub(crate) extent: Range<GuestAddr>,
    /// The linker stub that it ends with, which may be far from the rest.
    pub(crate) stub: Option<Range<GuestAddr>>,
    /// The address and bytes of each piece fetched.
    windows: Vec<(GuestAddr, [u8; WINDOW], usize)>,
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
            extent: GuestAddr(0)..GuestAddr(0),
            stub: None,
            windows: Vec::new(),
            rise: None,
            addresses: 0,
        }
    }

    /// Plans a trace. It has no steps if the first instruction is the tracer's to run.
    pub(crate) fn make(&mut self, request: Request<'_>, describer: &mut Describer, environment: &mut dyn Environment) {
        let Request { start, mode, .. } = request;
        self.steps.clear();
        self.exits.clear();
        self.windows.clear();
        self.stub = None;
        (self.start, self.volatile, self.cut) = (start, self.fetch(start, environment), false);
        (self.extent, self.addresses, self.rise) = (start..start, 0, (!request.mid_block).then_some(0));

        let detail = if mode.layout.has_accesses() || self.volatile { Detail::Full } else { Detail::WithoutAccesses };
        let (mut from, mut step) = (start, Decoded::default());
        'path: loop {
            let (base, code, length) =
                *self.window(from, WINDOW / 2).or(self.window(from, 1)).unwrap_or(&self.windows[0]);
            let mut instructions = describer.read(&code[(from - base) as usize..length], from, detail);
            while instructions.next_into(&mut step) {
                let may_be_inspected = mode.layout.arguments && step.kind == Kind::Return;
                if !self.admits(&step, request) || may_be_inspected && environment.inspects(step.event.address) {
                    if self.steps.is_empty() {
                        self.extent.end = step.next();
                    }
                    break;
                }
                match self.add(&step, request, environment) {
                    Then::Continue => {}
                    Then::ContinueAt(target) => {
                        from = target;
                        continue 'path;
                    }
                    Then::Stop => return self.fold_stub(mode, detail, describer, environment),
                }
            }
            return self.end_early();
        }
    }

    /// Runs on from a last call through the linker stub that it leads to, which saves a record.
    fn fold_stub(&mut self, mode: &Mode, detail: Detail, describer: &mut Describer, environment: &mut dyn Environment) {
        let Some(&Decoded { kind: Kind::Call(Some(stub)), event: call, .. }) = self.steps.last() else { return };
        // The budget is tested after every call, and only traces begin with such a test.
        if mode.budget || self.volatile || !environment.folds_stub(call.address, stub) {
            return;
        }
        let mut code = [0; 16];
        let fetched = environment.fetch(stub, &mut code);
        let mut steps: SmallVec<[_; 2]> = describer.read(&code[..fetched.length], stub, detail).take(2).collect();
        steps.truncate(1 + usize::from(steps.first().is_some_and(|step| step.raw.mnemonic() == Mnemonic::Endbr64)));
        let is_jump = |last: &&Decoded| last.kind == Kind::Jump(None) && last.raw.is_ip_rel_memory_operand();
        let Some(jump) = steps.last().filter(is_jump).filter(|_| !fetched.volatile) else { return };
        if steps.iter().all(|step| is_translatable(step, mode, self.arena)) {
            self.stub = Some(stub..jump.next());
            if mode.layout.addresses {
                self.fetch(stub, environment);
            }
            self.steps.last_mut().expect("the call has been added").event.followed = true;
            self.steps.extend(steps);
            self.exits.pop();
            self.exit(Transfer::Call(None));
        }
    }

    /// Adds a window, and returns whether its code can change.
    fn fetch(&mut self, address: GuestAddr, environment: &mut dyn Environment) -> bool {
        let mut code = [0; WINDOW];
        let fetched = environment.fetch(address, &mut code);
        self.windows.push((address, code, fetched.length));
        fetched.volatile
    }

    /// The newest window that has so many bytes at `address`.
    #[inline]
    fn window(&self, address: GuestAddr, bytes: usize) -> Option<&(GuestAddr, [u8; WINDOW], usize)> {
        self.windows.iter().rfind(|&&(base, _, length)| (address - base).saturating_add(bytes as u64) <= length as u64)
    }

    /// All the code of a trace that follows no jump.
    pub(crate) fn code(&self) -> &[u8] {
        &self.windows[0].1[..(self.extent.end - self.start) as usize]
    }

    /// Whether the trace may close a loop or a recursion. It is a guess, good enough to keep a buffer from its guard.
    pub(crate) fn may_loop(&self) -> bool {
        self.steps.iter().any(|step| match step.kind {
            Kind::Conditional(target) | Kind::Jump(Some(target)) => target <= step.event.address,
            Kind::Call(Some(target)) => step.event.address - target < LARGE_FUNCTION,
            // A lone one is a linker stub.
            Kind::Jump(None) => self.steps.len() > 2 && self.stub.is_none(),
            _ => false,
        })
    }

    #[inline]
    pub(crate) fn bytes(&self, step: &Decoded) -> &[u8] {
        let (address, length) = (step.event.address, step.event.length.into());
        let (base, code, _) = self.window(address, length).expect("a step comes from a window");
        &code[(address - *base) as usize..][..length]
    }

    fn admits(&self, step: &Decoded, Request { mode, guide, .. }: Request<'_>) -> bool {
        let Some(last) = self.steps.last() else {
            return is_translatable(step, mode, self.arena);
        };
        let limits = if guide.is_some() { GUIDED } else { GUESSED };
        let full = self.steps.len() >= limits.instructions || self.exits.len() >= limits.branches;
        // A store may have changed the very next instruction.
        let may_be_stale = self.volatile && last.stores();
        let has_come_round = step.event.address == self.start && !last.event.followed;
        let ends = full || may_be_stale || has_come_round || self.addresses >= MAX_ADDRESSES;
        !ends && stands_alone(step, mode).is_none() && is_translatable(step, mode, self.arena)
    }

    fn add(&mut self, step: &Decoded, request: Request<'_>, environment: &mut dyn Environment) -> Then {
        self.extent = self.extent.start.min(step.event.address)..self.extent.end.max(step.next());
        self.rise = self.rise.zip(step.stack_change).map(|(rise, change)| rise + i64::from(change));
        if request.mode.layout.has_accesses() {
            self.addresses += step.operands.iter().flatten().count();
        }
        self.steps.push(*step);
        let transfer = match step.kind {
            Kind::Conditional(target) | Kind::Jump(Some(target)) => {
                return self.add_jump(step, target, request, environment);
            }
            Kind::Jump(None) => Transfer::Jump(None),
            Kind::Call(target) => Transfer::Call(target),
            Kind::Return => Transfer::Return,
            Kind::SystemCall => Transfer::Boundary,
            _ => match stands_alone(step, request.mode) {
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

    fn add_jump(
        &mut self,
        step: &Decoded,
        target: GuestAddr,
        request: Request<'_>,
        environment: &mut dyn Environment,
    ) -> Then {
        let (address, conditional) = (step.event.address, matches!(step.kind, Kind::Conditional(_)));
        let has_stack = request.mode.layout.stack;
        let may_unwind = has_stack && self.rise.is_none_or(|rise| rise > 0);
        let local = !has_stack || !may_unwind && environment.is_local_jump(address, target);
        if local && self.is_worth_following(step, target, request) && self.reaches(step, target, request, environment) {
            self.steps.last_mut().expect("the jump has been added").event.followed = true;
            if conditional {
                self.exit(Transfer::Next);
            }
            return Then::ContinueAt(target);
        }
        self.exit(if local { Transfer::Local(target) } else { Transfer::Jump(Some(target)) });
        if conditional && may_unwind {
            self.exit(Transfer::Boundary);
        } else if conditional && request.guide.is_some_and(|guide| is_usually_taken(guide, address)) {
            self.exit(Transfer::Next);
        } else if conditional {
            return Then::Continue;
        }
        Then::Stop
    }

    /// Whether to go on at the target of a local jump: where it usually goes, or for one more round of a small loop.
    fn is_worth_following(&self, step: &Decoded, target: GuestAddr, Request { mode, guide, .. }: Request<'_>) -> bool {
        let (address, limits) = (step.event.address, if guide.is_some() { GUIDED_JUMPS } else { GUESSED_JUMPS });
        let is_usual = match (step.kind, guide) {
            (Kind::Jump(_), _) => guide.is_some() || target > address,
            (_, Some(guide)) => step.raw.is_jcc_short_or_near() && is_usually_taken(guide, address),
            (_, None) => step.raw.is_jcc_short_or_near() && target == self.start,
        };
        let is_full = self.exits.len() >= limits.branches || self.steps.len() >= limits.instructions;
        // The budget is tested at every backward jump, and only traces begin with such a test.
        if !is_usual || is_full || self.volatile || mode.budget && target <= address {
            return false;
        }
        let Some(since) = self.steps.iter().rev().position(|step| step.event.address == target) else {
            return guide.is_none() || mode.layout.sieve.is_none() || self.lines_with(target) <= MAX_LINES;
        };
        let after_round = |so_far: usize| so_far + so_far * (since + 1) / self.steps.len();
        let fits = after_round(self.steps.len()) <= limits.instructions
            && after_round(self.exits.len() + 1) <= limits.branches;
        let most_addresses = if mode.layout.addresses { MAX_UNROLLED_ADDRESSES } else { MAX_ADDRESSES - 1 };
        target == self.start && fits && after_round(self.addresses) <= most_addresses
    }

    /// How many lines of a usual cache the path would enter.
    fn lines_with(&self, target: GuestAddr) -> usize {
        let addresses = self.steps.iter().flat_map(|step| [step.event.address, step.next() - 1]);
        let mut lines: Vec<_> = addresses.chain([target, target + 24]).map(|address| address.0 / 64).collect();
        lines.sort_unstable();
        lines.dedup();
        lines.len()
    }

    /// Whether the code at the target of a jump is at hand, or can be fetched.
    fn reaches(
        &mut self,
        step: &Decoded,
        target: GuestAddr,
        request: Request<'_>,
        environment: &mut dyn Environment,
    ) -> bool {
        if request.guide.is_none() {
            return target - self.start < self.windows[0].2 as u64 / 2;
        } else if target.0.abs_diff(self.start.0) > REACH || !environment.is_local_jump(step.event.address, target) {
            return false;
        }
        if self.window(target, WINDOW / 2).is_none()
            && (self.fetch(target, environment) || self.window(target, 1).is_none())
        {
            self.windows.pop();
            return false;
        }
        true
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
        kind => mode.answers_itself(kind).then_some(Transfer::Next),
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
        Kind::Query(query) => !mode.answers(query) || mode.answers_itself(step.kind),

        Kind::Repeat(op) => !op.narrow && Segment::of(step.raw.segment_prefix()).is_none(),
        Kind::Vector(vector) => !(mode.layout.has_accesses() && awkward(&vector.base)),
        Kind::SaveState => !step.operands.iter().flatten().any(awkward),
        _ => !(mode.layout.has_accesses() && step.operands.iter().flatten().any(awkward)),
    }
}
