//! Entering and leaving signal handlers without a ptrace stop.
//!
//! The kernel stops a traced thread for every signal. So when a thread signals itself again, the signal is not sent.
//! The tracer writes the frame instead, after the [model](FrameModel) of one that the kernel has built. Anything unusual
//! is left to the kernel.

use super::frame::{Frame, RED_ZONE};
use crate::copies;
use crate::error::Result;
use crate::os::memory::{Memory, to_bytes};
use crate::os::registers::{ALIGNMENT_FLAG, Call, RESUME_FLAG, TRAP_FLAG};
use crate::os::signal::{FAULTS, Signal, SignalInfo, SignalSet};
use crate::os::{PAGE, Tid};
use crate::process::Action;
use crate::remote;
use crate::tracee::Tracee;
use events::GuestAddr;
use translate::{Order, Word};

const DIRECTION_FLAG: u64 = 1 << 10;
/// The flags that a return from a handler restores, other than those that need the step engine.
const RESTORED_FLAGS: u64 = 0x8d5 | DIRECTION_FLAG;
/// The usual `cs`, `gs`, `fs` and `ss`.
const SEGMENTS: u64 = 0x002b_0000_0000_0033;
const SA_RESTORER: i32 = 0x0400_0000;
const SS_AUTODISARM: u64 = 1 << 31;

/// In a save area: the kernel's description of it, which the processor's header follows.
const DESCRIPTION: u64 = 464;
/// The kernel puts this after a save area.
const END_MARK: u32 = 0x4650_5845;

/// What the kernel has put in the frame of a signal that a thread's own process sent. It holds until the thread's
/// alternate stack or user changes.
pub(crate) struct FrameModel {
    frame: Frame,
    /// The sender's process id and user id.
    sender: u64,
    /// The description of the save area: its marks, sizes and components.
    description: [u64; 6],
}

impl FrameModel {
    pub(super) fn of(memory: &Memory, address: GuestAddr, info: SignalInfo) -> Option<Box<Self>> {
        let frame = Frame::read(memory, address)?;
        let description = memory.words(GuestAddr(frame.0[Frame::SAVE_AREA]) + DESCRIPTION)?;
        let model = Self { frame, sender: info.fields[0], description };
        let is_plain = model.frame.0[Frame::STACK][1] & SS_AUTODISARM == 0 && model.components() >> 32 == 0;
        // Writing both ends of a small area shows that `xsave` cannot fault.
        (is_plain && (DESCRIPTION..PAGE).contains(&model.area_size())).then(|| Box::new(model))
    }

    fn components(&self) -> u64 {
        self.description[1]
    }

    fn area_size(&self) -> u64 {
        u64::from(self.description[2] as u32)
    }

    /// Whether it still holds after a return through `frame`, which sets the alternate stack.
    pub(super) fn survives(&self, frame: &Frame) -> bool {
        let settings = |frame: &Frame| (frame.alternate_stack(), frame.0[Frame::STACK][1] as u32);
        settings(&self.frame) == settings(frame)
    }

    /// Where the kernel would put the frame and the save area, unless they would overflow the alternate stack.
    fn places(&self, sp: GuestAddr, action: Action) -> Option<(GuestAddr, GuestAddr)> {
        let alternate = self.frame.alternate_stack();
        let is_on_it = |address: GuestAddr| alternate.contains(&(address - 1));
        let switches = action.has(libc::SA_ONSTACK) && !alternate.is_empty() && !is_on_it(sp - RED_ZONE);
        let top = if switches { alternate.end } else { sp - RED_ZONE };
        let area = GuestAddr((top - self.area_size() - size_of_val(&END_MARK) as u64).0 & !63);
        let frame = GuestAddr((area - Frame::SIZE).0 & !15) - 8;
        (is_on_it(frame) || !switches && !is_on_it(sp)).then_some((frame, area))
    }

    /// Fills in what the kernel would, and leaves the rest as it was on the stack.
    fn fill(&self, frame: &mut Frame, info: SignalInfo, action: Action) {
        let (words, model) = (&mut frame.0, &self.frame.0);
        let (stack_flags, padding) = (Frame::STACK.start + 1, u64::MAX << 32);
        let flags = words[stack_flags] & padding | model[stack_flags] & !padding;
        let kept = Frame::HEAD.chain(Frame::STACK).chain([Frame::SEGMENTS]).chain(Frame::LAST_FAULT);
        kept.for_each(|word| words[word] = model[word]);
        (words[stack_flags], words[Frame::RETURN_ADDRESS]) = (flags, action.restorer().0);
        if action.has(libc::SA_SIGINFO) {
            words[Frame::INFO].copy_from_slice(&info.to_words());
            words[Frame::INFO][2] = self.sender;
        }
    }
}

