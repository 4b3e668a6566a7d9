//! *Remote calls*: system calls that a thread makes for the tracer while it polls the mailbox.
//!
//! One takes about a microsecond, where injecting the call under ptrace takes two stops. But the thread's signals stay
//! unblocked, and its registers are out of reach.

use crate::error::{Error, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::{Call, Registers};
use crate::os::waiter::Status;
use crate::os::{Tid, offer_core, procfs};
use crate::port::Port;
use crate::syscalls::Restart;
use crate::tracee::{State, Tracee, required};
use std::rc::Rc;
use std::time::{Duration, Instant};
use translate::{Arena, CacheAddr, Order, Reply, Slot, Word};

/// How long the tracer polls for the result before it sleeps between looks. The thread then waits a millisecond.
const SPIN: Duration = Duration::from_micros(200);
const POLLS_BETWEEN_LOOKS: u32 = 256;

/// Makes a call that does not block, in whichever way is quicker, and returns its result.
pub(crate) fn call(tracee: &mut Tracee, call: Call) -> Result<i64> {
    call_while(tracee, call, || ()).map(|(result, ())| result)
}

/// The same while the tracer does some short work that does not depend on the call.
pub(crate) fn call_while<T>(tracee: &mut Tracee, call: Call, work: impl FnOnce() -> T) -> Result<(i64, T)> {
    match attempt_while(tracee, call, work)? {
        (Some(result), done) if Restart::of(result).is_none() => Ok((result, done)),
        (_, done) => Ok((tracee.inject(call)?, done)),
    }
}

/// The same for a call without which the run cannot go on.
pub(crate) fn require(tracee: &mut Tracee, purpose: &'static str, call: Call) -> Result<u64> {
    required(purpose, self::call(tracee, call)?)
}

/// Returns `None` if the call has not been made, and the thread is then in a ptrace stop. If the call blocks, it is
/// interrupted.
pub(crate) fn attempt(tracee: &mut Tracee, call: Call) -> Result<Option<i64>> {
    attempt_while(tracee, call, || ()).map(|(result, ())| result)
}

/// The same while the tracer does some short work that does not depend on the call.
pub(crate) fn attempt_while<T>(tracee: &mut Tracee, call: Call, work: impl FnOnce() -> T) -> Result<(Option<i64>, T)> {
    let (port, done) = (order_call(tracee, call), work());
    let Some(port) = port else { return tracee.stop().map(|()| (None, done)) };
    Ok((await_outcome(tracee, &port, Order::Call)?, done))
}

/// Returns the port through which the order has gone, if the thread can take one.
fn order_call(tracee: &Tracee, call: Call) -> Option<Rc<Port>> {
    listener(tracee).inspect(|port| {
        port.set_call(call);
        port.set(Slot::Mailbox, Order::Call as u64);
    })
}

/// The port of a thread that can take orders.
pub(crate) fn listener(tracee: &Tracee) -> Option<Rc<Port>> {
    match &tracee.state {
        State::Waiting(port) if !tracee.is_filtered => Some(port.clone()),
        State::Waking(held) => Some(held.port.clone()),
        _ => None,
    }
}

/// Gives an order whose words have been set. Returns its result, or `None` if the thread has stopped before its end.
pub(crate) fn carry_out(tracee: &mut Tracee, port: &Port, order: Order) -> Result<Option<i64>> {
    port.set(Slot::Mailbox, order as u64);
    await_outcome(tracee, port, order)
}

fn await_outcome(tracee: &mut Tracee, port: &Port, order: Order) -> Result<Option<i64>> {
    let status = await_answer(tracee, || port.mailbox_is(Reply::Taken))?;
    tracee.note_awake();
    outcome(tracee, port, order, status.is_some())
}

fn outcome(tracee: &mut Tracee, port: &Port, order: Order, has_stopped: bool) -> Result<Option<i64>> {
    if has_stopped {
        let Some(registers) = take_stop(tracee, port)? else { return Ok(None) };
        if port.routines.orders.done(order).contains(&CacheAddr(registers.rip)) {
            return Ok(Some(registers.rax as i64));
        }
    }
    Ok(port.mailbox_is(Reply::Taken).then(|| port.word(Word::Call) as i64))
}

/// Deals with the stop of a thread that had an order. Returns its registers, unless the order has faulted.
pub(crate) fn take_stop(tracee: &mut Tracee, port: &Port) -> Result<Option<Registers>> {
    let mut registers = ptrace::registers(tracee.tid)?;
    // An interruption is reported ahead of a fault that has already happened.
    while tracee.signal().is_none() && port.is_trap(registers.rip) {
        tracee.resume(Until::Signal, None)?;
        tracee.wait()?;
        registers = ptrace::registers(tracee.tid)?;
    }
    let fault = tracee.signal().filter(|info| info.is_fault());
    fault.inspect(|fault| tracee.absorb(fault.signal()));
    Ok((fault.is_none() || port.is_trap(registers.rip)).then_some(registers))
}

/// Polls until the thread has answered, or returns the status with which it has stopped.
pub(crate) fn await_answer(tracee: &mut Tracee, has_answered: impl Fn() -> bool) -> Result<Option<Status>> {
    let mut start = None;
    loop {
        for _ in 0..POLLS_BETWEEN_LOOKS {
            if has_answered() {
                return Ok(None);
            }
            std::hint::spin_loop();
        }
        if let Some(status) = tracee.poll()? {
            return Ok(Some(status));
        }
        let start = *start.get_or_insert_with(Instant::now);
        if start.elapsed() < SPIN {
            offer_core();
            continue;
        } else if procfs::is_asleep(tracee.tid) || procfs::is_dead(tracee.tid) || tracee.waiter.gives_up(start) {
            return tracee.recall().map(Some);
        }
        tracee.waiter.doze(SPIN);
    }
}

/// Makes a `clone` that does not wait for its child. Returns the child and the call's result, unless it has failed.
pub(crate) fn spawn(tracee: &mut Tracee, call: Call) -> Result<Option<(Tid, i64)>> {
    let Some(port) = order_call(tracee, call) else { return Ok(None) };
    let has_answered = || port.mailbox_is(Reply::Taken);
    let status = await_answer(tracee, has_answered)?;
    if status != Some(Status::Spawned) {
        return outcome(tracee, &port, Order::Call, status.is_some()).map(|_| None);
    }
    let child = tracee.spawned()?;
    tracee.resume(Until::Signal, None)?;
    tracee.state = State::Waiting(port.clone());
    let status = await_answer(tracee, has_answered)?;
    let result = outcome(tracee, &port, Order::Call, status.is_some())?;
    Ok(Some((child, result.ok_or(Error::Overwritten("the mailbox"))?)))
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
