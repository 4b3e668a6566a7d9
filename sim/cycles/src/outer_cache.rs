//! A cache or TLB beyond the first, whose shape the compiler knows.

/// It replaces the least recently used entry of a set.
#[derive(Clone, Debug)]
pub struct OuterCache<const ENTRIES: usize, const WAYS: usize> {
    /// The tags of each set, newest first. None is 0.
    sets: Vec<[u32; WAYS]>,
}

impl<const ENTRIES: usize, const WAYS: usize> Default for OuterCache<ENTRIES, WAYS> {
    fn default() -> Self {
        Self { sets: vec![[0; WAYS]; ENTRIES / WAYS] }
    }
}

impl<const ENTRIES: usize, const WAYS: usize> OuterCache<ENTRIES, WAYS> {
    /// Returns whether the line or page with this number was present.
    #[inline(always)]
    pub fn access(&mut self, key: u64) -> bool {
        let (set, tag) = (&mut self.sets[key as usize % (ENTRIES / WAYS)], !(key / (ENTRIES / WAYS) as u64) as u32);
        // `carried` moves down the set until it is the tag again; from there on, every way keeps its own.
        let mut carried = std::mem::replace(&mut set[0], tag);
        for way in &mut set[1..] {
            let (own, is_found) = (*way, carried == tag);
            *way = std::hint::select_unpredictable(is_found, own, carried);
            carried = std::hint::select_unpredictable(is_found, carried, own);
        }
        carried == tag
    }
}
