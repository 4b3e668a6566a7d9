//! Turns a planned trace into code.

use crate::assembler::{Assembler, at, sum};
use crate::borrowed::{Borrowed, Tool};
use crate::doors::{Door, Doors, EntryId, Key, Variant};
use crate::plan::Plan;
use crate::recovery::{Recovery, RecoveryMap};
use crate::routines::leave_for;
use crate::{CacheAddr, Host, Reason, SYSTEM_CALL_COST, Slot, Table, operands};
use events::{Exit, GuestAddr, Lanes, Rounds, StringOp, Tag, Transfer};
use iced_x86::Register::{self, AH, AL, EAX, EDX, R10, RAX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, Instruction, MemoryOperand, OpKind};
use isa::{Decoded, Kind, RegisterSet, Vector};
use rustc_hash::FxHashMap;

const NONE: RegisterSet = RegisterSet::EMPTY;

/// The `call` and return landing of each call site, by return address and target. Traces that overlap share them,
/// so that a return goes where the processor's own stack predicts.
pub(crate) type CallSites = FxHashMap<(GuestAddr, Option<GuestAddr>), CacheAddr>;

/// Emits one trace.
pub(crate) struct Emitter<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) tags: &'a [Tag],
    pub(crate) doors: &'a mut Doors,
    pub(crate) recovery: &'a mut RecoveryMap,
    pub(crate) call_sites: &'a mut CallSites,
    /// Receives the targets of direct branches.
    pub(crate) targets: &'a mut Vec<(EntryId, Door)>,
    pub(crate) host: &'a mut dyn Host,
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
}

impl Progress {
    pub(crate) fn start(mode: &crate::Mode) -> Self {
        let advance = -4 * mode.layout.header_units() as i64;
        Self { borrowed: Borrowed::at_home(mode.budget), retired: 0, words: 0, advance }
    }
}

