//! The blocks that a program announces with Valgrind's client requests.

use super::change::{BlockKey, HeapChange, NewBlock, Origin, Watcher};
use events::{GuestAddr, Request};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const MALLOCLIKE_BLOCK: u64 = 0x1301;
const FREELIKE_BLOCK: u64 = 0x1302;
const CREATE_MEMPOOL: u64 = 0x1303;
const DESTROY_MEMPOOL: u64 = 0x1304;
const MEMPOOL_ALLOC: u64 = 0x1305;
const MEMPOOL_FREE: u64 = 0x1306;
const MEMPOOL_TRIM: u64 = 0x1307;
const MOVE_MEMPOOL: u64 = 0x1308;
const MEMPOOL_CHANGE: u64 = 0x1309;
const MEMPOOL_EXISTS: u64 = 0x130a;
const RESIZEINPLACE_BLOCK: u64 = 0x130b;

/// By the address that stands for each pool: the sizes of its blocks.
#[derive(Clone, Debug, Default)]
pub struct Pools(FxHashMap<u64, BTreeMap<GuestAddr, u64>>);

impl Pools {
    /// Returns the answer, if the request is one of these.
    pub fn request(
        &mut self,
        Request { code, arguments: [first, second, third, fourth, _] }: Request,
        time: u64,
        mut origin: impl FnMut() -> Option<Origin>,
        watcher: &mut impl Watcher,
    ) -> Option<u64> {
        let mut tell = |freed: Option<GuestAddr>, made: Option<(GuestAddr, u64)>| {
            let made = made.filter(|(start, _)| start.0 != 0);
            let made =
                made.and_then(|(start, size)| Some(NewBlock { key: BlockKey::carved(start), size, origin: origin()? }));
            watcher.heap_changed(&HeapChange { time, freed: freed.map(BlockKey::carved), made });
        };
        let (block, in_pool) = (GuestAddr(first), GuestAddr(second));
        match code {
            MALLOCLIKE_BLOCK => tell(None, Some((block, second))),
            RESIZEINPLACE_BLOCK => tell(Some(block), Some((block, third))),
            FREELIKE_BLOCK => tell(Some(block), None),
            CREATE_MEMPOOL => _ = self.0.entry(first).or_default(),
            MEMPOOL_EXISTS => return Some(self.0.contains_key(&first).into()),
            MOVE_MEMPOOL => self.0.remove(&first).into_iter().for_each(|pool| _ = self.0.insert(second, pool)),
            DESTROY_MEMPOOL => {
                self.0.remove(&first).into_iter().flatten().for_each(|(start, _)| tell(Some(start), None))
            }
            MEMPOOL_ALLOC => {
                self.0.entry(first).or_default().insert(in_pool, third);
                tell(None, Some((in_pool, third)));
            }
            MEMPOOL_FREE => {
                self.0.get_mut(&first)?.remove(&in_pool);
                tell(Some(in_pool), None);
            }
            MEMPOOL_CHANGE => {
                let pool = self.0.get_mut(&first)?;
                pool.remove(&in_pool);
                pool.insert(GuestAddr(third), fourth);
                tell(Some(in_pool), Some((GuestAddr(third), fourth)));
            }
            MEMPOOL_TRIM => {
                let is_outside =
                    |&start: &GuestAddr, size: &mut u64| start + *size <= in_pool || in_pool + third <= start;
                self.0.get_mut(&first)?.extract_if(.., is_outside).for_each(|(start, _)| tell(Some(start), None));
            }
            _ => return None,
        }
        Some(0)
    }
}
