//! Threads, signal handlers, coroutines and forks: everything that changes which shadow stack runs.

use super::{Graph, Hop, Thread};
use crate::arcs::Arcs;
use crate::shadow::{Frame, ShadowStack};
use crate::{Code, Payer, Place};
use std::mem;

impl Graph {
    /// Makes the function at `place` the root of the running thread, if it has none.
    pub fn start(&mut self, code: &mut impl Code, place: Place) {
        if self.payer() == Payer::NOBODY {
            self.push_level(code, place, None);
        }
    }

    /// The number of the running thread, unless that has ended.
    pub fn running_thread(&self) -> Option<u32> {
        Some(self.thread.number).filter(|&number| number != ENDED)
    }

    /// Whether a thread's events are to be counted.
    pub fn is_thread_collecting(&self, number: u32) -> bool {
        self.find_thread(number).is_some_and(|thread| self.collects(thread))
    }

    /// The running thread has made a new one.
    pub fn create_thread(&mut self, number: u32) {
        self.waiting.insert(number, self.new_thread(number));
    }

    fn new_thread(&self, number: u32) -> Thread {
        Thread { number, shadow: self.new_shadow(), toggled: self.settings.collect_at_start, ..Thread::default() }
    }

    fn new_shadow(&self) -> ShadowStack {
        ShadowStack { inside: self.thread.shadow.inside.min(1), ..ShadowStack::default() }
    }

    /// Another thread runs.
    pub fn switch_thread(&mut self, number: u32) {
        if number != self.thread.number {
            self.save_totals();
            let next = self.waiting.remove(&number).unwrap_or_else(|| self.new_thread(number));
            let last = mem::replace(&mut self.thread, next);
            if last.number != ENDED {
                self.waiting.insert(last.number, last);
            }
            self.load_totals();
        }
    }

    /// Closes the calls of a thread and forgets it.
    pub fn end_thread(&mut self, code: &impl Code, number: u32) {
        let running = self.thread.number;
        self.switch_thread(number);
        self.read_meter();
        self.close_down_to(code, 0);
        self.thread = Thread { number: ENDED, ..Thread::default() };
        if running != number {
            self.switch_thread(running);
        }
    }

    /// Closes every call of every thread. Each must [start](Self::start) again.
    pub fn close_all(&mut self, code: &impl Code) {
        let running = self.thread.number;
        for number in self.waiting.keys().copied().chain([running]).collect::<Vec<_>>() {
            self.switch_thread(number);
            self.read_meter();
            self.close_down_to(code, 0);
        }
        mem::take(&mut self.suspended).into_shadows().for_each(|shadow| abandon(&mut self.arcs, &shadow));
    }

    /// The running thread enters the signal handler at `place`, whose return address is at `sp`.
    pub fn enter_handler(&mut self, code: &mut impl Code, place: Place, sp: u64) {
        self.save_totals();
        let interrupted = mem::replace(&mut self.thread.toggled, self.settings.collect_at_start);
        self.push_level(code, place, Some(sp.wrapping_add(8))).interrupted_toggle = Some(interrupted);
    }

    /// The running thread has returned from its newest signal handler.
    pub fn leave_handler(&mut self, code: &impl Code) {
        self.read_meter();
        if let Some(handler) = self.thread.shadow.levels.last().filter(|level| level.interrupted_toggle.is_some()) {
            self.close_down_to(code, handler.base);
        }
    }

    /// The graph of a child process, whose first thread has the open calls of the running one, and no cost.
    pub fn fork(&self, code: &mut impl Code) -> Self {
        let mut child = Self::new(self.settings);
        child.thread.toggled = self.thread.toggled;
        child.reopen(code, &self.thread.shadow, &self.call_places(&self.thread.shadow));
        child
    }

    pub(super) fn begin_coroutine(&mut self, code: &mut impl Code, hop: Hop) {
        self.switch_shadow(code, self.new_shadow());
        let return_sp = code.is_entry(hop.target).then_some(hop.sp.wrapping_add(8));
        self.push_level(code, hop.target, return_sp);
    }

    /// Suspends the running shadow stack and runs `next`.
    pub(super) fn switch_shadow(&mut self, code: &mut impl Code, next: ShadowStack) {
        self.save_totals();
        let last = mem::take(&mut self.thread.shadow);
        self.count_activations(&last, u64::wrapping_sub);
        self.suspended.insert(last).iter().for_each(|dropped| abandon(&mut self.arcs, dropped));
        if next.frames.first().is_some_and(|root| self.partition_of(root.payer) != self.partition()) {
            abandon(&mut self.arcs, &next);
            self.reopen(code, &next, &self.call_places(&next));
        } else {
            self.count_activations(&next, u64::wrapping_add);
            self.thread.shadow = next;
            self.load_totals();
        }
    }

    fn count_activations(&mut self, shadow: &ShadowStack, change: fn(u64, u64) -> u64) {
        for frame in &shadow.frames {
            if let Some(function) = frame.activation() {
                let activations = self.activations(function);
                *activations = change(*activations, frame.calls());
            }
        }
    }

    /// The site and target of each call in a shadow stack.
    fn call_places(&self, shadow: &ShadowStack) -> Vec<(Place, Place)> {
        let arcs = shadow.frames.iter().filter(|frame| frame.is_call()).map(|frame| frame.arc.index());
        arcs.map(|arc| (self.arcs.details[arc].site, self.arcs.details[arc].target)).collect()
    }

    /// Rebuilds a shadow stack of another process or partition in the running thread, which has none.
    fn reopen(&mut self, code: &mut impl Code, model: &ShadowStack, places: &[(Place, Place)]) {
        let mut places = places.iter();
        for (level, frames) in model.frames_by_level() {
            self.push_level(code, level.root, level.return_sp).interrupted_toggle = level.interrupted_toggle;
            for frame in &frames[1..] {
                if frame.arc == Frame::MOVED {
                    self.push_moved();
                } else if let Some(&(site, target)) = places.next() {
                    self.push_call(code, site, target, frame.sp, frame.weight.max(1));
                }
            }
        }
        self.thread.shadow.open = model.open.clone();
        self.thread.shadow.inside = model.inside;
    }
}

/// The number of the running thread once it has ended.
const ENDED: u32 = 0;

/// Closes the calls of a shadow stack that is not running, without their triggers.
fn abandon(arcs: &mut Arcs, shadow: &ShadowStack) {
    super::harvest::add_open_calls(arcs, shadow, 1);
}
