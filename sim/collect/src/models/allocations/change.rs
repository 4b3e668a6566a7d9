//! What an allocator has done.

use callgraph::{CallSite, FunctionId, Place};
use events::{GuestAddr, ThreadNumber};
use rustc_hash::FxBuildHasher;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

pub type BlockMap<T> = HashMap<BlockKey, T, BuildHasherDefault<ByPage>>;

/// Names a live block. One that a program has carved out of another may begin at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockKey(u64);

/// Keeps the blocks of one page together in a table, so that the host's caches serve them as they serve the program.
#[derive(Default)]
pub struct ByPage(u64);

impl Hash for BlockKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let [page, whole] = [self.0 >> 12, self.0].map(|number| FxBuildHasher.hash_one(number));
        // The table goes by the low bits, and tells neighbours apart by the top seven.
        hasher.write_u64(((page >> 8) + self.0 % 4096 / 16) | whole << 57);
    }
}

impl Hasher for ByPage {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from_ne_bytes(*bytes.first_chunk().expect("a key writes one word"));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl BlockKey {
    const CARVED: u64 = 1 << 63;

    /// A block that a function has returned.
    pub fn returned(start: GuestAddr) -> Self {
        Self(start.0)
    }

    /// A block that a client request has announced.
    pub fn carved(start: GuestAddr) -> Self {
        Self(start.0 | Self::CARVED)
    }

    pub fn start(self) -> GuestAddr {
        GuestAddr(self.0 & !Self::CARVED)
    }
}

/// The function and instruction that asked for a block, past any that allocate on behalf of their callers.
pub type AllocationSite = (FunctionId, Place);

/// The numbers are small, since they index tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OriginId(pub u32);

/// Where blocks come from: one allocator, called through one chain of calls.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub id: OriginId,
    pub site: CallSite,
    /// `None` for a client request.
    pub allocator: Option<FunctionId>,
    pub user: AllocationSite,
    /// Whether collection was on at this call.
    pub is_collected: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct NewBlock {
    pub key: BlockKey,
    pub size: u64,
    pub origin: Origin,
}

/// With both blocks, one has been resized to the other.
#[derive(Clone, Copy, Debug)]
pub struct HeapChange {
    /// Instructions that the process has executed.
    pub time: u64,
    pub freed: Option<BlockKey>,
    pub made: Option<NewBlock>,
}

/// Is told what allocators do.
pub trait Watcher {
    fn heap_changed(&mut self, change: &HeapChange);

    /// The thread has entered or left its outermost call of an allocator.
    fn in_allocator(&mut self, thread: ThreadNumber, is_inside: bool);
}
