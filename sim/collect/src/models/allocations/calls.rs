//! The calls of allocators that have not returned, and what each turns out to have done.

use super::blind_spots::BlindSpots;
use super::change::{BlockKey, HeapChange, NewBlock, Origin, Watcher};
use crate::code::{Catalog, Signature, Size};
use callgraph::FunctionId;
use events::{GuestAddr, GuestMemory, ThreadNumber};
use rustc_hash::FxHashMap;

/// The entry or exit of a watched function.
#[derive(Clone, Copy, Debug)]
pub struct AllocatorCall {
    pub thread: ThreadNumber,
    pub function: FunctionId,
    pub entered: bool,
    /// At an entry.
    pub arguments: [u64; 4],
    /// At an exit by a return, rather than by an exception or a `longjmp`.
    pub result: Option<u64>,
    /// Instructions that the process has executed.
    pub time: u64,
}

/// What a call has made.
#[derive(Clone, Copy, Debug)]
struct Outcome {
    start: GuestAddr,
    size: u64,
    old: Option<GuestAddr>,
}

#[derive(Clone, Copy, Debug)]
struct OpenCall {
    thread: ThreadNumber,
    function: FunctionId,
    signature: Signature,
    arguments: [u64; 4],
    /// The block that it resizes.
    old: Option<GuestAddr>,
    /// `None` unless it is the outermost of its thread.
    origin: Option<Origin>,
    /// Of the last call within it.
    inner: Option<Outcome>,
}

impl OpenCall {
    fn size(&self) -> u64 {
        match self.signature {
            Signature::New(size) | Signature::Resize(_, size) => match size {
                Size::Argument(index) => self.arguments[index],
                Size::Product(first, second) => self.arguments[first].saturating_mul(self.arguments[second]),
                Size::Text => 0,
            },
            _ => self.arguments[2],
        }
    }

    /// Whether it has only passed on a block of a size that its arguments give, as a wrapper of `realloc` does.
    fn wraps(&self, inner: &Outcome, start: GuestAddr) -> bool {
        let [first, second, third, _] = self.arguments;
        let products = [first.wrapping_mul(second), second.wrapping_mul(third)];
        inner.start == start && (self.arguments.contains(&inner.size) || products.contains(&inner.size))
    }
}

#[derive(Debug, Default)]
pub struct Calls {
    /// Of all threads, oldest first.
    open: Vec<OpenCall>,
    /// A call that has returned this result at this time, and whose block is to be looked up in memory.
    awaited: Option<(OpenCall, GuestAddr, u64)>,
    /// Those of the program's own functions.
    signatures: FxHashMap<FunctionId, Signature>,
}

impl Calls {
    pub fn is_open(&self, thread: ThreadNumber) -> bool {
        self.open.iter().any(|open| open.thread == thread)
    }

    /// Where the user has not said which argument matters, a size is the first that is no address, and a block to
    /// free is the first.
    #[inline]
    pub fn signature(&mut self, call: &AllocatorCall, catalog: &Catalog) -> Option<Signature> {
        let function = catalog.get(call.function);
        if function.signature.is_some() || function.roles.allocates.or(function.roles.frees).is_none() {
            return function.signature;
        }
        let is_address = |index: &usize| catalog.objects.space.region(GuestAddr(call.arguments[*index])).is_some();
        Some(*self.signatures.entry(call.function).or_insert_with(|| match function.roles.allocates {
            Some(given) => Signature::New(Size::Argument(given.or((0..4).find(|it| !is_address(it))).unwrap_or(0))),
            None => Signature::Free(function.roles.frees.flatten().unwrap_or(0)),
        }))
    }

