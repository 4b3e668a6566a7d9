//! The threads that wait for something which only the kernel knows of.

use crate::os::Tid;
use crate::space::FileId;
use schedule::Scheduler;

/// What a system call may wait for, or change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Pipe(FileId),
    Children,
    /// Any other descriptor, or several.
    Other,
}

/// How a thread waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Its call has been backed out, and is tried again when this may have changed.
    Outside(Channel),
    /// It is *resident*: asleep in the kernel, which wakes it.
    InKernel,
}

/// Oldest first, which is the order in which they go on.
#[derive(Default)]
pub(crate) struct Parked {
    threads: Vec<(Tid, Place)>,
    /// Whether something has happened that may have woken a resident thread, or taken one out of the kernel.
    pub(crate) are_residents_unsettled: bool,
}

impl Parked {
    pub(crate) fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    /// Whether a thread would try again after a change to anything, such as the closing of a file.
    pub(crate) fn is_any_easily_woken(&self) -> bool {
        self.threads.iter().any(|(_, place)| matches!(place, Place::Outside(Channel::Pipe(_) | Channel::Other)))
    }

    pub(crate) fn is_awaited(&self, channel: Channel) -> bool {
        self.threads.iter().any(|&(_, place)| place == Place::Outside(channel))
    }

    pub(crate) fn add(&mut self, thread: Tid, place: Place) {
        self.remove(thread);
        self.threads.push((thread, place));
    }

    pub(crate) fn remove(&mut self, thread: Tid) {
        self.threads.retain(|&(other, _)| other != thread);
    }

    pub(crate) fn all(&self) -> Vec<Tid> {
        self.threads.iter().map(|&(thread, _)| thread).collect()
    }

    pub(crate) fn residents(&self) -> Vec<Tid> {
        self.threads.iter().filter(|(_, place)| *place == Place::InKernel).map(|&(thread, _)| thread).collect()
    }

    /// Lets the threads try again that a change to `changed` may have unblocked; with `None`, a change to anything.
    pub(crate) fn disturb(&mut self, changed: Option<Channel>, scheduler: &mut Scheduler<Tid>) {
        for &(thread, place) in &self.threads {
            match (place, changed) {
                (Place::InKernel, _) => self.are_residents_unsettled = true,
                (Place::Outside(awaited), _) if changed == Some(awaited) => scheduler.wake(thread),
                (Place::Outside(Channel::Children), _) => {}
                (Place::Outside(Channel::Other), _) | (_, None) => scheduler.wake(thread),
                _ => {}
            }
        }
    }
}
