//! Begins a system call: notes its hazard, and hands it to its family.

use super::blocking::{Blocking, KernelWait};
use super::clocks::Clocks;
use super::folders::Folders;
use super::futex::Futex;
use super::hazards::Exposure;
use super::hermetic::Hermetic;
use super::machine::Questions;
use super::memory::Mappings;
use super::open::Opener;
use super::passing::Conditions;
use super::pending::{Outcome, Plan, fail};
use super::settings::Settings;
use super::table::{Entry, Treatment};
use super::timers::TimerCalls;
use super::transfers::Transfers;
use super::{descriptors, paths, signals, timeouts};
use crate::HostHazard;
use crate::error::Result;
use crate::os::registers::Call;
use crate::timeline::ThreadClock;
use crate::timers::ClockId;
use crate::world::Guest;
use schedule::Nanos;

/// Raises the hazard of the thread's call, and returns the call as the kernel has to get it.
pub(crate) fn admit(guest: &mut Guest, call: Call) -> Result<Call> {
    let entry = Entry::of(call.number);
    guest.process.traits.descriptors.expect(call);
    let is_start_up = is_start_up(guest, call)?;
    guest.thread.is_unused_answer = is_start_up && entry.path.is_none();
    if !Conditions::of(guest).has_met(entry.reveals) {
        let Guest { thread, process, world } = guest;
        let (caller, descriptors) = (process.caller(&mut thread.tracee), &process.traits.descriptors);
        Exposure { caller, descriptors, machine: &world.machine, is_start_up }.note(
            call,
            entry.reveals,
            &mut world.monitor,
        );
    }
    Ok(if guest.world.machine.hermetic && entry.is_translated { hermetic(guest).question(call) } else { call })
}

/// Whether the call is one that every C or Rust program makes before its own code runs.
fn is_start_up(guest: &mut Guest, call: Call) -> Result<bool> {
    /// To report stack overflows, Rust asks for each thread's attributes, and a few calls later for its id.
    const SETTING_UP: Nanos = Nanos::MICROSECOND.times(20);
    let tid = guest.thread.tracee.tid;
    let cpu_time = |guest: &mut Guest| guest.sync().map(|()| guest.world.time.elapsed(ClockId::Thread(tid)));
    Ok(match call.number {
        libc::SYS_sched_getaffinity if call.int(0) != 0 => {
            guest.thread.set_up_at = Some(cpu_time(guest)?);
            false
        }
        libc::SYS_gettid => match guest.thread.set_up_at.take() {
            Some(start) => cpu_time(guest)? - start < SETTING_UP,
            None => false,
        },
        libc::SYS_set_tid_address => guest.thread.traits.clear_tid.is_none(),
        _ => guest.process.space.borrow().interpreter.contains(&guest.thread.tracee.registers.pc()),
    })
}

/// Begins a call that has been [admitted](admit).
pub(crate) fn begin(guest: &mut Guest, call: Call) -> Result<Outcome> {
    let (entry, conditions) = (Entry::of(call.number), Conditions::of(guest));
    let passes =
        !(conditions.traced || guest.world.machine.hermetic && entry.is_translated) && guest.runner().can_pass();
    let wait = match plan(guest, call, entry, conditions)? {
        Plan::Return(result) => return Ok(Outcome::Done(result)),
        Plan::Block(pending) => return Ok(Outcome::Blocked(pending)),
        Plan::Pass if passes => return Ok(Outcome::Pass(guest.thread.tracee.mask)),
        Plan::PassWithMask(mask) if passes => return Ok(Outcome::Pass(mask)),
        Plan::Pass | Plan::PassWithMask(_) => KernelWait::passing(call),
        Plan::Kernel(wait) => wait,
    };
    use Treatment::{Descriptor, Local, Open, Path, Waking};
    blocking(guest)
        .start(KernelWait { is_brief: matches!(entry.treatment, Local | Path | Waking | Open | Descriptor), ..wait })
}

/// Leaves a call to the kernel, which will find that a seccomp filter does not allow it.
pub(crate) fn filtered(guest: &mut Guest, call: Call) -> Result<Outcome> {
    guest.thread.is_call_filtered = true;
    blocking(guest).start(KernelWait { is_filtered: true, ..KernelWait::new(call) })
}