/// The signal that a call sends to the thread that makes it, or to the process if this is its first thread.
pub(super) fn sent_to_self(
    call: Call,
    [thread, process]: [Tid; 2],
    resolve: impl Fn(i32) -> Tid,
) -> Option<SignalInfo> {
    let is = |index, id| call.int(index) > 0 && resolve(call.int(index)) == id;
    let (number, code) = match call.number {
        libc::SYS_tkill if is(0, thread) => (call.int(1), libc::SI_TKILL),
        libc::SYS_tgkill if is(0, process) && is(1, thread) => (call.int(2), libc::SI_TKILL),
        libc::SYS_kill if is(0, process) && thread == process => (call.int(1), libc::SI_USER),
        _ => return None,
    };
    // Sending those of job control also discards others.
    let is_plain = |signal: &Signal| !FAULTS.contains(&signal.0) && !signal.stops() && *signal != Signal::CONT;
    Signal::new(number).filter(is_plain).map(|signal| SignalInfo::new(signal, code))
}

/// Ends the thread's call as one that has sent it this signal, and takes it to the handler. Returns false, with the
/// thread as it was, if the kernel has to do that.
pub(super) fn enter(tracee: &mut Tracee, model: &FrameModel, info: SignalInfo, action: Action) -> Result<bool> {
    let (signal, mut registers) = (info.signal(), tracee.registers);
    let is_plain = action.has_handler() && action.has(SA_RESTORER) && !action.is_one_shot();
    let places = model.places(registers.sp(), action).filter(|_| is_plain && !tracee.mask.contains(signal));
    let Some((address, area)) = places.filter(|_| remote::listener(tracee).is_some()) else { return Ok(false) };
    let Some((mut frame, port)) = Frame::fetch(tracee, address)?.zip(remote::listener(tracee)) else {
        return Ok(false);
    };

    registers.rax = 0;
    model.fill(&mut frame, info, action);
    frame.set_registers(&registers);
    frame.0[Frame::SAVE_AREA] = area.0;
    Frame::MASKS.into_iter().for_each(|word| frame.0[word] = tracee.mask.0);
    let place = frame.fixed_place(address, registers.sp()).unwrap_or(address);
    let (bytes, headers) = (to_bytes(&frame.0), to_bytes(&[&model.description[..], &[0; 8]].concat()));
    let end = (area + model.area_size(), &END_MARK.to_le_bytes()[..]);
    let pieces = [end, (area + DESCRIPTION, &headers), (address, &bytes), (place, &bytes)];
    if !copies::write(tracee, &port, pieces)? || remote::listener(tracee).is_none() {
        return Ok(false);
    }

    let blocked = if action.has(libc::SA_NODEFER) { tracee.mask } else { tracee.mask.with(signal) };
    let mask = SignalSet(blocked.0 | action.mask().0).blockable();
    let staged = port.stage(&mask.0.to_le_bytes());
    port.set_call(Call::new(libc::SYS_rt_sigprocmask, &[libc::SIG_SETMASK as u64, staged.0, 0, 8]));
    port.set_word(Word::SaveArea, area.0);
    port.set_word(Word::Components, model.components());
    if remote::carry_out(tracee, &port, Order::EnterHandler)?.is_none() {
        tracee.set_mask(tracee.mask);
        return Ok(false);
    }

    let pointer = |word: usize| place.0 + 8 * word as u64;
    (registers.rip, registers.rsp, registers.rdi) = (action.handler().0, place.0, signal.0 as u64);
    (registers.rsi, registers.rdx) = (pointer(Frame::INFO.start), pointer(Frame::HEAD.start));
    registers.eflags &= !DIRECTION_FLAG;
    (tracee.registers, tracee.mask) = (registers, mask);
    Ok(true)
}

/// Makes the thread's `rt_sigreturn`. The kernel gets a copy of the frame that leads back to the mailbox. Returns
/// false if the call has yet to be made.
pub(super) fn leave(tracee: &mut Tracee, frame: &Frame) -> Result<bool> {
    let flags = frame.0[Frame::FLAGS];
    let is_plain = frame.0[Frame::SEGMENTS] == SEGMENTS && flags & (TRAP_FLAG | ALIGNMENT_FLAG) == 0;
    let Some(port) = remote::listener(tracee).filter(|_| is_plain) else { return Ok(false) };
    let mut copy = frame.clone();
    copy.0[Frame::RIP] = port.routines.orders.done(Order::LeaveHandler).start.0;
    port.set_word(Word::Frame, port.stage(&to_bytes(&copy.0)).0 + 8);
    if remote::carry_out(tracee, &port, Order::LeaveHandler)?.is_none() {
        return Ok(false);
    }
    frame.get_registers(&mut tracee.registers);
    tracee.registers.eflags = tracee.registers.eflags & !(RESTORED_FLAGS | RESUME_FLAG) | flags & RESTORED_FLAGS;
    tracee.mask = SignalSet(frame.0[Frame::MASKS[0]]).blockable();
    Ok(true)
}
