//! The open calls of a process, and the cost of all its calls.

mod fast_path;
mod frames;
mod harvest;
mod threads;
mod transfers;

#[cfg(test)]
mod tests;

pub use fast_path::{FastPath, Leading, Top};
pub use transfers::{Hop, Leap, Outcome};

use crate::arcs::Arcs;
use crate::context::Contexts;
use crate::meter::{Intervals, Meter, StackTree};
use crate::paths::{CallSite, Paths};
use crate::shadow::{Frame, ShadowStack};
use crate::suspended::Suspended;
use crate::{Action, FunctionId, MAX_EVENTS, Partition, Payer, Place};
use std::collections::{BTreeMap, VecDeque};

/// What holds for a whole graph.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many kinds of event are counted, from 1 to [`MAX_EVENTS`].
    pub events: usize,
    /// How many callers a context remembers.
    pub callers: u16,
    /// Whether each thread is a [`Partition`].
    pub separate_threads: bool,
    /// Whether a function's calls to itself are left out.
    pub skip_direct_recursion: bool,
    /// Whether threads and signal handlers start out toggled on.
    pub collect_at_start: bool,
    /// Whether collection also needs an open [`Action::CollectIn`] function.
    pub confined: bool,
    /// Whether whole stacks are recorded.
    pub stacks: bool,
    /// Whether cost is recorded by [interval](Graph::end_interval).
    pub timeline: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            events: 1,
            callers: 0,
            separate_threads: false,
            skip_direct_recursion: false,
            collect_at_start: true,
            confined: false,
            stacks: false,
            timeline: false,
        }
    }
}

/// A trigger whose action is up to the graph's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fired {
    /// What is to happen.
    pub action: Action,
    /// The function that was entered or left.
    pub function: FunctionId,
    /// Which of the two.
    pub entered: bool,
    /// In which partition.
    pub partition: Partition,
}

/// An open call that a profile would show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activation {
    /// Its function and context.
    pub payer: Payer,
    /// The instruction at which it made the next call, unless it is the newest or was interrupted.
    pub site: Option<Place>,
}

#[derive(Debug, Default)]
struct Thread {
    number: u32,
    shadow: ShadowStack,
    /// The open activations of each function.
    activations: Vec<u64>,
    toggled: bool,
    /// Whether [`Graph::collect_everywhere`] leaves it out.
    excepted: bool,
}

/// The call graph of one process. Its first thread is number 1.
#[derive(Debug)]
pub struct Graph {
    /// What the running level has collected. Only differences matter.
    totals: [u64; MAX_EVENTS],
    thread: Thread,
    arcs: Arcs,
    meter: Option<Box<Meter>>,
    settings: Settings,
    /// What turns `totals` into those of the whole process.
    elsewhere: [u64; MAX_EVENTS],
    contexts: Contexts,
    waiting: BTreeMap<u32, Thread>,
    suspended: Suspended,
    fired: VecDeque<Fired>,
    everywhere: bool,
    paths: Paths,
}

impl Graph {
    /// A graph in which nothing has run.
    pub fn new(settings: Settings) -> Self {
        let meter = (settings.stacks || settings.timeline).then(|| Meter {
            last: [0; MAX_EVENTS],
            stacks: settings.stacks.then(|| StackTree::new(settings.events)),
            intervals: settings.timeline.then(|| Intervals::new(settings.events)),
        });
        Self {
            totals: [0; MAX_EVENTS],
            thread: Thread { number: 1, toggled: settings.collect_at_start, ..Thread::default() },
            arcs: Arcs::new(settings.events),
            meter: meter.map(Box::new),
            settings,
            elsewhere: [0; MAX_EVENTS],
            contexts: Contexts::new(),
            waiting: BTreeMap::new(),
            suspended: Suspended::default(),
            fired: VecDeque::new(),
            everywhere: false,
            paths: Paths::default(),
        }
    }

    /// Who pays for the running instruction: [`Payer::NOBODY`] until the thread has [started](Self::start).
    #[inline]
    pub fn payer(&self) -> Payer {
        self.thread.shadow.frames.last().map_or(Payer::NOBODY, |frame| frame.payer)
    }

    /// Whether the running thread's events are to be counted.
    #[inline]
    pub fn is_collecting(&self) -> bool {
        self.collects(&self.thread)
    }

    /// Flips collection in the running thread.
    pub fn toggle(&mut self) {
        self.thread.toggled ^= true;
    }

    /// Whether toggles allow collection in the running thread.
    #[doc(hidden)]
    pub fn is_toggled_on(&self) -> bool {
        self.thread.toggled
    }

