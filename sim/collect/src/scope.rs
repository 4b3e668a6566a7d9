//! Collection that holds for every thread of every process at once.

use callgraph::Place;
use events::{Failure, Pid, Skew};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// When all threads are collected. If it names any such time, nothing else is collected but
/// [`crate::Options::collect_in`].
#[derive(Default)]
#[non_exhaustive]
pub struct Scope {
    /// Patterns of functions. Every thread is collected while one of them is on any stack.
    pub collect_during: Vec<String>,
    /// Chooses such times by watching the program.
    #[doc(hidden)]
    pub selector: Option<Box<dyn Selector>>,
    /// Whether only the totals are wanted. Calls are then followed only if they decide what is collected.
    pub totals_only: bool,
}

/// Turns collection on and off in answer to what a program does.
#[doc(hidden)]
pub trait Selector {
    /// Patterns of the functions whose entries and exits it wants to see.
    fn functions(&self) -> Vec<String>;

    /// Takes the next event of the process tree. A failure ends the run, with all that was collected.
    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure>;

    /// The `desc:` lines for the last part of the run.
    fn descriptions(&self) -> Vec<(String, String)>;
}

/// Something that a thread has just done.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ThreadEvent {
    pub thread: (Pid, u32),
    /// Instructions that its process has executed.
    pub executed: u64,
    pub kind: EventKind,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EventKind {
    /// It entered the outermost activation of a function with this name.
    Entered(Rc<str>),
    Left(Rc<str>),
    /// It read the virtual clock, with these open calls, newest first.
    ClockRead(Vec<OpenCall>),
}

/// A function on a stack.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpenCall {
    pub function: Rc<str>,
    /// The instruction that it has reached.
    pub site: Option<Place>,
}

/// What holds from an event on.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Reaction {
    /// Whether all threads are collected.
    pub collect: bool,
    /// Whether the thread of the event is an exception to that.
    pub except_thread: bool,
    /// For a clock read: how far off this one reading is.
    pub skew: Skew,
    /// Whether the process drops its costs and call counts so far.
    pub zero: bool,
    /// Whether it ends its part.
    pub dump: bool,
}

/// The state of a [`Scope`], shared by the processes of a run.
#[derive(Default)]
pub struct Gate {
    /// Whether anything can open it.
    pub exists: bool,
    /// The open activations of `--collect-during` functions.
    pub activations: Cell<u32>,
    selector: Option<RefCell<Box<dyn Selector>>>,
    selected: Cell<bool>,
}

impl Gate {
    pub fn new(scope: Scope) -> Self {
        let exists = !scope.collect_during.is_empty() || scope.selector.is_some();
        Self { exists, selector: scope.selector.map(RefCell::new), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.activations.get() > 0 || self.selected.get()
    }

    pub fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    pub fn select(&self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        let Some(selector) = &self.selector else { return Ok(Reaction::default()) };
        let reaction = selector.borrow_mut().observe(event)?;
        self.selected.set(reaction.collect);
        Ok(reaction)
    }

    pub fn descriptions(&self) -> Vec<(String, String)> {
        self.selector.as_ref().map_or_else(Vec::new, |selector| selector.borrow().descriptions())
    }
}
