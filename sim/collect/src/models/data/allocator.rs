//! What calls to the allocator do, and on whose behalf they are made.

use crate::code::Catalog;
use crate::models::model::Registers;
use callgraph::{FunctionId, Graph, Place};
use events::GuestAddr;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An allocation site is looked for among this many callers.
const DEEPEST_SITE: usize = 12;
/// Functions whose names begin like this allocate on behalf of their callers.
const HELPERS: [&str; 14] = [
    "std::",
    "__gnu_cxx::",
    "alloc::",
    "core::",
    "hashbrown::",
    "__rust",
    "__rdl_",
    "xmalloc",
    "xcalloc",
    "xrealloc",
    "xstrdup",
    "strdup",
    "strndup",
    "g_malloc",
];

/// How an allocator's function takes its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    Malloc,
    Calloc,
    Realloc,
    ReallocArray,
    Memalign,
    /// Its result goes to memory, which the stream does not show; it is also that of its last inner call.
    PosixMemalign,
    Free,
}

impl Allocator {
    pub fn named(mangled: &[u8]) -> Option<Self> {
        let name = mangled.split(|&byte| byte == b'@').next()?;
        Some(match name {
            b"malloc" | b"valloc" | b"pvalloc" | [b'_', b'Z', b'n', b'w' | b'a', b'm'] => Self::Malloc,
            [b'_', b'Z', b'n', b'w' | b'a', b'm', b'R' | b'S', ..] => Self::Malloc,
            b"calloc" => Self::Calloc,
            b"realloc" => Self::Realloc,
            b"reallocarray" => Self::ReallocArray,
            b"memalign" | b"aligned_alloc" => Self::Memalign,
            b"posix_memalign" => Self::PosixMemalign,
            b"free" | [b'_', b'Z', b'd', b'l' | b'a', b'P', b'v', ..] => Self::Free,
            _ => return None,
        })
    }
}

/// The function and instruction that asked for a block, if they are known.
pub type AllocationSite = Option<(FunctionId, Place)>;

/// A call for a new block that has not returned.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub site: AllocationSite,
    allocator: Allocator,
    size: u64,
    replaces: Option<GuestAddr>,
    inner_result: u64,
}

impl Allocation {
    pub fn new(allocator: Allocator, [first, second, third, _]: Registers, site: AllocationSite) -> Self {
        let (size, replaces) = match allocator {
            Allocator::Free => (0, Some(GuestAddr(first))),
            Allocator::Malloc => (first, None),
            Allocator::Calloc => (first.saturating_mul(second), None),
            Allocator::Realloc => (second, Some(GuestAddr(first))),
            Allocator::ReallocArray => (second.saturating_mul(third), Some(GuestAddr(first))),
            Allocator::Memalign => (second, None),
            Allocator::PosixMemalign => (third, None),
        };
        Self { site, allocator, size, replaces, inner_result: 0 }
    }

    /// Whether it must see every return.
    pub fn watches_returns(&self) -> bool {
        self.allocator == Allocator::PosixMemalign
    }

    pub fn inner_call_returned(&mut self, [.., result]: Registers) {
        self.inner_result = result;
    }

    /// The call has returned. Gives the start of any block that it freed, and any block that it made.
    pub fn finish(&self, [.., result]: Registers) -> (Option<GuestAddr>, Option<Range<GuestAddr>>) {
        let start = match self.allocator {
            Allocator::PosixMemalign if result as u32 == 0 => self.inner_result,
            Allocator::PosixMemalign => 0,
            _ => result,
        };
        let block = start.checked_add(self.size).filter(|_| start != 0).map(|end| GuestAddr(start)..GuestAddr(end));
        (self.replaces.filter(|_| start != 0 || self.size == 0), block)
    }
}

/// What is known of the functions that take part in allocations.
#[derive(Clone, Debug, Default)]
pub struct Callers {
    allocators: FxHashMap<FunctionId, Option<Allocator>>,
    is_helper: FxHashMap<FunctionId, bool>,
}

impl Callers {
    pub fn allocator(&mut self, function: FunctionId, catalog: &Catalog) -> Option<Allocator> {
        *self.allocators.entry(function).or_insert_with(|| catalog.aliases(function).find_map(Allocator::named))
    }

    /// The nearest caller that does not allocate for others.
    pub fn site(&mut self, graph: &Graph, catalog: &mut Catalog) -> AllocationSite {
        let callers = || {
            let activations =
                graph.running_thread().into_iter().flat_map(|thread| graph.backtrace(thread)).take(DEEPEST_SITE);
            activations.filter_map(|activation| Some((graph.function_of(activation.payer), activation.site?)))
        };
        let mut is_helper = |id| *self.is_helper.entry(id).or_insert_with(|| is_helper(&catalog.name(id)));
        callers().find(|&(function, _)| !is_helper(function)).or_else(|| callers().next())
    }
}

fn is_helper(name: &str) -> bool {
    let plain = callgraph::plain_name(name);
    HELPERS.iter().any(|prefix| plain.trim_start_matches('<').starts_with(prefix))
}
