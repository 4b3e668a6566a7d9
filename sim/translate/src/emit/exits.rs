//! The ways out of a trace: branches, calls, returns and system calls.

use super::{Emitter, NONE};
use crate::assembler::{Blank, at};
use crate::linker::{EntryPoint, HeadId, Key, Variant};
use crate::{Slot, Table, operands};
use events::{Exit, GuestAddr, Tag, Transfer};
use iced_x86::Register::{R10, R11, RCX, RSP};
use iced_x86::{Code, OpKind};
use isa::{Decoded, Kind, RegisterSet};

/// How many bytes ahead of the cursor the stream is prefetched.
const STREAM_AHEAD: i64 = 256;

impl Emitter<'_> {
    /// Emits an exit, with its branch if that has not been emitted.
    pub(super) fn leave(&mut self, last: &Decoded, exit: Exit) -> Option<HeadId> {
        let pending = self.progress.retired < exit.retired;
        if pending && last.kind != Kind::Return {
            self.record_stack(exit.transfer);
        }
        let landing = matches!(exit.transfer, Transfer::Call(_)).then(|| self.expect_return());
        if let Kind::Jump(None) | Kind::Call(None) = last.kind {
            self.load_target(last);
            self.progress.borrowed.go_home(&mut self.linker.code, RegisterSet::of(R10));
        } else {
            self.progress.borrowed.go_home(&mut self.linker.code, NONE);
        }
        // Every loop needs a place where a signal can be delivered, also one that is nothing but branches.
        if pending && self.progress.retired == 0 && matches!(last.kind, Kind::Conditional(_) | Kind::Jump(Some(_))) {
            self.point(last, false);
        }
        match last.kind {
            Kind::Conditional(target) if pending => self.conditional(last, target),
            Kind::Jump(Some(target)) => {
                let is_tail_call = exit.transfer.examines_stack();
                let key = if is_tail_call { self.callee(last, target) } else { Key::normal(target) };
                let (head, entry) = self.jump_target(last, key);
                if self.linker.effective(entry) == EntryPoint::Body {
                    return Some(head);
                }
                self.linker.branch(Code::Jmp_rel32_64, head, entry);
            }
            Kind::Jump(None) => match self.progress.stub_call {
                Some((call, _)) => return self.call(&call, None, landing?),
                None => self.dispatch(),
            },
            Kind::Call(target) => return self.call(last, target, landing?),
            Kind::Return => self.ret(last),
            Kind::SystemCall => {
                let routine = self.linker.routines.system_call(&self.linker.mode);
                self.code().constant(R10, last.next().0);
                self.code().jump(routine);
            }
            _ => {
                let variant =
                    if self.plan.cut && self.linker.mode.layout.stack { Variant::MidBlock } else { Variant::Normal };
                let next = self.linker.head(Key { address: last.next(), variant });
                if let (Kind::Repeat(op), Some(_)) = (last.kind, self.linker.mode.layout.sieve) {
                    self.run_sieve_on_string(op, next);
                }
                return Some(next);
            }
        }
        None
    }

    /// Emits a conditional branch that is seldom taken. Its record is put right only if it is.
    pub(super) fn leave_rarely(&mut self, step: &Decoded, tag: Tag) {
        let (target, code) = match (GuestAddr(step.raw.near_branch64()), step.raw.code().as_near_branch()) {
            (_, code) if step.event.followed => (step.next(), code.negate_condition_code()),
            taken => taken,
        };
        let (head, entry) = self.jump_target(step, Key::normal(target));
        let (mut borrowed, advance) = (self.progress.borrowed.clone(), self.progress.advance);
        self.linker.branch_aside(code, head, entry, |side| {
            borrowed.go_home(side, NONE);
            side.add(R11, -advance);
            side.store_u32(at(R11, 0), tag.0);
        });
    }

    fn callee(&mut self, call: &Decoded, address: GuestAddr) -> Key {
        let is_stub = self.environment.is_stub(address);
        Key { address, variant: if is_stub { Variant::StubFor(call.next().0 as u32) } else { Variant::Normal } }
    }

    fn jump_target(&mut self, jump: &Decoded, target: Key) -> (HeadId, EntryPoint) {
        let entry = if target.address <= jump.event.address { EntryPoint::Checked } else { EntryPoint::Body };
        let head = self.linker.head(target);
        self.targets.push((head, entry));
        (head, entry)
    }

    fn conditional(&mut self, step: &Decoded, target: GuestAddr) {
        let code = step.raw.code();
        let (head, entry) = self.jump_target(step, Key::normal(if step.event.followed { step.next() } else { target }));
        if step.event.followed {
            self.linker.branch(code.as_near_branch().negate_condition_code(), head, entry);
        } else if code.is_jcc_short_or_near() {
            self.linker.branch(code.as_near_branch(), head, entry);
        } else {
            // `loop` and `jrcxz` have only a short form.
            let taken = self.code().forward(code);
            let not_taken = self.code().forward(Code::Jmp_rel8_64);
            self.code().bind(taken);
            self.linker.branch(Code::Jmp_rel32_64, head, entry);
            self.code().bind(not_taken);
        }
    }

    /// Loads the target of an indirect branch into `r10`.
    fn load_target(&mut self, step: &Decoded) {
        let (code, borrowed) = (&mut self.linker.code, &mut self.progress.borrowed);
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

    /// Notes for the return where its landing pad is, which is known only once the call has been emitted.
    fn expect_return(&mut self) -> Blank {
        self.progress.borrowed.claim_scratch(&mut self.linker.code, NONE);
        let code = self.code();
        let entry = code.table_entry(Table::Returns, R10);
        code.store_address_later(entry)
    }

    /// A real `call` keeps the processor's return predictor in step.
    fn call(&mut self, step: &Decoded, target: Option<GuestAddr>, landing: Blank) -> Option<HeadId> {
        let return_address = step.next();
        // The tracer's core has read the stream's lines since they were last written, and must first give them up.
        self.code().on_memory(Code::Prefetchw_m8, at(R11, STREAM_AHEAD));
        if let Some(address) = target {
            let key = self.callee(step, address);
            let callee = self.linker.head(key);
            self.targets.push((callee, EntryPoint::Call));
            self.code().constant(R10, return_address.0);
            self.point(step, false);
            self.linker.branch(Code::Call_rel32_64, callee, EntryPoint::Call);
        } else {
            self.point(step, false);
            let side = &mut self.linker.side;
            self.linker.code.branch(Code::Call_rel32_64, side.here());
            side.save(Slot::Spill(RCX), RCX);
            side.constant(RCX, return_address.0);
            side.store(at(RSP, 0), RCX);
            side.dispatch();
        }
        self.code().fill(landing);
        let after = self.linker.head(Key::normal(return_address));
        self.linker.return_landing(after);
        Some(after)
    }

    /// Returns to a landing pad through the slot just popped, which the landing pad then puts right.
    fn ret(&mut self, step: &Decoded) {
        self.progress.borrowed.claim_scratch(&mut self.linker.code, NONE);
        self.point(step, false);
        self.code().on_register(Code::Pop_r64, R10);
        let arguments = i64::from(step.raw.stack_pointer_increment()) - 8;
        self.code().add(RSP, arguments);
        self.record_stack(Transfer::Return);
        if arguments != 0 {
            return self.dispatch();
        }
        let code = self.code();
        code.save(Slot::Spill(RCX), RCX);
        let entry = code.table_entry(Table::Returns, RCX);
        code.on_memory(Code::Push_rm64, entry);
        code.bare(Code::Retnq);
    }
}
