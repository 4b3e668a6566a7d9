//! Threads, signal handlers, coroutines and forks: everything that changes which strand runs.

use super::{Graph, Hop, Thread};
use crate::arcs::Arcs;
use crate::strand::{Frame, Strand};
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
        Thread { number, strand: self.new_strand(), toggled: self.settings.collect_at_start, ..Thread::default() }
    }

    fn new_strand(&self) -> Strand {
        Strand { inside: self.thread.strand.inside.min(1), ..Strand::default() }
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
        mem::take(&mut self.suspended).into_strands().for_each(|strand| abandon(&mut self.arcs, &strand));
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
        if let Some(handler) = self.thread.strand.levels.last().filter(|level| level.interrupted_toggle.is_some()) {
            self.close_down_to(code, handler.base);
        }
    }

    /// The graph of a child process, whose first thread has the open calls of the running one, and no cost.
    pub fn fork(&self, code: &mut impl Code) -> Self {
        let mut child = Self::new(self.settings);
        child.thread.toggled = self.thread.toggled;
        child.reopen(code, &self.thread.strand, &self.call_places(&self.thread.strand));
        child
    }

    pub(super) fn begin_coroutine(&mut self, code: &mut impl Code, hop: Hop) {
        self.switch_strand(code, self.new_strand());
        let return_sp = code.is_entry(hop.target).then_some(hop.sp.wrapping_add(8));
        self.push_level(code, hop.target, return_sp);
    }

    /// Suspends the running strand and runs `next`.
    pub(super) fn switch_strand(&mut self, code: &mut impl Code, next: Strand) {
        self.save_totals();
        let last = mem::take(&mut self.thread.strand);
        self.count_activations(&last, u64::wrapping_sub);
        self.suspended.insert(last).iter().for_each(|dropped| abandon(&mut self.arcs, dropped));
        if next.frames.first().is_some_and(|root| self.partition_of(root.payer) != self.partition()) {
            abandon(&mut self.arcs, &next);
            self.reopen(code, &next, &self.call_places(&next));
        } else {
            self.count_activations(&next, u64::wrapping_add);
            self.thread.strand = next;
            self.load_totals();
        }
    }

    fn count_activations(&mut self, strand: &Strand, change: fn(u64, u64) -> u64) {
        for frame in &strand.frames {
            if let Some(function) = frame.activation() {
                let activations = self.activations(function);
                *activations = change(*activations, frame.calls());
            }
        }
    }

    /// The site and target of each call in a strand.
    fn call_places(&self, strand: &Strand) -> Vec<(Place, Place)> {
        let arcs = strand.frames.iter().filter(|frame| frame.is_call()).map(|frame| frame.arc.index());
        arcs.map(|arc| (self.arcs.details[arc].site, self.arcs.details[arc].target)).collect()
    }

    /// Rebuilds a strand of another process or partition in the running thread, which has none.
    fn reopen(&mut self, code: &mut impl Code, model: &Strand, places: &[(Place, Place)]) {
        let mut places = places.iter();
        for (level, frames) in model.frames_by_level() {
            self.push_level(code, level.root, level.return_sp).interrupted_toggle = level.interrupted_toggle;
            for frame in &frames[1..] {
                if frame.arc == Frame::ADRIFT {
                    self.push_adrift();
                } else if let Some(&(site, target)) = places.next() {
                    self.push_call(code, site, target, frame.sp, frame.weight.max(1));
                }
            }
        }
        self.thread.strand.open = model.open.clone();
        self.thread.strand.inside = model.inside;
    }
}

/// The number of the running thread once it has ended.
const ENDED: u32 = 0;

/// Closes the calls of a strand that is not running, without their triggers.
fn abandon(arcs: &mut Arcs, strand: &Strand) {
    super::harvest::add_open_calls(arcs, strand, 1);
}
