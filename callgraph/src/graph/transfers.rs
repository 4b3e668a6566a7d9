//! What a transfer of control does to the open calls, judged by where it leaves the stack pointer.
//!
//! After any transfer the stack pointer is below the newest frame's. A local jump or a block boundary acts only if
//! that no longer holds, so engines need not report those that cannot have raised it.

use super::Graph;
use crate::arcs::Origin;
use crate::shadow::{Frame, SEARCHED_FRAMES};
use crate::{ArcId, Code, Place};

/// A stack pointer less than this above a frame's is on the same stack.
const NEAR: u64 = 1024;
/// A return, or a jump to a function, that lands more than this below the newest frame has changed stacks.
const FAR: u64 = 4096;
/// The longest call instruction.
const LONGEST_CALL: u64 = 8;

/// A kind of transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leap {
    /// A direct jump that is no tail call, or the step to the next instruction after a branch or system call.
    Local,
    /// A direct jump that is a tail call.
    Direct,
    /// A jump through a register or memory.
    Indirect,
    /// A call.
    Call,
    /// A return.
    Return,
}

/// One transfer of control.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    /// Its kind.
    pub leap: Leap,
    /// The instruction that made it.
    pub site: Place,
    /// Where it leads.
    pub target: Place,
    /// The stack pointer: before a call pushes, and after anything else.
    pub sp: u64,
}

/// What a transfer turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It stayed within the newest call.
    Stayed,
    /// It opened a call, whose arc the fast paths can reuse unless it is [`ArcId::NONE`].
    Opened(ArcId),
    /// It closed calls or changed stacks.
    Left,
}

impl Graph {
    /// Follows a transfer in the running thread, which must have [started](Self::start).
    pub fn transfer(&mut self, code: &mut impl Code, hop: Hop) -> Outcome {
        self.read_meter();
        let top = self.top();
        match hop.leap {
            Leap::Call => {
                self.settle(code, hop.sp, false);
                Outcome::Opened(self.open_call(code, hop.site, hop.target, hop.sp))
            }
            Leap::Local if hop.sp < top.sp => Outcome::Stayed,
            Leap::Local => {
                let leaves = code.home(hop.site) != code.home(hop.target);
                self.settle(code, hop.sp, leaves);
                Outcome::Left
            }
            Leap::Direct | Leap::Indirect if top.sp.checked_sub(8) == Some(hop.sp) => self.jump_within(code, hop),
            Leap::Indirect if hop.sp < top.sp && code.home(hop.site) == code.home(hop.target) => Outcome::Stayed,
            Leap::Direct | Leap::Indirect | Leap::Return => self.land(code, hop),
        }
    }

    fn top(&self) -> Frame {
        *self.thread.shadow.frames.last().expect("a thread that has started has a root")
    }

    /// Deals with a stack pointer that has risen in the middle of a function. If it is far from every frame, the
    /// function is probably half-way through changing stacks, and only its way out will tell.
    fn settle(&mut self, code: &impl Code, sp: u64, surely_unwinding: bool) {
        let Some(rise) = sp.checked_sub(self.top().sp) else { return };
        let mut passed = self.thread.shadow.frames.iter().rev().take_while(|frame| frame.sp <= sp);
        if surely_unwinding || rise < NEAR || passed.any(|frame| frame.sp == sp) {
            self.unwind(code, sp);
        } else {
            self.push_moved();
        }
    }

    fn unwind(&mut self, code: &impl Code, sp: u64) {
        while self.top().is_call() && self.top().sp <= sp {
            self.close_top(code);
        }
    }

    /// Follows a return, or a jump that may go anywhere.
    fn land(&mut self, code: &mut impl Code, hop: Hop) -> Outcome {
        let shadow = &mut self.thread.shadow;
        shadow.frames.pop_if(|top| top.arc == Frame::MOVED);
        if let Some(index) = shadow.frame_at(hop.sp, shadow.frames.len()) {
            self.close_down_to(code, index);
        } else if self.resume(code, hop) || self.follow_moved_stack(code, hop) {
            return Outcome::Left;
        } else if self.escapes_handler(code, hop) {
            self.close_down_to(code, self.thread.shadow.base());
            self.unwind(code, hop.sp);
        } else if hop.sp < self.top().sp {
            return self.land_below(code, hop);
        } else if self.is_unwinding(code, hop) {
            self.unwind(code, hop.sp);
        } else {
            self.begin_coroutine(code, hop);
        }
        Outcome::Left
    }

    /// Switches to the suspended shadow stack that was waiting for this transfer, if there is one.
    fn resume(&mut self, code: &mut impl Code, hop: Hop) -> bool {
        let details = &self.arcs.details;
        let called_from_there = |frame: &Frame| code.home(details[frame.arc.index()].site) == code.home(hop.target);
        let Some((shadow, index)) = self.suspended.take(hop.sp, called_from_there) else { return false };
        let closing = shadow.frames.len() - index;
        self.switch_shadow(code, shadow);
        self.close_down_to(code, self.thread.shadow.frames.len().saturating_sub(closing).max(1));
        true
    }