    /// Sets whether all threads count as inside an [`Action::CollectIn`] function.
    #[doc(hidden)]
    pub fn collect_everywhere(&mut self, on: bool) {
        self.everywhere = on;
    }

    /// Sets whether the running thread is an exception to [`Self::collect_everywhere`].
    #[doc(hidden)]
    pub fn except_thread(&mut self, excepted: bool) {
        self.thread.excepted = excepted;
    }

    /// The running totals, to which the owner adds each event that it collects, before the next transfer.
    #[inline(always)]
    pub fn totals_mut(&mut self) -> &mut [u64; MAX_EVENTS] {
        &mut self.totals
    }

    /// All that was ever added to the totals of one event, in any thread.
    pub fn collected(&self, event: usize) -> u64 {
        self.totals[event].wrapping_add(self.elsewhere[event])
    }

    /// Takes the triggers that have fired, oldest first.
    #[inline]
    pub fn take_fired(&mut self) -> Vec<Fired> {
        std::mem::take(&mut self.fired).into()
    }

    /// Takes the oldest of them.
    #[inline]
    pub fn next_fired(&mut self) -> Option<Fired> {
        self.fired.pop_front()
    }

    /// The partition of the running thread.
    pub fn partition(&self) -> Partition {
        if self.settings.separate_threads { Partition(self.thread.number) } else { Partition::ALL }
    }

    /// The partition of thread 1.
    pub fn first_partition(&self) -> Partition {
        if self.settings.separate_threads { Partition(1) } else { Partition::ALL }
    }

    /// The partition that a payer belongs to.
    #[inline]
    pub fn partition_of(&self, payer: Payer) -> Partition {
        self.contexts.get(payer).partition
    }

    /// The function that a payer other than [`Payer::NOBODY`] stands for.
    pub fn function_of(&self, payer: Payer) -> FunctionId {
        self.contexts.get(payer).function
    }

    /// The open calls of a thread, newest first.
    pub fn backtrace(&self, thread: u32) -> impl Iterator<Item = Activation> {
        let frames = self.find_thread(thread).map_or(&[][..], |thread| &thread.shadow.frames);
        let mut site = None;
        frames.iter().rev().filter(|frame| frame.arc != Frame::MOVED).filter_map(move |frame| {
            let details = self.arcs.details.get(frame.arc.index());
            let reached = std::mem::replace(&mut site, details.map(|details| details.site));
            let shown = details.is_none_or(|details| !details.hidden);
            shown.then_some(Activation { payer: frame.payer, site: reached })
        })
    }

    /// The instruction at `place` in the running function, with the calls that have led there.
    #[doc(hidden)]
    pub fn site_at(&mut self, place: Place) -> Option<CallSite> {
        self.paths.site(&mut self.thread.shadow.frames, place, &self.arcs, &self.contexts)
    }

    /// The same for the instruction that made the newest call.
    #[doc(hidden)]
    #[inline]
    pub fn site_of_call(&mut self) -> Option<CallSite> {
        let (newest, older) = self.thread.shadow.frames.split_last_mut()?;
        self.paths.site(older, self.arcs.details.get(newest.arc.index())?.site, &self.arcs, &self.contexts)
    }

    /// The calls through which sites have been reached.
    #[doc(hidden)]
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// Adds to the calls and to the stack that led to `site`, however long ago they ended. Its self cost is left to
    /// the owner, who must take the next harvest from its partition.
    #[doc(hidden)]
    pub fn charge_callers(&mut self, site: CallSite, costs: &[u64]) {
        self.paths.charge(site, costs);
        if let Some(stacks) = self.meter.as_mut().and_then(|meter| meter.stacks.as_mut()) {
            crate::rows::add_times(stacks.costs.touch(site.node as usize), costs, 1);
        }
    }

    fn find_thread(&self, number: u32) -> Option<&Thread> {
        if number == self.thread.number { Some(&self.thread) } else { self.waiting.get(&number) }
    }

    #[inline]
    fn collects(&self, thread: &Thread) -> bool {
        thread.toggled && (!self.settings.confined || thread.shadow.inside > 0 || (self.everywhere && !thread.excepted))
    }

    /// Brings the meter up to date. Precedes every change of the newest frame.
    #[inline]
    fn read_meter(&mut self) {
        if let Some(meter) = &mut self.meter
            && let Some(frame) = self.thread.shadow.frames.last()
        {
            meter.read(&self.totals[..self.settings.events], frame);
        }
    }
}
