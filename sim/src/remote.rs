//! *Remote calls*: system calls that a thread makes for the tracer while it polls the mailbox.
//!
//! One takes about a microsecond, where injecting the call under ptrace takes two stops. But the thread's signals stay
//! unblocked, and its registers are out of reach.

use crate::error::Result;
use crate::os::procfs;
use crate::os::ptrace::{self, Until};
use crate::os::registers::Call;
use crate::os::signal::Signal;
use crate::port::Port;
use crate::syscalls::Restart;
use crate::tracee::{State, Tracee};
use std::rc::Rc;
use std::time::{Duration, Instant};
use translate::{Arena, CacheAddr, Reply, Slot, Word};

/// How long the tracer polls for the result before it sleeps between looks. The thread then waits a millisecond.
const SPIN: Duration = Duration::from_micros(200);
const POLLS_BETWEEN_LOOKS: u32 = 64;

/// Makes a call that does not block, in whichever way is quicker, and returns its result.
pub(crate) fn call(tracee: &mut Tracee, call: Call) -> Result<i64> {
    match attempt(tracee, call)? {
        Some(result) if Restart::of(result).is_none() => Ok(result),
        _ => tracee.inject(call),
    }
}

/// Returns `None` if the call has not been made, and the thread is then in a ptrace stop. If the call blocks, it is
/// interrupted.
pub(crate) fn attempt(tracee: &mut Tracee, call: Call) -> Result<Option<i64>> {
    let State::Waiting(port) = &tracee.state else { return Ok(None) };
    let port = port.clone();
    if tracee.is_filtered {
        return tracee.stop().map(|()| None);
    }
    port.set_word(Word::Call, call.number as u64);
    (0..).zip(call.args).for_each(|(index, argument)| port.set_word(Word::Argument(index), argument));
    port.set(Slot::Mailbox, Reply::CALL);
    if !await_result(tracee, &port)? {
        let mut registers = ptrace::registers(tracee.tid)?;
        // An interruption is reported ahead of a fault that has already happened.
        while tracee.signal().is_none() && port.is_trap(registers.rip) {
            tracee.resume(Until::Signal, None)?;
            tracee.wait()?;
            registers = ptrace::registers(tracee.tid)?;
        }
        if tracee.signal().is_some_and(|info| info.is_fault()) && port.is_trap(registers.rip) {
            tracee.absorb(Signal::SEGV);
        }
        if port.routines.after_remote_call.contains(&CacheAddr(registers.rip)) {
            return Ok(Some(registers.rax as i64));
        }
    }
    Ok(port.mailbox_is(Reply::Taken).then(|| port.word(Word::Call) as i64))
}

/// Returns false if the thread has stopped.
fn await_result(tracee: &mut Tracee, port: &Port) -> Result<bool> {
    let mut start = None;
    loop {
        for _ in 0..POLLS_BETWEEN_LOOKS {
            if port.mailbox_is(Reply::Taken) {
                return Ok(true);
            }
            std::hint::spin_loop();
        }
        if tracee.poll()?.is_some() {
            return Ok(false);
        }
        let start = *start.get_or_insert_with(Instant::now);
        if start.elapsed() < SPIN {
            continue;
        } else if procfs::is_asleep(tracee.tid) || procfs::is_dead(tracee.tid) || tracee.waiter.gives_up(start) {
            return tracee.recall().map(|_| false);
        }
        tracee.waiter.doze(SPIN);
    }
}

/// Has a thread that is in a ptrace stop, and holds no signal, poll the mailbox.
pub(crate) fn listen(tracee: &mut Tracee, port: &Rc<Port>) -> Result<()> {
    tracee.settle()?;
    port.reply(Reply::Taken);
    let mut registers = tracee.registers;
    (registers.rip, registers.rsp) = (port.routines.waiting.start.0, port.arena.address(Arena::STACK).0);
    tracee.resume_with(registers, Until::Signal)?;
    tracee.state = State::Waiting(port.clone());
    Ok(())
}