impl Emitter<'_> {
    /// Returns the entry whose body the code runs into at its end, if it does.
    pub(crate) fn trace(mut self, entry: EntryId) -> Option<EntryId> {
        let (plan, start) = (self.plan, self.doors.code.here());
        if plan.volatile {
            self.verify(entry);
        }
        let Some(&last_tag) = self.tags.last() else {
            leave_for(&mut self.doors.code, Reason::Interpret(entry.0), self.doors.routines.leave);
            return None;
        };
        let repeat = if let Kind::Repeat(op) = plan.steps[0].kind { Some(op) } else { None };
        self.recovery.begin_trace(start, plan.start, last_tag, repeat);
        let mut runs_into = None;
        for (&exit, &tag) in plan.exits.iter().zip(self.tags) {
            let steps = &plan.steps[usize::from(self.progress.retired)..usize::from(exit.retired)];
            self.begin_segment(steps, exit, tag);
            for (index, step) in steps.iter().enumerate() {
                self.record_addresses(step);
                if index + 1 < steps.len() || is_straight(step) {
                    self.straight(step);
                    self.progress.words += self.addresses(step);
                    self.progress.retired += 1;
                }
            }
            let last = &plan.steps[usize::from(exit.retired) - 1];
            runs_into = self.leave(last, exit);
            if self.progress.retired < exit.retired {
                self.progress.words += self.addresses(last);
                self.progress.retired = exit.retired;
            }
        }
        runs_into
    }

    fn code(&mut self) -> &mut Assembler {
        &mut self.doors.code
    }

    fn addresses(&self, step: &Decoded) -> usize {
        if self.doors.mode.layout.addresses { step.operands.iter().flatten().count() } else { 0 }
    }

    /// A word of the record's payload. Loading the cursor spares the registers in `keep`.
    fn word(&mut self, index: usize, keep: RegisterSet) -> MemoryOperand {
        let cursor = self.progress.borrowed.tool(&mut self.doors.code, Tool::Cursor, keep);
        let offset = 4 * self.doors.mode.layout.header_units() + 8 * index;
        at(cursor, offset as i64 - self.progress.advance)
    }

    fn record(&mut self, index: usize, register: Register) {
        let word = self.word(index, RegisterSet::of(register));
        self.code().store(word, register);
    }

    /// Marks the next instruction as a place where the program's state is known.
    fn point(&mut self, step: &Decoded, spilled: bool) {
        let recovery = Recovery {
            address: step.event.address,
            tag: Tag(0),
            retired: self.progress.retired,
            words: self.progress.words,
            cursor: self.progress.borrowed.cursor_place(),
            advance: self.progress.advance as usize,
            spilled,
            repeat: None,
        };
        self.recovery.add(self.doors.code.here(), recovery);
    }

    /// Does the bookkeeping first, so that nothing comes between a comparison and its branch.
    fn begin_segment(&mut self, steps: &[Decoded], exit: Exit, tag: Tag) {
        let mode = self.doors.mode;
        let addresses: usize = steps.iter().map(|step| self.addresses(step)).sum();
        let advance = 8 * (self.progress.words + addresses + mode.layout.transfer_words(exit.transfer)) as i64;
        let (code, progress) = (&mut self.doors.code, &mut self.progress);
        let cursor = progress.borrowed.tool(code, Tool::Cursor, NONE);
        code.store_u32(at(cursor, -progress.advance), tag.0);
        code.add(cursor, advance - progress.advance);
        progress.advance = advance;
        if mode.budget {
            let calls_kernel = steps.last().is_some_and(|step| step.kind == Kind::SystemCall);
            let budget = progress.borrowed.tool(code, Tool::Budget, NONE);
            code.add(budget, steps.len() as i64 + i64::from(calls_kernel) * i64::from(SYSTEM_CALL_COST));
        }
    }

    fn record_addresses(&mut self, step: &Decoded) {
        if self.doors.mode.layout.addresses {
            for (index, operand) in step.operands.iter().flatten().enumerate() {
                let address = operands::address(&mut self.doors.code, &mut self.progress.borrowed, operand);
                self.record(self.progress.words + index, address);
            }
        }
    }

    /// The cursor has already moved over the whole payload, which ends with these words.
    fn record_stack(&mut self, transfer: Transfer) {
        let count = if transfer.examines_stack() { self.doors.mode.layout.transfer_words(transfer) } else { 0 };
        let first = self.progress.advance as usize / 8 - count;
        for (index, register) in [RSP, RDI, RSI, RDX, RAX].into_iter().take(count).enumerate() {
            self.record(first + index, register);
        }
    }

    /// Emits an instruction after which the trace, or its exit, goes straight on.
    fn straight(&mut self, step: &Decoded) {
        match step.kind {
            Kind::Jump(_) if self.progress.retired > 0 => {}
            Kind::Jump(_) => {
                self.point(step, false);
                self.code().bare(Code::Nopd);
            }
            Kind::Repeat(op) => self.repeat(step, op),
            Kind::SaveState if self.doors.mode.fixed_cpu => self.save_fixed_state(step),
            Kind::Vector(vector) if self.doors.mode.layout.addresses => {
                self.record_lanes(&vector);
                self.copy(step);
            }
            Kind::Pause if self.doors.mode.budget => self.pause(step),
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
        self.progress.borrowed.lend(&mut self.doors.code, used, step.reads);
        if step.raw.is_ip_rel_memory_operand() {
            let memory = operands::moved(&mut self.doors.code, &mut self.progress.borrowed, &step.raw, used);
            self.point(step, false);
            self.code().emit(Ok(operands::with_memory(step.raw, memory)));
        } else {
            self.point(step, false);
            self.doors.code.copy(self.plan.bytes(step));
        }
        self.progress.borrowed.written(&mut self.doors.code, step.writes);
    }

    /// Spends the budget if another thread waits for its turn. The wait itself would only waste real time.
    fn pause(&mut self, step: &Decoded) {
        self.point(step, false);
        let (code, borrowed) = (&mut self.doors.code, &mut self.progress.borrowed);
        let budget = borrowed.tool(code, Tool::Budget, NONE);
        let cost = borrowed.temporary(code, RegisterSet::of(budget));
        code.restore(cost, Slot::PauseCost);
        code.lea(budget, sum(budget, cost, 0));
        code.save(Slot::Paused, cost);
    }

    fn repeat(&mut self, step: &Decoded, op: StringOp) {
        let pointers = [RCX, RSI, RDI];
        pointers.into_iter().enumerate().for_each(|(index, register)| self.record(index, register));
        self.copy(step);
        self.record(3, RCX);
        self.record(4, pointers[Rounds::moving_pointer(op)]);
        let (count, ending) = (self.word(0, NONE), self.word(5, NONE));
        let code = &mut self.doors.code;
        code.emit(Instruction::with1(Code::Sete_rm8, ending));
        if !self.doors.mode.budget {
            return;
        }
        // The segment has paid for the round that finds the count at zero, which a comparison can forestall.
        let budget = self.progress.borrowed.tool(code, Tool::Budget, NONE);
        code.mov(R10, RCX);
        code.emit(Instruction::with1(Code::Not_rm64, R10));
        code.lea(budget, sum(budget, R10, 1));
        code.mov(R10, RCX);
        code.load(RCX, count);
        code.lea(budget, sum(budget, RCX, 0));
        if let Some(while_zero) = op.while_zero {
            let no_rounds = code.forward(Code::Jrcxz_rel8_64);
            let ran_out = code.forward(if while_zero { Code::Je_rel8_64 } else { Code::Jne_rel8_64 });
            code.add(budget, -1);
            code.bind(no_rounds);
            code.bind(ran_out);
        }
        code.mov(RCX, R10);
    }

    fn record_lanes(&mut self, vector: &Vector) {
        let base = operands::address(&mut self.doors.code, &mut self.progress.borrowed, &vector.base);
        self.record(0, base);
        for (index, register) in [(Lanes::INDICES, vector.indices), (Lanes::MASK, Some(vector.mask))] {
            let Some(register) = register else { continue };
            let store = match (register.size(), vector.op.bit_mask) {
                _ if register.is_k() => Code::VEX_Kmovw_m16_kr,
                (16, false) => Code::VEX_Vmovdqu_xmmm128_xmm,
                (_, false) => Code::VEX_Vmovdqu_ymmm256_ymm,
                // The whole register, since shorter EVEX forms are an extension of their own.
                (_, true) => Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm,
            };
            let register = if vector.op.bit_mask && !register.is_k() { register.full_register() } else { register };
            let word = self.word(index, NONE);
            self.code().emit(Instruction::with2(store, word, register));
        }
    }

    /// Keeps `xsave` within the area that the fixed processor reports, by masking `edx:eax` without the flags.
    fn save_fixed_state(&mut self, step: &Decoded) {
        let (code, borrowed) = (&mut self.doors.code, &mut self.progress.borrowed);
        let mut area = operands::address(code, borrowed, &step.operands[0].expect("xsave has a memory operand"));
        if area == RAX || area == RDX {
            let copy = borrowed.temporary(code, NONE);
            code.mov(copy, area);
            area = copy;
        }
        [RAX, RDX].into_iter().for_each(|register| code.save(Slot::Spill(register), register));
        const _: () = assert!(crate::Mode::FIXED_STATE == 7);
        let times = |scale| MemoryOperand::with_index_scale_displ_size(RAX, scale, 0, 8);
        code.lea(RAX, times(8));
        code.lea(RAX, times(4));
        code.emit(Instruction::with2(Code::Movzx_r32_rm8, EAX, AL));
        code.lea(RAX, times(8));
        code.emit(Instruction::with2(Code::Movzx_r32_rm8, EAX, AH));
        code.emit(Instruction::with2(Code::Mov_r32_imm32, EDX, 0));
        self.point(step, true);
        let code = &mut self.doors.code;
        code.emit(Ok(operands::with_memory(step.raw, at(area, 0))));
        [RAX, RDX].into_iter().for_each(|register| code.restore(register, Slot::Spill(register)));
    }

    /// Leaves for the tracer unless the program's code is still what was translated.
    fn verify(&mut self, entry: EntryId) {
        let restore = |code: &mut Assembler| {
            code.emit(Instruction::with2(Code::Add_AL_imm8, AL, 0x7f));
            code.bare(Code::Sahf);
            code.restore(RAX, Slot::Spill(RAX));
        };
        let stale = self.doors.side.here();
        restore(&mut self.doors.side);
        leave_for(&mut self.doors.side, Reason::Stale(entry.0), self.doors.routines.leave);

        let (code, bytes) = (&mut self.doors.code, self.plan.code());
        code.save(Slot::Spill(RAX), RAX);
        code.bare(Code::Lahf);
        code.emit(Instruction::with1(Code::Seto_rm8, AL));
        code.constant(R10, self.plan.start.0);
        let width = if bytes.len() >= 4 { 4 } else { 1 };
        for offset in (0..bytes.len()).step_by(width).map(|offset| offset.min(bytes.len() - width)) {
            let place = at(R10, offset as i64);
            code.emit(match bytes[offset..].first_chunk() {
                Some(&four) => Instruction::with2(Code::Cmp_rm32_imm32, place, u32::from_le_bytes(four)),
                None => Instruction::with2(Code::Cmp_rm8_imm8, place, u32::from(bytes[offset])),
            });
            code.branch(Code::Jne_rel32_64, stale);
        }
        restore(code);
    }

    /// Emits an exit, with its branch if that has not been emitted.
    fn leave(&mut self, last: &Decoded, exit: Exit) -> Option<EntryId> {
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
                let routine = self.doors.routines.system_call(self.doors.mode.budget);
                self.code().constant(R10, last.next().0);
                self.code().jump(routine);
            }
            _ => {
                let variant =
                    if self.plan.cut && self.doors.mode.layout.stack { Variant::MidBlock } else { Variant::Normal };
                return Some(self.doors.entry(Key { address: last.next(), variant }));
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

fn is_straight(step: &Decoded) -> bool {
    !matches!(step.kind, Kind::Conditional(_) | Kind::Jump(_) | Kind::Call(_) | Kind::Return | Kind::SystemCall)
}
