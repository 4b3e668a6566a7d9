//! Switching threads without a ptrace stop.
//!
//! A thread whose turn has ended sleeps on a futex in the arena, with all signals blocked, and wakes the next thread
//! itself. The two then share a core, which never goes idle. [`Tracee::stop`] takes a sleeping thread over like any other.

use crate::error::Result;
use crate::os::signal::SignalSet;
use crate::port::{HeldSleeper, Port};
use crate::remote;
use crate::tracee::{State, Tracee};
use std::rc::Rc;
use translate::{Order, Reply, Sleeper, Slot, Word};

/// Puts a thread that polls the mailbox to sleep, or if that fails, leaves it stopped. Returns whether it has woken
/// `next`, which then needs [`await_waking`].
pub(crate) fn hand_over(tracee: &mut Tracee, next: &Tracee) -> Result<bool> {
    let Some(held) = remote::listener(tracee).and_then(HeldSleeper::take) else { return Ok(false) };
    let (port, own) = (held.port.clone(), held.sleeper);
    let successor = prepare_waking(next, &port);
    // With no thread to wake, it writes to the mailbox what it would have written to that thread's futex.
    let answer = successor.map_or(Slot::Mailbox.offset(), Sleeper::futex);
    port.memory.store(own.futex(), 0);
    port.memory.store(own.sleeping_mask(), SignalSet::ALL.0);
    port.set_word(Word::Sleeper, port.arena.address(own.futex()).0);
    port.set_word(Word::Successor, port.arena.address(answer).0);
    port.set(Slot::Mailbox, Order::Sleep as u64);
    tracee.set_mask(tracee.mask);
    if remote::await_answer(tracee, || port.memory.load(answer) == Sleeper::WOKEN)?.is_some() {
        remote::take_stop(tracee, &port)?;
    } else {
        tracee.state = State::Asleep(held);
    }
    Ok(successor.is_some_and(|successor| port.memory.load(successor.futex()) == Sleeper::WOKEN))
}

fn prepare_waking(tracee: &Tracee, port: &Rc<Port>) -> Option<Sleeper> {
    let State::Asleep(held) = &tracee.state else { return None };
    held.port.memory.store(held.sleeper.waking_mask(), tracee.mask.0);
    Rc::ptr_eq(&held.port, port).then_some(held.sleeper)
}

/// Has a thread poll the mailbox again, if it sleeps in this arena.
pub(crate) fn wake(tracee: &mut Tracee, port: &Rc<Port>) -> Result<()> {
    let Some(sleeper) = prepare_waking(tracee, port) else { return Ok(()) };
    port.set(Slot::Mailbox, Order::Sleep as u64);
    port.memory.store(sleeper.futex(), Sleeper::WOKEN);
    port.memory.wake(sleeper.futex());
    await_waking(tracee, port)
}

/// Waits until a thread that has been woken polls the mailbox, or has stopped.
pub(crate) fn await_waking(tracee: &mut Tracee, port: &Rc<Port>) -> Result<()> {
    if remote::await_answer(tracee, || port.mailbox_is(Reply::Taken))?.is_some() {
        return remote::take_stop(tracee, port).map(drop);
    }
    tracee.state = State::Waiting(port.clone());
    tracee.note_mask_restored();
    Ok(())
}
