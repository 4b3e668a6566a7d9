//! Rings alarms: ends timed waits and tells the program of its timers.

use super::Tracer;
use crate::error::{Error, Result};
use crate::os::signal::SignalInfo;
use crate::os::{Tid, procfs};
use crate::process::Descriptor;
use crate::timers::{Notice, TimerId};
use crate::world::{Channel, Effect, Purpose, Target};
use std::time::Instant;

impl Tracer<'_> {
    /// Rings the first alarm.
    pub(super) fn ring(&mut self) -> std::result::Result<(), Error> {
        let Some((id, alarm)) = self.world.alarms.first() else { return Ok(()) };
        let (purpose, real) = (alarm.purpose, alarm.real);
        // The outside world has the whole of a timeout to answer in, however fast virtual time has passed.
        if let Purpose::Wait(tid) = purpose
            && Instant::now() < real
            && !self.world.scheduler.is_runnable(tid)
            && self.wait_outside(&[tid], Some(real))?
        {
            return Ok(());
        }
        self.world.alarms.take(id);
        match purpose {
            Purpose::Wait(tid) | Purpose::Timeout(tid) => self.world.scheduler.wake(tid),
            Purpose::Timer(timer) => self.expire(timer)?,
        }
        Ok(())
    }

    fn expire(&mut self, id: TimerId) -> std::result::Result<(), Error> {
        let count = self.world.expiries(id);
        let Some(timer) = self.world.timers.all.get_mut(&id).filter(|_| count > 0) else { return Ok(()) };
        match (id, timer.notice) {
            (TimerId::Interval(process, _), Notice::Signal(signal, ..)) => {
                match self.agent(process) {
                    Some(tid) => self.with_thread(tid, |tracer| tracer.guest(tid).raise_from_kernel(signal))?,
                    None => signal.send(process),
                }
                self.world.effects.push(Effect::Signalled(Target::Process(process), signal));
            }
            (TimerId::Posix(process, number), Notice::Signal(signal, value, thread)) => {
                // A timer has at most one signal queued, and counts the rest as overruns.
                let is_queued = procfs::signals(thread.unwrap_or(process), &["SigPnd", "ShdPnd"]).contains(signal);
                timer.untold = if is_queued { timer.untold.saturating_add(count) } else { count - 1 };
                let mut info = SignalInfo::new(signal, libc::SI_TIMER);
                info.fields[..2].copy_from_slice(&[number as u64 | timer.untold << 32, value]);
                if !is_queued && info.send(process, thread).is_ok() {
                    self.world
                        .effects
                        .push(Effect::Signalled(thread.map_or(Target::Process(process), Target::Thread), signal));
                }
            }
            (_, Notice::Descriptor) => {
                let was_readable = timer.untold > 0;
                timer.untold = timer.untold.saturating_add(count);
                match self.holder(id) {
                    Some((tid, fd)) if !was_readable => {
                        self.with_thread(tid, |tracer| tracer.make_readable(tid, fd))?
                    }
                    Some(_) => {}
                    None => self.world.delete_timers(|other| other == id),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A thread that the tracer can make calls with in this process.
    fn agent(&self, process: Tid) -> Option<Tid> {
        let usable = self.processes.get(&process)?.threads.iter().copied().filter(|&tid| self.is_at_hand(tid));
        usable.min_by_key(|tid| self.threads[tid].tracee.signal().is_some())
    }

    /// A thread that can make calls with a descriptor of this timer.
    fn holder(&self, id: TimerId) -> Option<(Tid, i32)> {
        self.order.iter().map(|id| &self.processes[id]).find_map(|process| {
            let (&fd, _) = process.traits.descriptors.iter().find(|(_, special)| **special == Descriptor::Timer(id))?;
            Some((self.agent(process.id)?, fd))
        })
    }

    fn make_readable(&mut self, tid: Tid, fd: i32) -> Result<()> {
        self.guest(tid).make_readable(fd)?;
        self.world.disturb(Some(Channel::Other));
        Ok(())
    }
}
