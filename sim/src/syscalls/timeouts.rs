//! Calls that wait for an event, a signal or a child. The tracer takes their timeouts over.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::{Changes, Expiry, KernelWait, Style, WaitMask};
use super::clocks::read_time;
use super::pending::{Plan, fail};
use super::table::SYS_io_pgetevents;
use crate::error::Result;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::os::signal::SignalSet;
use crate::parked::Channel;
use crate::timeline::ThreadClock;
use crate::timers::ClockId;
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const NANOSECOND: Nanos = Nanos(1);

/// The form of a timeout argument.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Milliseconds,
    /// A `timeval`, whose microseconds may be a million or more. The call writes back what remains.
    Microseconds,
    /// A `timespec`, and whether the call writes back what remains.
    Nanoseconds(bool),
    Date,
}

pub(super) fn plan(call: Call, memory: &Memory, mut clock: ThreadClock, is_lone: bool) -> Result<Plan> {
    let (index, form) = match call.number {
        SYS_poll => (2, Form::Milliseconds),
        SYS_epoll_wait | SYS_epoll_pwait => (3, Form::Milliseconds),
        SYS_select => (4, Form::Microseconds),
        SYS_pselect6 => (4, Form::Nanoseconds(true)),
        SYS_ppoll => (2, Form::Nanoseconds(true)),
        SYS_rt_sigtimedwait => (2, Form::Nanoseconds(false)),
        SYS_epoll_pwait2 | SYS_semtimedop => (3, Form::Nanoseconds(false)),
        SYS_io_getevents | SYS_io_pgetevents => (4, Form::Nanoseconds(false)),
        SYS_mq_timedsend | SYS_mq_timedreceive => (4, Form::Date),
        SYS_wait4 | SYS_waitid => {
            return Ok(Plan::Kernel(KernelWait { awaits: Channel::Children, ..KernelWait::passive(call) }));
        }
        _ => return Ok(Plan::Kernel(KernelWait { mask: own_mask(call, memory), ..KernelWait::passive(call) })),
    };
    let timeout = match (form, call.pointer(index)) {
        (Form::Milliseconds, _) => u64::try_from(call.int(index)).ok().map(|count| Ok(Nanos::MILLISECOND.times(count))),
        (_, None) => None,
        (Form::Microseconds, Some(address)) => Some(read_loose_time(memory, address)),
        (Form::Nanoseconds(_), Some(address)) => Some(read_time(memory, address, NANOSECOND)),
        (Form::Date, Some(address)) => {
            let now = clock.reading(ClockId::Date)?;
            Some(read_time(memory, address, NANOSECOND).map(|date| date - now))
        }
    };
    let timeout = match timeout.transpose() {
        Ok(timeout) => timeout,
        Err(errno) => return fail(errno),
    };
    let (is_instant, mask) = (timeout == Some(Nanos::ZERO) && form != Form::Date, own_mask(call, memory));
    let is_poll = matches!(call.number, SYS_poll | SYS_select | SYS_epoll_wait);
    let is_epoll = matches!(call.number, SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2);
    // Others can count these waiters, and hand them their turn.
    let queues = matches!(call.number, SYS_semtimedop | SYS_mq_timedsend | SYS_mq_timedreceive);
    let changes = if queues { Changes::Anything } else { Changes::Nothing };
    if is_poll && (is_instant || timeout.is_none() && is_lone && !clock.time.is_virtual) {
        return Ok(Plan::Pass);
    } else if is_instant {
        return Ok(Plan::Kernel(KernelWait { style: Style::Watched, changes, mask, ..KernelWait::passive(call) }));
    }
    let stays = queues || matches!(call.number, SYS_io_getevents | SYS_io_pgetevents);
    let unit = match form {
        Form::Microseconds => Some(Nanos::MICROSECOND),
        _ => (form == Form::Nanoseconds(true)).then_some(NANOSECOND),
    };
    Ok(Plan::Kernel(KernelWait {
        style: if stays { Style::Resident } else { Style::Interrupted },
        changes,
        descriptor: is_epoll.then_some(call.int(0)),
        timeout,
        expiry: if form == Form::Milliseconds { Expiry::ZeroArgument(index) } else { Expiry::ZeroTime(index) },
        remainder: unit.and_then(|unit| Some((call.pointer(index)?, unit))),
        mask,
        ..KernelWait::passive(call.with(index, if form == Form::Milliseconds { u64::MAX } else { 0 }))
    }))
}

fn read_loose_time(memory: &Memory, address: GuestAddr) -> std::result::Result<Nanos, i32> {
    match memory.words(address).ok_or(EFAULT)? {
        [seconds, fraction] if ((seconds | fraction) as i64) < 0 => Err(EINVAL),
        [seconds, fraction] => Ok(Nanos::SECOND.times(seconds) + Nanos::MICROSECOND.times(fraction)),
    }
}

fn own_mask(call: Call, memory: &Memory) -> WaitMask {
    let address = match call.number {
        SYS_rt_sigsuspend => call.pointer(0),
        SYS_ppoll => call.pointer(3),
        SYS_epoll_pwait | SYS_epoll_pwait2 => call.pointer(4),
        SYS_pselect6 | SYS_io_pgetevents => call.pointer(5).and_then(|pair| memory.word(pair)).map(GuestAddr),
        _ => None,
    };
    let mask = address.filter(|address| address.0 != 0).and_then(|address| memory.word(address));
    mask.map_or(WaitMask::None, |mask| WaitMask::Given(SignalSet(mask).blockable()))
}
