//! Carries a pending system call on, and puts its answer right when it ends.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::begin::{blocking, hermetic, with_opener};
use super::blocking::Cause;
use super::pending::{Outcome, Pending, Wait};
use super::table::{Entry, Treatment};
use super::{answers, clocks, descriptors, signals};
use crate::Answer;
use crate::descriptors::Descriptor;
use crate::error::Result;
use crate::os::registers::Call;
use crate::os::signal::SignalInfo;
use crate::world::Guest;
use events::GuestAddr;
use libc::*;

/// Carries on with a pending call, whose thread has been woken.
pub(crate) fn resume(guest: &mut Guest, pending: Pending) -> Result<Outcome> {
    let expired = pending.has_expired(&guest.world.time);
    if pending.kernel_wait().is_some_and(|wait| wait.can_be_remote()) {
        guest.runner().listen()?;
    }
    let result = match pending.wait {
        Wait::Kernel(_) if expired => return blocking(guest).expire(pending),
        Wait::Kernel(_) => return blocking(guest).attempt(pending, Cause::Tree),
        Wait::Futex if !guest.world.futexes.is_asleep(guest.thread.id) => 0,
        Wait::Futex if expired => -i64::from(ETIMEDOUT),
        Wait::Sleep(_) if expired => 0,
        _ => return Ok(Outcome::Blocked(pending)),
    };
    guest.world.futexes.remove(guest.thread.id);
    pending.alarm.and_then(|alarm| guest.world.time.alarms.take(alarm));
    Ok(Outcome::Done(result))
}

/// Ends a pending call for a signal handler, or because its thread has ended. Returns its result, which may ask the
/// kernel for a restart.
pub(crate) fn interrupt(guest: &mut Guest, pending: &Pending) -> i64 {
    let was_woken = matches!(pending.wait, Wait::Futex) && !guest.world.futexes.is_asleep(guest.thread.id);
    guest.world.futexes.remove(guest.thread.id);
    guest.thread.is_call_filtered = false;
    blocking(guest).abandon(pending).unwrap_or(if was_woken { 0 } else { pending.restart.0 })
}

/// Takes note of the thread's call, which has ended with `result`, and gives the program its answer.
pub(crate) fn complete(guest: &mut Guest, mut result: i64) -> Result<()> {
    let call = guest.thread.tracee.registers.call();
    if !std::mem::take(&mut guest.thread.is_call_filtered) {
        if result >= 0 {
            follow(guest, call, result)?;
        }
        if guest.world.machine.hermetic {
            result = hermetic(guest).answer(call, result);
        }
    }
    guest.thread.tracee.registers.rax = result as u64;
    if guest.world.options.report_buffers && result > 0 {
        super::buffers::report(guest, call, result as u64)?;
    }
    if guest.world.options.report_answers { report(guest, call, result) } else { Ok(()) }
}

fn follow(guest: &mut Guest, call: Call, result: i64) -> Result<()> {
    let (memory, world, traits) = (guest.thread.tracee.memory(), &mut *guest.world, &mut guest.process.traits);
    descriptors::follow(call, result as i32, &mut traits.descriptors, &world.machine);
    match call.number {
        SYS_read => {
            if let Some(Descriptor::Timer(timer)) = traits.descriptors.get(call.int(0)) {
                let expiries = world.time.timers.all.get_mut(&timer).map_or(1, |it| std::mem::take(&mut it.untold));
                memory.write_words(call.address(1), &[expiries]);
            }
        }
        SYS_wait4 if result > 0 => reaped(guest, result as i32, call.pointer(3), true),
        SYS_waitid => {
            if let Some(child) = amend_signal_at(guest, call.pointer(2)).and_then(|info| info.child()) {
                reaped(guest, child, call.pointer(4), call.int(3) & WNOWAIT == 0);
            }
        }
        SYS_rt_sigtimedwait => drop(amend_signal_at(guest, call.pointer(1))),
        SYS_rt_sigprocmask => guest.thread.tracee.reload_mask()?,
        number if Entry::of(number).treatment == Treatment::Open => {
            with_opener(guest, |mut opener| opener.opened(call, result as i32));
        }
        _ => {}
    }
    Ok(())
}

fn amend_signal_at(guest: &mut Guest, address: Option<GuestAddr>) -> Option<SignalInfo> {
    let (memory, address) = (guest.thread.tracee.memory(), address?);
    let mut info = SignalInfo::from_words(memory.words(address)?);
    signals::amend_signal(&mut info, guest.process.id, &guest.world.time, &guest.world.ids);
    memory.write_words(address + 16, &info.fields);
    Some(info)
}

/// Gives the virtual CPU time of a child that has been waited for.
fn reaped(guest: &mut Guest, child: i32, usage: Option<GuestAddr>, is_gone: bool) {
    let (child, time) = (guest.world.ids.resolve(guest.thread.id, child), &mut guest.world.time);
    let spent = time.ended.get(&child).copied().unwrap_or_default();
    if is_gone {
        time.ended.remove(&child);
        guest.process.traits.children_time = guest.process.traits.children_time + spent;
    }
    if let Some(address) = usage.filter(|_| time.is_virtual) {
        guest.thread.tracee.memory().write_words(address, &clocks::usage(spent));
    }
}

fn report(guest: &mut Guest, call: Call, result: i64) -> Result<()> {
    // A resident call can end out of turn, while the observer follows another thread.
    let is_observed = guest.process.observed == guest.thread.number;
    guest.sync()?;
    let (is_unused, caller) = (guest.thread.is_unused_answer, guest.caller());
    let fields = if is_unused { Vec::new() } else { answers::fields(&caller, call, result) };
    let (subject, pc) = (answers::subject(&caller, call), caller.tracee.registers.pc());
    let observer = &mut *guest.process.observer;
    let answer = Answer { call: Entry::of(call.number).name, subject, fields, instructions: observer.instructions() };
    guest.world.monitor.session.answered(answer, &mut || {
        let stack = if is_observed { observer.call_stack() } else { Vec::new() };
        if stack.is_empty() { observer.locate(pc).map(|(function, _)| function).into_iter().collect() } else { stack }
    });
    Ok(())
}
