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

/// Puts a thread that polls the mailbox to sleep, or if that fails, leaves it stopped. If it has woken `next`, that is
/// [`State::Waking`].
pub(crate) fn hand_over(tracee: &mut Tracee, next: &mut Tracee) -> Result<()> {
    let Some(held) = remote::listener(tracee).and_then(HeldSleeper::take) else { return Ok(()) };
    let (port, own) = (held.port.clone(), held.sleeper);
    let successor = prepare_waking(next, &port);
    port.memory.store(own.futex(), 0);
    port.memory.update(own.sleeping_mask(), SignalSet::ALL.0);
    port.set_word(Word::Argument(0), port.arena.address(own.futex()).0);
    port.set_word(Word::Argument(1), port.arena.address(successor.map_or(own.unwatched_futex(), Sleeper::futex)).0);
    port.set(Slot::Mailbox, Order::Sleep as u64);
    tracee.set_mask(tracee.mask);
    if remote::await_answer(tracee, || port.mailbox_is(Reply::Taken))?.is_none() {
        tracee.state = State::Asleep(held);
        successor.inspect(|_| note_woken(next));
        return Ok(());
    }
    remote::take_stop(tracee, &port)?;
    // It may have got half-way.
    if successor.is_some() { wake(next, &port) } else { Ok(()) }
}

fn prepare_waking(tracee: &Tracee, port: &Rc<Port>) -> Option<Sleeper> {
    let State::Asleep(held) = &tracee.state else { return None };
    held.port.memory.update(held.sleeper.waking_mask(), tracee.mask.0);
    Rc::ptr_eq(&held.port, port).then_some(held.sleeper)
}

fn note_woken(tracee: &mut Tracee) {
    if let State::Asleep(held) = std::mem::replace(&mut tracee.state, State::Running) {
        tracee.state = State::Waking(held);
    }
}

/// Has a thread poll the mailbox again, if it sleeps in this arena.
pub(crate) fn wake(tracee: &mut Tracee, port: &Rc<Port>) -> Result<()> {
    let Some(sleeper) = prepare_waking(tracee, port) else { return Ok(()) };
    // In this order, since a thread that is up already says so only once the mailbox is free.
    port.memory.store(sleeper.futex(), Sleeper::WOKEN);
    port.reply(Reply::Taken);
    port.memory.wake(sleeper.futex());
    note_woken(tracee);
    await_waking(tracee)
}

/// If a thread is [`State::Waking`], waits until it polls the mailbox, or has stopped.
pub(crate) fn await_waking(tracee: &mut Tracee) -> Result<()> {
    let State::Waking(held) = &tracee.state else { return Ok(()) };
    let (port, futex) = (held.port.clone(), held.sleeper.futex());
    if remote::await_answer(tracee, || port.memory.load(futex) == Sleeper::AWAKE)?.is_some() {
        return remote::take_stop(tracee, &port).map(drop);
    }
    tracee.note_awake();
    Ok(())
}
