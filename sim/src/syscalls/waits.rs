//! Tells how each call that may block waits, and for how long.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::{Changes, Expiry, KernelWait};
use super::{Outcome, clocks};
use crate::Hazard;
use crate::error::Result;
use crate::os::registers::Call;
use crate::timers::ClockId;
use crate::world::{Channel, Guest};
use libc::*;
use schedule::Nanos;

/// The form of a timeout argument.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timeout {
    Milliseconds,
    /// A `timeval` or `timespec`, by the unit of its fraction, and whether the call writes back what remains.
    Relative(Nanos, bool),
    Date,
}

impl Guest<'_, '_> {
    pub(super) fn may_block(&mut self, call: Call) -> Result<Outcome> {
        const NANOSECOND: Nanos = Nanos(1);
        self.note_socket(call);
        let (index, form) = match call.number {
            SYS_poll => (2, Timeout::Milliseconds),
            SYS_epoll_wait | SYS_epoll_pwait => (3, Timeout::Milliseconds),
            SYS_select => (4, Timeout::Relative(Nanos::MICROSECOND, true)),
            SYS_pselect6 => (4, Timeout::Relative(NANOSECOND, true)),
            SYS_ppoll => (2, Timeout::Relative(NANOSECOND, true)),
            SYS_rt_sigtimedwait => (2, Timeout::Relative(NANOSECOND, false)),
            SYS_epoll_pwait2 | SYS_semtimedop => (3, Timeout::Relative(NANOSECOND, false)),
            SYS_mq_timedsend | SYS_mq_timedreceive => (4, Timeout::Date),
            SYS_wait4 | SYS_waitid => {
                return self.start_wait(KernelWait { awaits: Channel::Children, ..KernelWait::passive(call) }, None);
            }
            SYS_pause | SYS_rt_sigsuspend => return self.start_wait(KernelWait::passive(call), None),
            SYS_read | SYS_readv | SYS_write | SYS_writev | SYS_pwrite64 | SYS_sendto..=SYS_recvmsg => {
                return self.transfer(call);
            }
            SYS_setsockopt => {
                let is_timeout = call.int(1) == SOL_SOCKET && [SO_RCVTIMEO, SO_SNDTIMEO].contains(&call.int(2));
                self.world.has_socket_timeouts |= is_timeout && self.world.machine.virtual_clock;
                return self.unchanged();
            }
            SYS_alarm | SYS_setitimer | SYS_timer_create | SYS_timerfd_create => {
                self.world.hazard(Hazard::RealClock);
                return self.unchanged();
            }
            _ => return self.start_wait(KernelWait::new(call), None),
        };
        let timeout = match (form, call.pointer(index)) {
            (Timeout::Milliseconds, _) => {
                u64::try_from(call.int(index)).ok().map(|count| Ok(Nanos::MILLISECOND.times(count)))
            }
            (_, None) => None,
            (Timeout::Relative(unit, _), Some(address)) => Some(clocks::read_time(self.memory(), address, unit)),
            (Timeout::Date, Some(address)) => {
                let now = self.clock_reading(ClockId::Date)?;
                Some(clocks::read_time(self.memory(), address, NANOSECOND).map(|date| date - now))
            }
        };
        let timeout = match timeout.transpose() {
            Ok(timeout) => timeout,
            Err(errno) => return super::fail(errno),
        };
        self.timed_wait(call, index, form, timeout)
    }

    fn timed_wait(&mut self, call: Call, index: usize, form: Timeout, timeout: Option<Nanos>) -> Result<Outcome> {
        let sends = matches!(call.number, SYS_semtimedop | SYS_mq_timedsend | SYS_mq_timedreceive);
        let has_mask =
            matches!(call.number, SYS_pselect6 | SYS_ppoll | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_rt_sigtimedwait);
        let is_instant = timeout == Some(Nanos::ZERO) && form != Timeout::Date;
        if !sends && !has_mask && (is_instant || timeout.is_none() && self.world.is_lone()) {
            return self.unchanged();
        } else if is_instant {
            return self.start_wait(KernelWait { watched: true, ..KernelWait::passive(call) }, None);
        }
        let wait = KernelWait {
            changes: if sends { Changes::Anything } else { Changes::Nothing },
            expiry: if form == Timeout::Milliseconds { Expiry::ZeroArgument(index) } else { Expiry::ZeroTime(index) },
            remainder: if let Timeout::Relative(unit, true) = form {
                call.pointer(index).map(|address| (address, unit))
            } else {
                None
            },
            ..KernelWait::passive(call.with(index, if form == Timeout::Milliseconds { u64::MAX } else { 0 }))
        };
        self.start_wait(wait, timeout)
    }

    /// A socket with an address may lead out of the tree. The C library's look for its name cache seldom does.
    pub(super) fn note_socket(&mut self, call: Call) {
        let addressed = match call.number {
            SYS_accept | SYS_accept4 | SYS_bind => true,
            SYS_sendto => call.pointer(4).is_some(),
            SYS_connect => self.memory().path(call.address(1) + 2).is_none_or(|path| !path.ends_with(b"/nscd/socket")),
            _ => false,
        };
        if addressed {
            self.world.hazard(Hazard::Socket);
        }
    }

    /// The timeout that the socket itself puts on a call, which would start anew with each try.
    pub(super) fn socket_timeout(&mut self, call: Call) -> Result<Option<Nanos>> {
        let option = match call.number {
            SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_accept | SYS_accept4 => SO_RCVTIMEO,
            SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_connect => SO_SNDTIMEO,
            _ => return Ok(None),
        };
        self.sync()?;
        let value = self.stage(&[0, 0, 16]);
        self.inject(Call::new(
            SYS_getsockopt,
            &[call.args[0], SOL_SOCKET as u64, option as u64, value.0, value.0 + 16],
        ))?;
        Ok(clocks::read_time(self.memory(), value, Nanos::MICROSECOND).ok().filter(|&timeout| timeout > Nanos::ZERO))
    }
}
