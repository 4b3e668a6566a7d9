//! The descriptors of a process that need the tracer's attention.

use crate::space::FileId;
use crate::timers::TimerId;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Descriptor {
    /// `/dev/urandom`, when that is seeded.
    Random,
    /// A `timerfd` on the virtual clock.
    Timer(TimerId),
    /// A `signalfd`, when ids are virtual.
    Signals,
    /// This file or folder of the fixed machine.
    Fixed(&'static str),
    /// A pipe, socket or terminal that may lead out of the tree. The virtual clock must see a wait for it.
    Outside,
}

/// These descriptors are *marked*: translated code leaves most calls on them to the tracer.
#[derive(Clone, Default)]
pub(crate) struct Descriptors {
    marked: FxHashMap<i32, Descriptor>,
    /// Those whose mark translated code has yet to learn of.
    changed: Vec<i32>,
    /// What descriptors have turned out to stand for, each with the `period` in which it did.
    files: FxHashMap<i32, (OpenFile, u64)>,
    /// How many times unmarked descriptors have been free to change unseen.
    period: u64,
}

/// What decides how a transfer on a file waits.
#[derive(Clone, Copy)]
pub(crate) struct OpenFile {
    pub(crate) id: FileId,
    /// An `S_IF*` value.
    pub(crate) kind: u32,
    /// The device, if it is one.
    pub(crate) stands_for: u64,
    /// Whether it is known to lack `O_NONBLOCK`. That of a marked descriptor never is.
    pub(crate) is_known_to_block: bool,
}

impl Descriptors {
    pub(crate) fn get(&self, fd: i32) -> Option<Descriptor> {
        self.marked.get(&fd).copied()
    }

    pub(crate) fn set(&mut self, fd: i32, descriptor: Option<Descriptor>) {
        let old = if let Some(new) = descriptor { self.marked.insert(fd, new) } else { self.marked.remove(&fd) };
        if old.is_some() != descriptor.is_some() {
            self.changed.push(fd);
            self.files.remove(&fd);
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (i32, Descriptor)> {
        self.marked.iter().map(|(&fd, &descriptor)| (fd, descriptor))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.marked.is_empty()
    }

    pub(crate) fn forget(&mut self, is_closed: impl Fn(i32) -> bool) {
        self.files.clear();
        self.changed.extend(self.marked.extract_if(|&fd, _| is_closed(fd)).map(|(fd, _)| fd));
    }

    /// What a descriptor is known to stand for.
    pub(crate) fn file(&self, fd: i32) -> Option<OpenFile> {
        let &(file, period) = self.files.get(&fd)?;
        (period == self.period || self.marked.contains_key(&fd)).then_some(file)
    }

    pub(crate) fn remember_file(&mut self, fd: i32, file: OpenFile) {
        self.files.insert(fd, (file, self.period));
    }

    /// Precedes each call that reaches the tracer.
    pub(crate) fn expect(&mut self, call: crate::os::registers::Call) {
        match altered_by(call) {
            Some(altered) if altered.start() == altered.end() => _ = self.files.remove(&(*altered.start() as i32)),
            Some(_) => self.files.clear(),
            None => {}
        }
    }

    /// Unmarked descriptors may change unseen: translated code is about to run, or some process changes a file's flags.
    pub(crate) fn end_period(&mut self) {
        self.period += 1;
    }

    pub(crate) fn take_changes(&mut self) -> Vec<i32> {
        std::mem::take(&mut self.changed)
    }
}

/// The descriptors that a call closes, replaces or makes non-blocking. A thread that already waits on one of them
/// natively goes on waiting as before.
pub(crate) fn altered_by(call: crate::os::registers::Call) -> Option<RangeInclusive<u32>> {
    let [first, second, third, ..] = call.args.map(|argument| argument as u32);
    match call.number {
        libc::SYS_close => Some(first..=first),
        libc::SYS_dup2 | libc::SYS_dup3 => Some(second..=second),
        libc::SYS_close_range if third & libc::CLOSE_RANGE_CLOEXEC == 0 => Some(first..=second),
        _ => changes_flags(call).then_some(first..=first),
    }
}

/// Whether a call can change `O_NONBLOCK`, which all copies of a descriptor share.
pub(crate) fn changes_flags(call: crate::os::registers::Call) -> bool {
    [(libc::SYS_fcntl, libc::F_SETFL), (libc::SYS_ioctl, libc::FIONBIO as i32)].contains(&(call.number, call.int(1)))
}