    /// Recognises a return from an open call after its whole stack was copied elsewhere, as Go does to grow one.
    fn follow_moved_stack(&mut self, code: &mut impl Code, hop: Hop) -> bool {
        let shadow = &self.thread.shadow;
        let returns_there = |frame: &Frame| {
            let site = self.arcs.details[frame.arc.index()].site;
            let length = hop.target.address().wrapping_sub(site.address());
            site.object() == hop.target.object() && (2..=LONGEST_CALL).contains(&length)
        };
        let newest = shadow.frames.iter().enumerate().skip(shadow.base()).rev().take(SEARCHED_FRAMES);
        let mut calls = newest.filter(|(_, frame)| frame.sp != Frame::UNBOUNDED);
        let Some((index, frame)) = calls.find(|(_, frame)| returns_there(frame)) else { return false };
        if frame.sp.abs_diff(hop.sp) < NEAR || hop.leap != Leap::Indirect || code.is_entry(hop.target) {
            return false;
        }
        let distance = hop.sp.wrapping_sub(frame.sp);
        self.close_down_to(code, index);
        let base = self.thread.shadow.base();
        for frame in self.thread.shadow.frames[base..].iter_mut().filter(|frame| frame.sp != Frame::UNBOUNDED) {
            frame.sp = frame.sp.wrapping_add(distance).min(Frame::UNBOUNDED - 1);
        }
        true
    }

    /// Whether this leaves a signal handler for good, as `siglongjmp` does.
    fn escapes_handler(&self, code: &mut impl Code, hop: Hop) -> bool {
        let [_, .., handler] = self.thread.shadow.levels.as_slice() else { return false };
        let Some(return_sp) = handler.return_sp else { return false };
        let is_far_below = self.top().sp.min(return_sp).saturating_sub(hop.sp) > FAR;
        hop.sp > return_sp || (is_far_below && !code.is_entry(hop.target))
    }

    /// Whether a stack pointer above the newest frame's, but equal to none, is still on the same stack.
    fn is_unwinding(&self, code: &mut impl Code, hop: Hop) -> bool {
        let is_within = |outermost: &Frame| {
            let site = self.arcs.details[outermost.arc.index()].site;
            !code.is_entry(hop.target)
                && (hop.sp < outermost.sp.saturating_add(NEAR) || code.home(site) == code.home(hop.target))
        };
        hop.sp - self.top().sp < NEAR || self.thread.shadow.outermost().is_some_and(is_within)
    }

    /// Follows a transfer that closes no call.
    fn land_below(&mut self, code: &mut impl Code, hop: Hop) -> Outcome {
        let top = self.top();
        let is_far = top.sp != Frame::UNBOUNDED && top.sp - hop.sp > FAR;
        match hop.leap {
            Leap::Return if is_far => self.begin_coroutine(code, hop),
            Leap::Indirect if is_far && code.is_entry(hop.target) => self.begin_coroutine(code, hop),
            Leap::Return => return self.return_below(code, hop),
            _ => return self.jump_within(code, hop),
        }
        Outcome::Left
    }

    /// Follows a return that closes no call: either the root's own, or a jump in disguise.
    fn return_below(&mut self, code: &mut impl Code, hop: Hop) -> Outcome {
        let (top, shadow) = (self.top(), &self.thread.shadow);
        let Some(level) = shadow.levels.last() else { return Outcome::Stayed };
        let is_entry = code.is_entry(hop.target);
        if shadow.outermost().is_none() && level.return_sp.map_or(!is_entry, |return_sp| hop.sp >= return_sp) {
            match level.interrupted_toggle {
                // The few instructions that ask the kernel to return are the handler's.
                Some(_) => self.close_down_to(code, level.base + 1),
                None => self.invent_caller(code, hop.target),
            }
            return Outcome::Left;
        }
        let entered = self.arcs.details.get(top.arc.index()).map_or(level.root, |arc| arc.target);
        if code.home(entered) == code.home(hop.target) {
            return Outcome::Stayed;
        }
        self.open_call(code, hop.site, hop.target, top.sp);
        Outcome::Opened(ArcId::NONE)
    }

    /// Follows a jump that leaves the stack as it is.
    fn jump_within(&mut self, code: &mut impl Code, hop: Hop) -> Outcome {
        // Symbols are slow to search, and every call of an allocator comes here.
        let is_known =
            || self.arcs.first(&Origin { caller: self.payer(), site: hop.site, target: hop.target }).is_some();
        if hop.leap == Leap::Indirect && !is_known() && !code.is_tail_call(hop.site, hop.target) {
            return Outcome::Stayed;
        }
        let top = self.top();
        let resolver = self.arcs.hot.get(top.arc.index()).filter(|arc| code.rules(arc.function).resolver);
        if resolver.is_none() {
            return Outcome::Opened(self.open_call(code, hop.site, hop.target, top.sp));
        }
        self.close_top(code);
        self.open_call(code, self.arcs.details[top.arc.index()].site, hop.target, top.sp);
        Outcome::Opened(ArcId::NONE)
    }
}
