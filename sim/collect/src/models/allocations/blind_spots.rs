//! Signs that a process allocates where rgrind cannot see it.

use crate::code::{Catalog, Signature, has_allocator};
use callgraph::Graph;
use std::rc::Rc;

/// Less memory than this, mapped by the program itself, is not worth a word.
const MUCH_MAPPED: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct BlindSpots {
    /// Blocks whose address went to memory, and could not be read.
    pub(super) unlocated: u64,
    seen: u64,
    /// Allocations that Rust has announced and that no call has followed, and whether one is awaited.
    inlined: u64,
    is_announced: bool,
    /// The bytes that were mapped outside allocators, and the function that did so first.
    mapped: Option<(u64, Rc<str>)>,
}

impl BlindSpots {
    #[inline]
    pub(super) fn called(&mut self, signature: Signature) {
        let was_announced = std::mem::replace(&mut self.is_announced, signature == Signature::Announce);
        self.inlined += u64::from(was_announced && self.is_announced);
        self.seen += u64::from(matches!(signature, Signature::New(_)));
    }

    /// The running thread, which is in no allocator, has mapped anonymous memory.
    pub fn mapped(&mut self, bytes: u64, graph: &Graph, catalog: &mut Catalog) {
        let calls = graph.running_thread().into_iter().flat_map(|thread| graph.backtrace(thread)).take(32);
        let functions = calls.map(|call| graph.function_of(call.payer));
        let functions: Vec<_> = functions.map(|id| (catalog.name(id), catalog.object_name(id))).collect();
        // The dynamic linker maps variables, a new thread gets a stack, and allocators set themselves up.
        let is_expected = |(name, object): &(Rc<str>, String)| {
            let object = object.rsplit('/').next().unwrap_or_default();
            let is_allocator = name.contains("malloc") || name.trim_start_matches('_').starts_with("mi_");
            is_allocator
                || object.contains("malloc")
                || name.contains("pthread_create")
                || name.contains("libc_setup_tls")
        };
        let is_linker = functions.first().is_none_or(|(_, object)| object.contains("/ld-"));
        let user = functions.iter().find(|(name, _)| !["mmap", "brk", "mremap"].iter().any(|call| name.contains(call)));
        if let Some((name, _)) = user.filter(|_| !is_linker && !functions.iter().any(is_expected)) {
            self.mapped.get_or_insert((0, name.clone())).0 += bytes;
        }
    }

    /// A warning, if the program has mapped much memory by itself.
    pub fn take_warning(&mut self) -> Option<String> {
        let (bytes, function) = self.mapped.take().filter(|&(bytes, _)| bytes > MUCH_MAPPED)?;
        Some(format!(
            "the program mapped {} MiB by itself, first in {function}. The heap events do not cover that memory, \
             unless --alloc-fn names the function that hands it out",
            bytes >> 20
        ))
    }

    pub(super) fn unseen(&self, has_blocks: bool, catalog: &Catalog) -> Option<String> {
        if self.inlined > self.seen / 10 {
            Some("Rust's global allocator is inlined; put the #[global_allocator] in a crate of its own, and build without LTO".into())
        } else if self.unlocated > 0 {
            Some(format!("the addresses of {} blocks from posix_memalign could not be read", self.unlocated))
        } else if !has_blocks && !catalog.objects.images().any(has_allocator) {
            Some(
                "no allocator can be seen; keep the symbols of a static program, or name its allocator with --alloc-fn"
                    .into(),
            )
        } else {
            None
        }
    }
}
