//! Rings alarms: ends timed waits and tells the program of its timers.

use super::Tracer;
use crate::descriptors::Descriptor;
use crate::error::{Error, Result};
use crate::monitor::{Effect, Target};
use crate::os::signal::{Signal, SignalInfo};
use crate::os::{Tid, procfs, ptrace};
use crate::parked::Channel;
use crate::syscalls;
use crate::timeline::Purpose;
use crate::timers::{ClockId, Notice, TimerId};
use crate::world::Guest;
use std::time::Instant;

impl Tracer<'_> {
    /// Rings the first alarm.
    pub(super) fn ring(&mut self) -> std::result::Result<(), Error> {
        let Some((id, alarm)) = self.world.time.alarms.first() else { return Ok(()) };
        let (purpose, real) = (alarm.purpose, alarm.real);
        // The outside world has the whole of a timeout to answer in, however fast virtual time has passed.
        if let Purpose::Wait(tid) = purpose
            && Instant::now() < real
            && self.threads.contains_key(&tid)
            && !self.world.time.scheduler.is_runnable(tid)
            && self.wait_outside(&[tid], Some(real))?
        {
            return Ok(());
        }
        self.world.time.alarms.take(id);
        match purpose {
            Purpose::Timer(timer) => self.expire(timer)?,
            Purpose::Wait(tid) | Purpose::Timeout(tid) if self.threads.contains_key(&tid) => {
                self.world.time.scheduler.wake(tid);
            }
            Purpose::Wait(_) | Purpose::Timeout(_) => {}
        }
        Ok(())
    }

    fn expire(&mut self, id: TimerId) -> std::result::Result<(), Error> {
        let count = self.world.time.expiries(id);
        let Some(timer) = self.world.time.timers.all.get_mut(&id).filter(|_| count > 0) else { return Ok(()) };
        let (process, signal, thread) = match (id, timer.notice) {
            (TimerId::Interval(process, _) | TimerId::Posix(process, _), Notice::Signal(signal, _, thread)) => {
                (process, signal, thread)
            }
            (_, Notice::Descriptor) => {
                let was_readable = timer.untold > 0;
                timer.untold = timer.untold.saturating_add(count);
                return self.make_readable(id, was_readable);
            }
            _ => return Ok(()),
        };
        // The kernel finds that CPU time has run out in the thread that is using it, and prefers that one.
        let is_on_cpu_time = !matches!(timer.clock, ClockId::Date | ClockId::Uptime);
        let running = self.last.filter(|last| is_on_cpu_time && self.threads[last].process == process);
        let is_sent = match (id, thread.filter(|tid| self.threads.contains_key(tid)).or(self.injector(process))) {
            (TimerId::Posix(_, number), injector) => self.signal_timer(process, number, count, injector)?,
            (_, Some(tid)) => {
                let own_id = self.world.ids.own(tid);
                self.inject_with(tid, |mut guest| syscalls::raise_from_kernel(guest.caller(), own_id, signal))?;
                true
            }
            (_, None) => (signal.send(process), true).1,
        };
        let target = thread.map_or(Target::Process(running.unwrap_or(process)), Target::Thread);
        self.world.monitor.effects.extend(is_sent.then_some(Effect::Signalled(target, signal)));
        Ok(())
    }

    /// Queues the signal of a POSIX timer that has expired `count` times, and returns whether it has. A timer has at
    /// most one signal queued, and counts the rest as overruns.
    fn signal_timer(
        &mut self,
        process: Tid,
        number: i32,
        count: u64,
        injector: Option<Tid>,
    ) -> std::result::Result<bool, Error> {
        let id = TimerId::Posix(process, number);
        let Notice::Signal(signal, value, thread) = self.world.time.timers.all[&id].notice else { return Ok(false) };
        let mut is_queued = false;
        if let Some(tid) = injector.filter(|&tid| self.is_at_hand(tid)) {
            self.inject_with(tid, |mut guest| {
                let is_own = |info: SignalInfo| info.code == libc::SI_TIMER && info.fields[0] as i32 == number;
                is_queued = ptrace::queued_signals(tid, thread.is_none()).any(is_own);
                if is_queued { Ok(()) } else { syscalls::fire(guest.caller(), number) }
            })?;
        } else {
            is_queued = !send_for_timer(process, thread, signal, [number as u64, value]);
        }
        if let Some(timer) = self.world.time.timers.all.get_mut(&id) {
            timer.untold = if is_queued { timer.untold.saturating_add(count) } else { count - 1 };
        }
        Ok(!is_queued)
    }

    fn make_readable(&mut self, id: TimerId, was_readable: bool) -> std::result::Result<(), Error> {
        let holders = self.order.iter().map(|id| &self.processes[id]).filter_map(|process| {
            let (fd, _) = process.traits.descriptors.all().find(|&(_, mark)| mark == Descriptor::Timer(id))?;
            Some((self.injector(process.id)?, fd))
        });
        match { holders }.next() {
            Some((tid, fd)) if !was_readable => {
                self.inject_with(tid, |mut guest| syscalls::make_readable(guest.caller(), fd))?;
                self.world.disturb(Some(Channel::Other));
            }
            Some(_) => {}
            None => self.world.time.delete_timers(|other| other == id),
        }
        Ok(())
    }

    /// The thread of this process that is least disturbed if the tracer makes calls with it.
    fn injector(&self, process: Tid) -> Option<Tid> {
        let usable = self.processes.get(&process)?.threads.iter().copied().filter(|&tid| self.is_at_hand(tid));
        usable.min_by_key(|tid| (self.threads[tid].tracee.signal().is_some(), self.threads[tid].tracee.is_running()))
    }

    fn inject_with(&mut self, tid: Tid, work: impl FnOnce(Guest) -> Result<()>) -> std::result::Result<(), Error> {
        self.with_thread(tid, |tracer| {
            tracer.recall_resident(tid)?;
            tracer.guest(tid).stop()?;
            work(tracer.guest(tid))
        })
    }
}

/// Sends a timer's signal from outside, for a process that cannot make calls now. Returns false if one is pending.
fn send_for_timer(process: Tid, thread: Option<Tid>, signal: Signal, id_and_value: [u64; 2]) -> bool {
    let mut info = SignalInfo::new(signal, libc::SI_TIMER);
    info.fields[..2].copy_from_slice(&id_and_value);
    !procfs::signals(thread.unwrap_or(process), &["SigPnd", "ShdPnd"]).contains(signal)
        && info.send(process, thread).is_ok()
}