    #[inline]
    pub fn enter(
        &mut self,
        call: &AllocatorCall,
        signature: Signature,
        origin: impl FnOnce() -> Option<Origin>,
        watcher: &mut impl Watcher,
    ) {
        let (&AllocatorCall { thread, function, arguments, time, .. }, mut old) = (call, None);
        let is_outermost = !self.is_open(thread);
        match signature {
            Signature::Announce => return,
            Signature::Free(index) => watcher.heap_changed(&freeing(GuestAddr(arguments[index]), time)),
            Signature::Resize(index, _) => old = Some(GuestAddr(arguments[index])).filter(|old| old.0 != 0),
            Signature::New(_) | Signature::Store => {}
        }
        let origin = if is_outermost && !matches!(signature, Signature::Free(_)) { origin() } else { None };
        self.open.push(OpenCall { thread, function, signature, arguments, old, origin, inner: None });
        if is_outermost {
            watcher.in_allocator(thread, true);
        }
    }

    #[inline]
    pub fn leave(&mut self, call: &AllocatorCall, blind_spots: &mut BlindSpots, watcher: &mut impl Watcher) {
        let is_it = |open: &OpenCall| (open.thread, open.function) == (call.thread, call.function);
        let Some(open) = self.open.iter().rposition(is_it).map(|index| self.open.remove(index)) else { return };
        if !self.is_open(call.thread) {
            watcher.in_allocator(call.thread, false);
        }
        let Some(result) = call.result.map(GuestAddr) else { return };
        match open.signature {
            Signature::Free(_) => {}
            Signature::Store if result.0 as u32 != 0 => {}
            signature if signature.needs_memory() => {
                blind_spots.unlocated += 1;
                self.awaited = Some((open, result, call.time));
            }
            _ => self.finish(&open, Outcome { start: result, size: open.size(), old: open.old }, call.time, watcher),
        }
    }

    pub fn inspect(&mut self, memory: &dyn GuestMemory, blind_spots: &mut BlindSpots, watcher: &mut impl Watcher) {
        let Some((open, result, time)) = self.awaited.take() else { return };
        let outcome = if open.signature == Signature::Store {
            let mut start = [0; 8];
            memory.read(GuestAddr(open.arguments[0]), &mut start);
            Outcome { start: GuestAddr(u64::from_le_bytes(start)), size: open.size(), old: None }
        } else {
            Outcome { start: result, size: size_of_text(memory, result), old: None }
        };
        blind_spots.unlocated -= 1;
        self.finish(&open, outcome, time, watcher);
    }

    #[inline]
    fn finish(&mut self, open: &OpenCall, outcome: Outcome, time: u64, watcher: &mut impl Watcher) {
        let outcome = open.inner.filter(|inner| open.wraps(inner, outcome.start)).unwrap_or(outcome);
        for other in &mut self.open {
            if other.thread == open.thread {
                other.inner = Some(outcome);
            } else if other.old.take_if(|old| *old == outcome.start).is_some() {
                // That thread's `realloc` has given the block up, but has yet to return.
                watcher.heap_changed(&freeing(outcome.start, time));
            }
        }
        let Outcome { start, size, old } = outcome;
        let made = open.origin.filter(|_| start.0 != 0).map(|origin| NewBlock {
            key: BlockKey::returned(start),
            size,
            origin,
        });
        // A `realloc` that fails leaves its block alone.
        let freed = old.filter(|_| made.is_some() || start.0 == 0 && size == 0).map(BlockKey::returned);
        watcher.heap_changed(&HeapChange { time, freed, made });
    }
}

fn freeing(start: GuestAddr, time: u64) -> HeapChange {
    HeapChange { time, freed: Some(BlockKey::returned(start)), made: None }
}

/// With its final zero.
fn size_of_text(memory: &dyn GuestMemory, start: GuestAddr) -> u64 {
    let (mut piece, mut size) = ([0; 256], 0);
    loop {
        let length = memory.read(start + size, &mut piece);
        match piece[..length].iter().position(|&byte| byte == 0) {
            None if length > 0 => size += length as u64,
            end => return size + end.unwrap_or(0) as u64 + 1,
        }
    }
}
