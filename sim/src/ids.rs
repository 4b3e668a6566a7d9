//! The ids of processes and threads, as the tracer, the kernel and the program each have them.
//!
//! A [`Tid`] is the tracer's id. In a PID namespace that the program has made, the kernel takes and gives others.
//! Outside any, a hermetic run shows the program *virtual ids*, which count up in the order of birth.

use crate::os::{Tid, procfs};
use rustc_hash::FxHashMap;
use std::os::unix::fs::MetadataExt;

/// The first process's virtual id. It is above every real id (2²²), so that those pass unchanged, and it fits in a
/// futex word and in the number of a CPU-time clock.
const FIRST: i32 = 5_000_000;
/// The session and process group that the tree starts in, and the tracer.
const SESSION: i32 = FIRST - 3;
const GROUP: i32 = FIRST - 2;
const TRACER: i32 = FIRST - 1;

/// A PID namespace, by its inode number.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Namespace(u64);

pub(crate) struct Ids {
    hermetic: bool,
    /// By virtual id, from [`SESSION`] on. Entries outlive their threads, since zombies and groups keep an id in use.
    real: Vec<Tid>,
    virtual_ids: FxHashMap<Tid, i32>,
    /// For threads in namespaces of the program's: their id in each, from the outside in.
    nested: FxHashMap<Tid, Vec<(Namespace, i32)>>,
}

impl Ids {
    pub(crate) fn new(hermetic: bool) -> Self {
        let session = nix::unistd::getsid(None).unwrap_or(Tid::this());
        let real = vec![session, nix::unistd::getpgrp(), Tid::this()];
        Self { hermetic, real, virtual_ids: FxHashMap::default(), nested: FxHashMap::default() }
    }

    /// Takes note of a thread that `parent` has just made.
    pub(crate) fn add(&mut self, thread: Tid, parent: Tid, is_process: bool) {
        if self.hermetic {
            self.virtual_ids.insert(thread, SESSION + self.real.len() as i32);
            self.real.push(thread);
        }
        self.nested.remove(&thread);
        let inner = if is_process || self.nested.contains_key(&parent) { procfs::inner_ids(thread) } else { vec![] };
        if !inner.is_empty() {
            let own = Namespace(procfs::path(thread, "ns/pid").metadata().map_or(0, |file| file.ino()));
            let outer = self.levels(parent).iter().map(|&(namespace, _)| namespace).take(inner.len() - 1);
            let levels: Vec<_> = outer.chain(std::iter::repeat(own)).zip(inner).collect();
            self.nested.retain(|_, earlier| earlier.last() != levels.last());
            self.nested.insert(thread, levels);
        }
    }

    fn levels(&self, thread: Tid) -> &[(Namespace, i32)] {
        self.nested.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// The thread that `viewer` means by an id, whether that is virtual or the kernel's. One that does not exist in the
    /// viewer's namespace comes out as an id that no thread has.
    pub(crate) fn resolve(&self, viewer: Tid, id: i32) -> Tid {
        let Some(&(namespace, _)) = self.levels(viewer).last() else { return Tid::from_raw(self.to_real(id)) };
        let found = self.nested.iter().find(|(_, levels)| levels.contains(&(namespace, id)));
        found.map_or(Tid::from_raw(i32::MAX), |(&thread, _)| thread)
    }

    /// The id by which the kernel knows a thread in its own namespace.
    pub(crate) fn own(&self, thread: Tid) -> i32 {
        self.levels(thread).last().map_or(thread.as_raw(), |&(_, id)| id)
    }

    /// The id that a thread takes to be its own.
    pub(crate) fn shown(&self, thread: Tid) -> i32 {
        self.view(thread).map_or(self.own(thread), |view| view.process(thread.as_raw()))
    }

    /// Whether this is the first process of a namespace, to which the kernel gives no signal by default.
    pub(crate) fn is_init(&self, process: Tid) -> bool {
        self.levels(process).last().is_some_and(|&(_, id)| id == 1)
    }

    /// Whether `process` is killed when `init` ends.
    pub(crate) fn ends_with(&self, process: Tid, init: Tid) -> bool {
        let namespace = self.levels(init).last().filter(|&&(_, id)| id == 1).map(|&(namespace, _)| namespace);
        process != init && self.levels(process).iter().any(|&(other, _)| Some(other) == namespace)
    }

    /// The translation of ids for a thread, if it sees virtual ones.
    pub(crate) fn view(&self, viewer: Tid) -> Option<View<'_>> {
        (self.hermetic && !self.nested.contains_key(&viewer)).then_some(View(self))
    }

    fn to_real(&self, id: i32) -> i32 {
        let index = usize::try_from(id.saturating_sub(SESSION)).ok().filter(|_| self.hermetic);
        index.and_then(|index| self.real.get(index)).map_or(id, |real| real.as_raw())
    }
}

/// Translates between real and virtual ids. An id from outside the tree stays as it is.
#[derive(Clone, Copy)]
pub(crate) struct View<'a>(&'a Ids);

impl View<'_> {
    /// A negative id names a process group, and keeps its sign.
    pub(crate) fn to_real(self, id: i32) -> i32 {
        self.0.to_real(id.saturating_abs()) * id.signum()
    }

    /// The virtual id of a process or thread of the tree.
    pub(crate) fn member(self, real: i32) -> Option<i32> {
        self.0.virtual_ids.get(&Tid::from_raw(real)).copied()
    }

    pub(crate) fn process(self, real: i32) -> i32 {
        self.member_or(real, TRACER)
    }

    /// An orphan's new parent is process 1, whichever process the host has chosen.
    pub(crate) fn parent(self, real: i32) -> i32 {
        Some(self.process(real)).filter(|&id| id != real).unwrap_or(1)
    }

    pub(crate) fn group(self, real: i32) -> i32 {
        self.member_or(real, GROUP)
    }

    pub(crate) fn session(self, real: i32) -> i32 {
        self.member_or(real, SESSION)
    }

    /// A process, or if it is negative, a group.
    pub(crate) fn owner(self, real: i32) -> i32 {
        if real < 0 { -self.group(real.saturating_neg()) } else { self.process(real) }
    }

    /// The tracer may also lead its group and its session. Each role has its own virtual id, so that it does not show.
    fn member_or(self, real: i32, outsider: i32) -> i32 {
        self.member(real).unwrap_or(if self.0.to_real(outsider) == real { outsider } else { real })
    }
}