fn plan(guest: &mut Guest, call: Call, entry: &Entry, conditions: Conditions) -> Result<Plan> {
    match entry.treatment {
        Treatment::Memory => return mappings(guest).plan(call),
        Treatment::Open => return with_opener(guest, |mut opener| opener.plan(call, conditions.lone)),
        _ => {}
    }
    let Guest { thread, process, world } = guest;
    let (caller, tid) = (process.caller(&mut thread.tracee), thread.id);
    let (traits, random, space) = (&mut process.traits, &mut process.random, &process.space);
    let (machine, ids, monitor, is_lone) = (&world.machine, &world.ids, &mut world.monitor, conditions.lone);
    let clock = ThreadClock::new(&mut world.time, &mut process.engine, &mut *process.observer, process.id, tid);
    match entry.treatment {
        Treatment::Local => Ok(Plan::Pass),
        Treatment::Waking if conditions.none_parked => Ok(Plan::Pass),
        Treatment::Waiting if is_lone => Ok(Plan::Pass),
        Treatment::Waking | Treatment::Waiting => Ok(Plan::Kernel(KernelWait::new(call))),
        Treatment::Refused => {
            // The C library tries these two by itself, and does without.
            if ![libc::SYS_rseq, libc::SYS_clone3].contains(&call.number) {
                monitor.note_refusal(entry.name);
            }
            fail(libc::ENOSYS)
        }
        Treatment::Transfer => {
            let (descriptors, has_ring) = (&mut traits.descriptors, monitor.met.has_host(HostHazard::IoUring));
            let (time, none_parked) = (clock.time, conditions.none_parked);
            Transfers { caller, descriptors, random, time, is_lone, none_parked, has_ring }.plan(call)
        }
        Treatment::Timeout => timeouts::plan(call, &caller.memory(), clock, is_lone),
        Treatment::Descriptor => Ok(descriptors::plan(call, &mut traits.descriptors, conditions)),
        Treatment::Path => paths::plan(call, &caller, &traits.descriptors, ids, machine),
        Treatment::Folder => Folders {
            caller,
            descriptors: &traits.descriptors,
            ids,
            files: &mut world.files,
            hermetic: machine.hermetic,
        }
        .plan(call),
        Treatment::Futex => Futex { caller, clock, space, futexes: &mut world.futexes, ids, monitor }.plan(call),
        Treatment::Signal => signals::plan(call, caller, clock, &mut traits.actions, ids, &mut monitor.effects),
        Treatment::Clock => {
            Clocks { caller, clock, children_time: traits.children_time, machine, ids, monitor }.plan(call)
        }
        Treatment::Timer if !machine.virtual_clock => Ok(Plan::Pass),
        Treatment::Timer => TimerCalls { caller, clock, descriptors: &mut traits.descriptors, ids }.plan(call),
        Treatment::Machine => {
            let affinity = &mut thread.traits.affinity;
            Questions { caller, clock, affinity, traits, random, machine, ids, monitor }.plan(call)
        }
        Treatment::Setting => {
            Settings { caller, thread: &mut thread.traits, process: traits, monitor }.plan(call, is_lone)
        }
        Treatment::Memory | Treatment::Open | Treatment::Lifetime => unreachable!("{} is begun elsewhere", entry.name),
    }
}

pub(crate) fn blocking<'a, 'w>(guest: &'a mut Guest<'_, 'w>) -> Blocking<'a, 'w> {
    let is_traced = Conditions::of(guest).traced;
    let Guest { thread, process, world } = guest;
    Blocking {
        caller: process.caller(&mut thread.tracee),
        clock: ThreadClock::new(&mut world.time, &mut process.engine, &mut *process.observer, process.id, thread.id),
        actions: &process.traits.actions,
        is_traced,
        parked: &mut world.parked,
        monitor: &mut world.monitor,
        has_company: world.thread_count > 1,
    }
}

pub(crate) fn mappings<'a>(Guest { thread, process, world }: &'a mut Guest) -> Mappings<'a> {
    Mappings {
        tracee: &mut thread.tracee,
        process,
        time: &mut world.time,
        files: &mut world.files,
        effects: &mut world.monitor.effects,
        fast_forward: world.config.fast_forward.as_deref(),
    }
}

pub(super) fn hermetic<'a>(Guest { thread, process, world }: &'a mut Guest) -> Hermetic<'a> {
    Hermetic {
        caller: process.caller(&mut thread.tracee),
        descriptors: &process.traits.descriptors,
        ids: &world.ids,
        inodes: &mut world.files.inodes,
        date: world.machine.date,
    }
}

pub(super) fn with_opener<T>(Guest { thread, process, world }: &mut Guest, work: impl FnOnce(Opener) -> T) -> T {
    work(Opener {
        caller: process.caller(&mut thread.tracee),
        clock: ThreadClock::new(&mut world.time, &mut process.engine, &mut *process.observer, process.id, thread.id),
        descriptors: &mut process.traits.descriptors,
        space: &process.space.borrow(),
        random: &mut process.random,
        machine: &world.machine,
        ids: &world.ids,
        files: &mut world.files,
        monitor: &mut world.monitor,
    })
}
