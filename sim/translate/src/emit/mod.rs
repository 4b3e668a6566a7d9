//! Turns a planned trace into code.

mod accesses;
mod exits;
mod mark;
mod special;

use crate::assembler::{Assembler, at};
use crate::borrowed::{Borrowed, Role};
use crate::linker::{EntryPoint, HeadId, Linker};
use crate::plan::{Guide, Plan};
use crate::recovery::{Recovery, RecoveryMap};
use crate::routines::leave_for;
use crate::{Environment, Reason, SYSTEM_CALL_COST, operands};
use events::{Carried, Exit, Leaning, Tag, Transfer};
use iced_x86::Register::{self, RAX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, MemoryOperand};
use isa::{Decoded, Kind, RegisterSet};

const NONE: RegisterSet = RegisterSet::EMPTY;

/// Emits one trace.
pub(crate) struct Emitter<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) guide: Option<&'a Guide>,
    pub(crate) tags: &'a [Tag],
    pub(crate) linker: &'a mut Linker,
    pub(crate) recovery: &'a mut RecoveryMap,
    /// Receives the targets of direct branches.
    pub(crate) targets: &'a mut Vec<(HeadId, EntryPoint)>,
    pub(crate) environment: &'a mut dyn Environment,
    pub(crate) progress: Progress,
}

/// What the code emitted so far has done.
pub(crate) struct Progress {
    borrowed: Borrowed,
    retired: u16,
    /// Words that the retired instructions have added to the record.
    words: usize,
    /// How far the cursor is past the start of the record.
    advance: i64,
    /// How many words the cursor of the sieve's buffer is past the accesses of the retired instructions.
    unlisted: usize,
    /// Whether the trace has yet to compare the cursor with its mark.
    owes_comparison: bool,
    /// In a folded stub: the call, and the state before it. Nothing else has run until the stub's jump has.
    stub_call: Option<(Decoded, Recovery)>,
}

impl Progress {
    pub(crate) fn start(mode: &crate::Mode) -> Self {
        let advance = -4 * mode.layout.header_units() as i64;
        Self {
            borrowed: Borrowed::at_home(mode),
            retired: 0,
            words: 0,
            advance,
            unlisted: 0,
            owes_comparison: false,
            stub_call: None,
        }
    }
}

