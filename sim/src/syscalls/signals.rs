//! Signal actions and masks, which the tracer keeps copies of, and the sending of signals.

use super::pending::Plan;
use super::virtual_ids;
use crate::caller::Caller;
use crate::error::{Halt, Result};
use crate::ids::Ids;
use crate::monitor::{Effect, Target};
use crate::os::Tid;
use crate::os::registers::Call;
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::process::{Action, Actions};
use crate::timeline::{ThreadClock, Timeline};
use crate::timers::TimerId;
use std::collections::VecDeque;

pub(super) fn plan(
    call: Call,
    mut caller: Caller,
    mut clock: ThreadClock,
    actions: &mut Actions,
    ids: &Ids,
    effects: &mut VecDeque<Effect>,
) -> Result<Plan> {
    let id = |index| ids.resolve(caller.tid(), call.int(index));
    let (target, number) = match call.number {
        libc::SYS_rt_sigaction => return set_action(call, caller, actions),
        libc::SYS_rt_sigprocmask => return new_mask(call, &mut caller).map(Plan::PassWithMask),
        libc::SYS_tkill => (Target::Thread(id(0)), call.int(1)),
        libc::SYS_tgkill | libc::SYS_rt_tgsigqueueinfo => (Target::Thread(id(1)), call.int(2)),
        libc::SYS_kill | libc::SYS_rt_sigqueueinfo if call.int(0) > 0 => (Target::Process(id(0)), call.int(1)),
        _ => (Target::Any, call.int(1)),
    };
    clock.sync()?;
    // Any other signal could be snatched by the caller, unless that is stopped with all of them blocked.
    let is_for_itself = matches!(target, Target::Thread(thread) if thread == caller.tid());
    let result = if is_for_itself { caller.call(call) } else { caller.inject(call) };
    // The caller may have killed itself, among others.
    if matches!(result, Ok(0) | Err(Halt::Gone)) {
        effects.extend(Signal::new(number).map(|signal| Effect::Signalled(target, signal)));
    }
    result.map(Plan::Return)
}

fn set_action(call: Call, mut caller: Caller, actions: &mut Actions) -> Result<Plan> {
    let new = caller.words(call.pointer(1))?;
    let Some((signal, action)) = Signal::new(call.int(0)).zip(new) else {
        return Ok(Plan::Pass);
    };
    let result = match crate::remote::attempt(caller.tracee, call)? {
        Some(result) => result,
        None => caller.stop(actions).and_then(|()| caller.inject(call))?,
    };
    // The action is set before the old one is written out, which may fault.
    if result == 0 || result == -i64::from(libc::EFAULT) {
        actions.set(signal, Action(action));
    }
    Ok(Plan::Return(result))
}

fn new_mask(call: Call, caller: &mut Caller) -> Result<SignalSet> {
    let (old, given) = (caller.tracee.mask.0, caller.words(call.pointer(1))?.map(|[set]| set));
    let new = match (call.int(0), given.filter(|_| call.args[3] == 8)) {
        (libc::SIG_BLOCK, Some(set)) => old | set,
        (libc::SIG_UNBLOCK, Some(set)) => old & !set,
        (libc::SIG_SETMASK, Some(set)) => set,
        _ => old,
    };
    Ok(SignalSet(new).blockable())
}

/// Sends the caller's process a signal as the kernel's own timers do. Only a process itself may claim that origin.
pub(crate) fn raise_from_kernel(mut caller: Caller, own_id: i32, signal: Signal) -> Result<()> {
    let mut info = [0; size_of::<libc::siginfo_t>() / 8];
    info[..2].copy_from_slice(&[signal.0 as u64, libc::SI_KERNEL as u64]);
    let args = [own_id as u64, signal.0 as u64, caller.stage(&info).0];
    caller.inject(Call::new(libc::SYS_rt_sigqueueinfo, &args)).map(drop)
}

/// Puts right what the kernel says of a signal for `process`: a timer's overruns, a child's CPU time, and the sender.
pub(crate) fn amend_signal(info: &mut SignalInfo, process: Tid, time: &Timeline, ids: &Ids) {
    let timer = time.timers.all.get(&TimerId::Posix(process, info.fields[0] as i32));
    if let Some(timer) = timer.filter(|_| info.code == libc::SI_TIMER) {
        info.fields[0] = info.fields[0] & u64::from(u32::MAX) | timer.untold.min(i32::MAX as u64) << 32;
    } else if let Some(child) = info.child().filter(|_| time.is_virtual) {
        let spent = time.ended.get(&ids.resolve(process, child)).copied().unwrap_or_default();
        info.fields[2..4].copy_from_slice(&[spent.whole(crate::machine::CLOCK_TICK), 0]);
    }
    if let Some(view) = ids.view(process) {
        virtual_ids::in_signal(info, view);
    }
}
