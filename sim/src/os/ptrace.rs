//! The ptrace requests that `nix` lacks, or has only for the standard signals.

use super::Tid;
use super::registers::Registers;
use super::signal::{Signal, SignalInfo, SignalSet};
use nix::errno::Errno;
use nix::sys::ptrace::{self, Request};

/// How far a resumed thread runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    Signal,
    SystemCall,
    NextInstruction,
    /// It stays in its group stop, but reports the end of that.
    Continued,
    Detached,
}

/// # Safety
/// `data` must be valid for whatever `request` reads or writes there.
unsafe fn request(request: libc::c_uint, thread: Tid, address: usize, data: usize) -> nix::Result<()> {
    // SAFETY: the caller vouches for `data`; no request made here takes `address` as a pointer of ours.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, request, thread.as_raw(), address, data) }).map(drop)
}

pub(crate) fn resume(thread: Tid, until: Until, signal: Option<Signal>) -> nix::Result<()> {
    let how = match until {
        Until::Signal => Request::PTRACE_CONT,
        Until::SystemCall => Request::PTRACE_SYSCALL,
        Until::NextInstruction => Request::PTRACE_SINGLESTEP,
        Until::Continued => Request::PTRACE_LISTEN,
        Until::Detached => Request::PTRACE_DETACH,
    };
    // SAFETY: these requests take a signal number, not a pointer.
    unsafe { request(how as libc::c_uint, thread, 0, signal.map_or(0, |signal| signal.0 as usize)) }
}

pub(crate) fn registers(thread: Tid) -> nix::Result<Registers> {
    ptrace::getregs(thread).map(Registers)
}

pub(crate) fn set_registers(thread: Tid, registers: &Registers) -> nix::Result<()> {
    ptrace::setregs(thread, registers.0)
}

pub(crate) fn signal_info(thread: Tid) -> nix::Result<SignalInfo> {
    let mut info = SignalInfo::default();
    // SAFETY: `SignalInfo` has the size of `siginfo_t`, and any bits are valid in it.
    unsafe { request(libc::PTRACE_GETSIGINFO, thread, 0, &raw mut info as usize) }.map(|()| info)
}

pub(crate) fn set_signal_info(thread: Tid, info: &SignalInfo) -> nix::Result<()> {
    // SAFETY: `SignalInfo` has the size of `siginfo_t`.
    unsafe { request(libc::PTRACE_SETSIGINFO, thread, 0, std::ptr::from_ref(info) as usize) }
}

const _: () = assert!(size_of::<SignalInfo>() == size_of::<libc::siginfo_t>());

/// The signals that wait in the thread's own queue, or with `shared` in that of its process.
pub(crate) fn queued_signals(thread: Tid, shared: bool) -> impl Iterator<Item = SignalInfo> {
    (0..).map_while(move |off| {
        let (which, mut info) =
            (libc::ptrace_peeksiginfo_args { off, flags: shared.into(), nr: 1 }, SignalInfo::default());
        // SAFETY: the kernel reads `which`, and writes at most one `siginfo_t`.
        let count = unsafe {
            libc::syscall(libc::SYS_ptrace, libc::PTRACE_PEEKSIGINFO, thread.as_raw(), &raw const which, &raw mut info)
        };
        (count == 1).then_some(info)
    })
}

pub(crate) fn mask(thread: Tid) -> nix::Result<SignalSet> {
    let mut mask = 0u64;
    // SAFETY: the kernel writes the 8 bytes stated.
    unsafe { request(libc::PTRACE_GETSIGMASK, thread, 8, &raw mut mask as usize) }.map(|()| SignalSet(mask))
}

pub(crate) fn set_mask(thread: Tid, mask: SignalSet) -> nix::Result<()> {
    // SAFETY: the kernel reads the 8 bytes stated.
    unsafe { request(libc::PTRACE_SETSIGMASK, thread, 8, &raw const mask.0 as usize) }
}

/// The start of the thread's `xsave` area, in the standard format: enough for AVX-512.
pub(crate) fn extended_state(thread: Tid) -> nix::Result<Vec<u8>> {
    const NT_X86_XSTATE: usize = 0x202;
    let mut state = vec![0; 4096];
    let mut buffer = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
    // SAFETY: the kernel writes at most `iov_len` bytes to `state`, and the length to `buffer`.
    unsafe { request(libc::PTRACE_GETREGSET, thread, NT_X86_XSTATE, &raw mut buffer as usize) }.map(|()| state)
}