impl Emitter<'_> {
    /// Returns the head whose body the code runs into at its end, if it does.
    pub(crate) fn trace(mut self, head: HeadId) -> Option<HeadId> {
        let (plan, start) = (self.plan, self.linker.code.here());
        if plan.volatile {
            self.verify(head);
        }
        let Some(&last_tag) = self.tags.last() else {
            leave_for(&mut self.linker.code, Reason::Interpret(head.0), self.linker.routines.stop(&self.linker.mode));
            return None;
        };
        if self.linker.mode.answers_itself(plan.steps[0].kind) {
            self.require_time_stamp_origin(head);
        }
        if self.linker.mode.layout.sieve.is_some() && plan.may_loop() {
            self.run_sieve_if_full(head);
        }
        self.progress.owes_comparison = self.guide.is_some() && plan.may_loop();
        let repeat = if let Kind::Repeat(op) = plan.steps[0].kind { Some(op) } else { None };
        self.recovery.begin_trace(start, plan.start, last_tag, repeat);
        let (mut runs_into, mut recorded) = (None, None);
        for (index, &exit) in plan.exits.iter().enumerate() {
            let steps = &plan.steps[usize::from(self.progress.retired)..usize::from(exit.retired)];
            let expected = (index..plan.exits.len()).find(|&index| !self.is_rare(index)).unwrap_or(index);
            if recorded.replace(expected) != Some(expected) {
                self.begin_record(steps, plan.exits[expected], self.tags[expected]);
            }
            self.begin_segment(steps);
            for (index, step) in steps.iter().enumerate() {
                self.record_addresses(step);
                if index + 1 < steps.len() || is_straight(step) {
                    self.straight(step);
                    self.retire(step);
                }
            }
            let last = &plan.steps[usize::from(exit.retired) - 1];
            if expected == index {
                runs_into = self.leave(last, exit);
            } else {
                self.leave_rarely(last, self.tags[index]);
            }
            if self.progress.retired < exit.retired {
                self.retire(last);
            }
        }
        runs_into
    }

    fn retire(&mut self, step: &Decoded) {
        self.progress.words += self.addresses(step);
        self.progress.unlisted -= self.accesses(step);
        self.progress.retired += 1;
    }

    fn code(&mut self) -> &mut Assembler {
        &mut self.linker.code
    }

    fn addresses(&self, step: &Decoded) -> usize {
        if self.linker.mode.layout.addresses { step.operands.iter().flatten().count() } else { 0 }
    }

    /// A word of the record's payload. Loading the cursor spares the registers in `keep`.
    fn word(&mut self, index: usize, keep: RegisterSet) -> MemoryOperand {
        let cursor = self.progress.borrowed.role(&mut self.linker.code, Role::Cursor, keep);
        let offset = 4 * self.linker.mode.layout.header_units() + 8 * index;
        at(cursor, offset as i64 - self.progress.advance)
    }

    fn record(&mut self, index: usize, register: Register) {
        let word = self.word(index, RegisterSet::of(register));
        self.code().store(word, register);
    }

    /// Marks the next instruction as a place where the program's state is known.
    fn point(&mut self, step: &Decoded, spilled: bool) {
        let mut recovery = self.state_before(step, spilled);
        if let Some((_, Recovery { address, retired, words, unlisted, .. })) = self.progress.stub_call {
            recovery = Recovery { address, retired, words, unlisted, ..recovery };
        }
        self.recovery.add(self.linker.code.here(), recovery);
    }

    fn state_before(&self, step: &Decoded, spilled: bool) -> Recovery {
        Recovery {
            address: step.event.address,
            tag: Tag(0),
            retired: self.progress.retired,
            words: self.progress.words,
            cursor: self.progress.borrowed.place(Role::Cursor),
            list: self.progress.borrowed.place(Role::List),
            unlisted: self.progress.unlisted,
            advance: self.progress.advance as usize,
            spilled,
            repeat: None,
        }
    }

    /// Whether an exit is a branch that is seldom taken, and whose record is only a tag.
    fn is_rare(&self, index: usize) -> bool {
        let Some(guide) = self.guide.filter(|_| !self.linker.mode.layout.addresses) else {
            return false;
        };
        let (exit, next) = (self.plan.exits[index], self.plan.exits.get(index + 1));
        let step = &self.plan.steps[usize::from(exit.retired) - 1];
        let is_expected = |leaning: &Leaning| leaning.is_strong && leaning.taken == step.event.followed;
        // A trace that begins with a branch has its recovery point there.
        exit.retired > 1
            && next.is_some_and(|next| next.retired > exit.retired)
            && !exit.transfer.examines_stack()
            && step.raw.is_jcc_short_or_near()
            && guide.get(&step.event.address).is_some_and(is_expected)
    }

    /// Stores the tag of the exit that `steps` are expected to lead to, and moves the cursor over its payload.
    fn begin_record(&mut self, steps: &[Decoded], exit: Exit, tag: Tag) {
        let addresses: usize = steps.iter().map(|step| self.addresses(step)).sum();
        let carried = self.carried(exit.transfer);
        let words =
            self.progress.words + addresses + self.linker.mode.layout.transfer_words_with(exit.transfer, carried);
        let advance = 8 * words as i64;
        let (code, progress) = (&mut self.linker.code, &mut self.progress);
        let cursor = progress.borrowed.role(code, Role::Cursor, NONE);
        code.store_u32(at(cursor, -progress.advance), tag.0);
        code.add(cursor, advance - progress.advance);
        progress.advance = advance;
    }

    /// Does the bookkeeping first, so that nothing comes between a comparison and its branch.
    fn begin_segment(&mut self, steps: &[Decoded]) {
        self.progress.unlisted = steps.iter().map(|step| self.accesses(step)).sum();
        let (mode, code, progress) = (self.linker.mode, &mut self.linker.code, &mut self.progress);
        if progress.unlisted > 0 {
            let list = progress.borrowed.role(code, Role::List, NONE);
            code.add(list, 8 * progress.unlisted as i64);
        }
        if mode.budget {
            let calls_kernel = steps.last().is_some_and(|step| step.kind == Kind::SystemCall);
            let budget = progress.borrowed.role(code, Role::Budget, NONE);
            code.add(budget, steps.len() as i64 + i64::from(calls_kernel) * i64::from(SYSTEM_CALL_COST));
        }
    }

    fn record_addresses(&mut self, step: &Decoded) {
        if let Some(sieve) = self.linker.mode.layout.sieve {
            self.list_accesses(step, sieve);
        } else if self.linker.mode.layout.addresses {
            for (index, operand) in step.operands.iter().flatten().enumerate() {
                let address = operands::address(&mut self.linker.code, &mut self.progress.borrowed, operand);
                self.record(self.progress.words + index, address);
            }
        }
    }

    /// The cursor has already moved over the whole payload, which ends with these words.
    fn record_stack(&mut self, transfer: Transfer) {
        let Some(registers) = self.carried(transfer).map(|it| it.pick([RSP, RDI, RSI, RDX, RCX, RAX])) else { return };
        for (index, register) in (self.progress.advance as usize / 8 - registers.len()..).zip(registers) {
            self.record(index, register);
        }
    }

    fn carried(&mut self, transfer: Transfer) -> Option<Carried> {
        self.linker.mode.layout.carried(transfer, || self.environment.carried(self.plan.start, transfer))
    }

    /// Emits an instruction after which the trace, or its exit, goes straight on.
    fn straight(&mut self, step: &Decoded) {
        match step.kind {
            Kind::Call(_) => self.progress.stub_call = Some((*step, self.state_before(step, false))),
            _ if self.progress.stub_call.is_some() => {}
            Kind::Jump(_) if self.progress.retired > 0 => {}
            Kind::Jump(_) => {
                self.point(step, false);
                self.code().bare(Code::Nopd);
            }
            Kind::Repeat(op) => self.repeat(step, op),
            Kind::SaveState if self.linker.mode.fixed_cpu => self.save_fixed_state(step),
            Kind::Vector(vector) if self.linker.mode.layout.has_accesses() => {
                self.record_lanes(&vector);
                if let Some(sieve) = self.linker.mode.layout.sieve {
                    self.list_lanes(vector.op, sieve);
                }
                self.copy(step);
            }
            Kind::Pause if self.linker.mode.budget => self.pause(step),
            Kind::Query(query) if self.linker.mode.answers_itself(step.kind) => {
                self.point(step, false);
                crate::clock::time_stamp(self.code(), query == isa::Query::TimeStampAndProcessor);
            }
            Kind::PopFlags => {
                self.copy(step);
                // If this set the trap flag, the trap comes before the program's next instruction.
                self.code().bare(Code::Nopd);
            }
            _ => self.copy(step),
        }
    }

    #[inline]
    fn copy(&mut self, step: &Decoded) {
        let used = step.reads | step.writes;
        self.progress.borrowed.lend(&mut self.linker.code, used, step.reads);
        if step.raw.is_ip_rel_memory_operand() {
            let memory = operands::moved(&mut self.linker.code, &mut self.progress.borrowed, &step.raw, used);
            self.point(step, false);
            self.code().emit(Ok(operands::with_memory(step.raw, memory)));
        } else {
            self.point(step, false);
            if self.progress.owes_comparison {
                self.compare_with_mark(step);
            }
            self.linker.code.copy(self.plan.bytes(step));
        }
        self.progress.borrowed.written(&mut self.linker.code, step.writes);
    }
}

fn is_straight(step: &Decoded) -> bool {
    !matches!(step.kind, Kind::Conditional(_) | Kind::Jump(_) | Kind::Call(_) | Kind::Return | Kind::SystemCall)
}
