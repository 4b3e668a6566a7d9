//! The ways out of a trace: branches, calls, returns and system calls.

use super::{Emitter, NONE};
use crate::assembler::at;
use crate::doors::{Door, EntryId, Key, Variant};
use crate::{Slot, Table, operands};
use events::{Exit, GuestAddr, Transfer};
use iced_x86::Register::{R10, RCX, RSP};
use iced_x86::{Code, Instruction, OpKind};
use isa::{Decoded, Kind, RegisterSet};

impl Emitter<'_> {
    /// Emits an exit, with its branch if that has not been emitted.
    pub(super) fn leave(&mut self, last: &Decoded, exit: Exit) -> Option<EntryId> {
        let pending = self.progress.retired < exit.retired;
        if pending && last.kind != Kind::Return {
            self.record_stack(exit.transfer);
        }
        if let Kind::Jump(None) | Kind::Call(None) = last.kind {
            self.load_target(last);
            self.progress.borrowed.go_home(&mut self.doors.code, RegisterSet::of(R10));
        } else {
            self.progress.borrowed.go_home(&mut self.doors.code, NONE);
        }
        // Every loop needs a place where a signal can be delivered, also one that is nothing but branches.
        if pending && self.progress.retired == 0 && matches!(last.kind, Kind::Conditional(_) | Kind::Jump(Some(_))) {
            self.point(last, false);
        }
        match last.kind {
            Kind::Conditional(target) if pending => self.conditional(last, target),
            Kind::Jump(Some(target)) => {
                let (entry, door) = self.jump_target(last, target);
                if self.doors.effective(door) == Door::Body {
                    return Some(entry);
                }
                self.doors.branch(Code::Jmp_rel32_64, entry, door);
            }
            Kind::Jump(None) => self.dispatch(),
            Kind::Call(target) => return self.call(last, target),
            Kind::Return => self.ret(last),
            Kind::SystemCall => {
                let routine = self.doors.routines.system_call(&self.doors.mode);
                self.code().constant(R10, last.next().0);
                self.code().jump(routine);
            }
            _ => {
                let variant =
                    if self.plan.cut && self.doors.mode.layout.stack { Variant::MidBlock } else { Variant::Normal };
                let next = self.doors.entry(Key { address: last.next(), variant });
                if let (Kind::Repeat(op), Some(_)) = (last.kind, self.doors.mode.layout.sieve) {
                    self.sift_string(op, next);
                }
                return Some(next);
            }
        }
        None
    }

    fn jump_target(&mut self, jump: &Decoded, target: GuestAddr) -> (EntryId, Door) {
        let door = if target <= jump.event.address { Door::Checked } else { Door::Body };
        let entry = self.doors.entry(Key::normal(target));
        self.targets.push((entry, door));
        (entry, door)
    }

    fn conditional(&mut self, step: &Decoded, target: GuestAddr) {
        let code = step.raw.code();
        let (entry, door) = self.jump_target(step, if step.event.followed { step.next() } else { target });
        if step.event.followed {
            self.doors.branch(code.as_near_branch().negate_condition_code(), entry, door);
        } else if code.is_jcc_short_or_near() {
            self.doors.branch(code.as_near_branch(), entry, door);
        } else {
            // `loop` and `jrcxz` have only a short form.
            let taken = self.code().forward(code);
            let not_taken = self.code().forward(Code::Jmp_rel8_64);
            self.code().bind(taken);
            self.doors.branch(Code::Jmp_rel32_64, entry, door);
            self.code().bind(not_taken);
        }
    }

    /// Loads the target of an indirect branch into `r10`.
    fn load_target(&mut self, step: &Decoded) {
        let (code, borrowed) = (&mut self.doors.code, &mut self.progress.borrowed);
        borrowed.lend(code, step.reads, step.reads);
        borrowed.claim_scratch(code, step.reads);
        let memory =
            (step.raw.op0_kind() == OpKind::Memory).then(|| operands::moved(code, borrowed, &step.raw, step.reads));
        self.point(step, false);
        match memory {
            Some(memory) => self.code().load(R10, memory),
            None => self.code().mov(R10, step.raw.op0_register()),
        }
    }

    fn dispatch(&mut self) {
        self.code().save(Slot::Spill(RCX), RCX);
        self.code().dispatch();
    }

    /// A real `call` keeps the processor's return predictor in step. The store before it takes any fault.
    fn call(&mut self, step: &Decoded, target: Option<GuestAddr>) -> Option<EntryId> {
        let (return_address, pushed) = (step.next(), at(RSP, -8));
        if target.is_some() {
            self.code().constant(R10, return_address.0);
        }
        self.point(step, false);
        self.code().store(pushed, R10);
        if let Some(&site) = self.call_sites.get(&(return_address, target)) {
            self.code().jump(site);
            return None;
        }
        self.call_sites.insert((return_address, target), self.doors.code.here());
        if let Some(address) = target {
            let variant =
                if self.host.is_stub(address) { Variant::StubFor(return_address.0 as u32) } else { Variant::Normal };
            let callee = self.doors.entry(Key { address, variant });
            self.targets.push((callee, Door::Call));
            self.doors.branch(Code::Call_rel32_64, callee, Door::Call);
        } else {
            let side = &mut self.doors.side;
            self.doors.code.branch(Code::Call_rel32_64, side.here());
            side.save(Slot::Spill(RCX), RCX);
            side.constant(RCX, return_address.0);
            side.store(at(RSP, 0), RCX);
            side.dispatch();
        }
        let after = self.doors.entry(Key::normal(return_address));
        self.doors.landing(after, Table::Returns);
        Some(after)
    }

    /// Returns to a landing through the slot just popped, which the landing then puts right.
    fn ret(&mut self, step: &Decoded) {
        self.progress.borrowed.claim_scratch(&mut self.doors.code, NONE);
        self.point(step, false);
        self.code().emit(Instruction::with1(Code::Pop_r64, R10));
        let arguments = i64::from(step.raw.stack_pointer_increment()) - 8;
        self.code().add(RSP, arguments);
        self.record_stack(Transfer::Return);
        if arguments != 0 {
            return self.dispatch();
        }
        let code = self.code();
        code.save(Slot::Spill(RCX), RCX);
        let entry = code.table_entry(Table::Returns);
        code.emit(Instruction::with1(Code::Push_rm64, entry));
        code.bare(Code::Retnq);
    }
}
