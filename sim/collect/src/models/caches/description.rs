//! How a profile's header describes the caches.

use cachemodel::{Caches, Tlbs};
use callgraph::profile::Header;

pub fn describe(caches: &Caches, tlbs: Option<&Tlbs>, header: &mut Header) {
    let levels = [("I1 cache", caches.i1), ("D1 cache", caches.d1), ("LL cache", caches.ll)];
    let levels = levels.into_iter().chain(caches.ml.map(|middle| ("ML cache", middle)));
    header.descriptions.extend(levels.map(|(key, level)| (key.to_owned(), level.description())));
    let tlbs = tlbs.into_iter().flat_map(|it| [("ITLB", it.itlb), ("DTLB", it.dtlb), ("STLB", it.stlb)]);
    header.descriptions.extend(tlbs.map(|(key, tlb)| (key.to_owned(), tlb.description())));
}
