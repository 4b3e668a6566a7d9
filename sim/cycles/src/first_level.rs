//! A first-level cache or TLB.

const HINTS: usize = 4096;
pub const MOST_ENTRIES: usize = 512;
/// Marks a key that a store or a prefetch has brought, and that nothing has waited for yet.
const UNREAD: u64 = 1 << 63;

/// The index of an entry, below [`MOST_ENTRIES`].
pub type Way = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Present,
    /// It may still be under way.
    Unread,
    Absent,
}

/// Holds the numbers of lines or pages, and replaces the least recently used of a set. Its owner counts the uses, from
/// 1, and passes that count as `now`.
#[derive(Clone, Debug)]
pub struct FirstLevel<const ENTRIES: usize, const WAYS: usize> {
    keys: [u64; ENTRIES],
    last_uses: [u64; ENTRIES],
    /// Where a key with these low bits was last found, which spares most hits a search. That is always in its set.
    hints: [Way; HINTS],
}

impl<const ENTRIES: usize, const WAYS: usize> Default for FirstLevel<ENTRIES, WAYS> {
    fn default() -> Self {
        const { assert!(ENTRIES.is_power_of_two() && ENTRIES <= MOST_ENTRIES) };
        let hints = std::array::from_fn(|key| (key * WAYS % ENTRIES) as Way);
        Self { keys: [u64::MAX; ENTRIES], last_uses: [0; ENTRIES], hints }
    }
}

impl<const ENTRIES: usize, const WAYS: usize> FirstLevel<ENTRIES, WAYS> {
    /// Does what [`Self::touch`] does for most keys that are present. `last` is `key`, or the next and so no hit.
    #[inline(always)]
    pub fn hit(&mut self, key: u64, last: u64, reads: bool, now: u64) -> Option<Way> {
        let way = usize::from(self.hints[key as usize % HINTS]) % ENTRIES;
        if (self.keys[way] ^ last) << u32::from(!reads) != 0 {
            return None;
        }
        self.last_uses[way] = now;
        Some(way as Way)
    }

    /// Uses an entry, and brings it in if it is absent.
    #[inline(always)]
    pub fn touch(&mut self, key: u64, reads: bool, now: u64) -> (Way, Found) {
        let (start, mut lowest) = (key as usize % (ENTRIES / WAYS) * WAYS, i64::MAX);
        for way in 0..WAYS {
            // An entry that has the key counts as older than any other.
            let is_it = (self.keys[start + way] ^ key) << 1 == 0;
            let last_use = std::hint::select_unpredictable(is_it, -1, self.last_uses[start + way] as i64);
            lowest = lowest.min(last_use * WAYS as i64 + way as i64);
        }
        let way = start + lowest as usize % WAYS;
        let found = match self.keys[way] ^ key {
            UNREAD if reads => Found::Unread,
            0 | UNREAD => Found::Present,
            _ => Found::Absent,
        };
        if found != Found::Present {
            self.keys[way] = if reads { key } else { key | UNREAD };
        }
        (self.last_uses[way], self.hints[key as usize % HINTS]) = (now, way as Way);
        (way as Way, found)
    }
}
