//! Who has moved which line, and what the line holds.

use super::rounds::{Move, Party};
use crate::code::{Catalog, Naming};
use crate::models::owners::{OwnerId, Owners};
use callgraph::memory::SharedUse;
use callgraph::profile::{Costs, DataKind, Profile};
use callgraph::{Partition, Place, Symbols};
use events::{GuestAddr, ThreadNumber};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A profile lists so many lines, those with the most moves.
const MOST_LINES: usize = 1000;

#[derive(Clone, Copy, Debug)]
struct Entry {
    owner: OwnerId,
    /// Of the first of `bytes`, in the owner's block or variable.
    offset: Option<u64>,
    bytes: u64,
    writes: bool,
    /// False and true.
    moves: [u64; 2],
}

type Users = FxHashMap<(ThreadNumber, Place), Entry>;

#[derive(Default)]
pub struct Listing(FxHashMap<(Partition, GuestAddr), Users>);

impl Listing {
    pub fn add(&mut self, partition: Partition, moved: &Move, owners: &mut Owners, catalog: &Catalog) {
        let users = self.0.entry((partition, moved.party.2.line)).or_default();
        moved.rivals.iter().for_each(|&rival| _ = enter(users, rival, owners, catalog));
        enter(users, moved.party, owners, catalog).moves[usize::from(moved.is_true)] += 1;
    }

    pub fn clear(&mut self, only: Option<Partition>) {
        self.0.retain(|&(partition, _), _| only.is_some_and(|only| only != partition));
    }

    pub fn take(
        &mut self,
        partition: Partition,
        owners: &Owners,
        catalog: &mut Catalog,
        profile: &mut Profile,
    ) -> Vec<SharedUse> {
        let mut lines: Vec<_> = self.0.extract_if(|&(of, _), _| of == partition).collect();
        lines.sort_by_cached_key(|(key, users)| (Reverse(users.values().flat_map(|it| it.moves).sum::<u64>()), *key));
        let (process, names, mut uses) = (profile.header.pid.unwrap_or_default(), &mut profile.names, Vec::new());
        for ((_, line), users) in lines.into_iter().take(MOST_LINES) {
            let mut users = Vec::from_iter(users);
            users.sort_by_key(|&(key, _)| key);
            for ((thread, place), Entry { owner, offset, bytes, writes, moves: [false_shares, true_shares] }) in users {
                let data = owners.describe(owner, Costs::new(), catalog);
                let data = names.intern(&if data.kind == DataKind::Heap {
                    format!("block from {}", data.name)
                } else {
                    data.name
                });
                let mut naming = Naming::new(catalog);
                let function = naming.container(place);
                let (line, thread, location) = (line.0, thread.0, naming.location(function, place, names));
                uses.push(SharedUse {
                    process,
                    line,
                    thread,
                    data,
                    offset,
                    location,
                    bytes,
                    writes,
                    false_shares,
                    true_shares,
                });
            }
        }
        uses
    }
}

fn enter<'a>(
    users: &'a mut Users,
    (thread, place, touch): Party,
    owners: &mut Owners,
    catalog: &Catalog,
) -> &'a mut Entry {
    let first = touch.bytes.trailing_zeros();
    let mut locate = || owners.at(touch.line + first.into(), &catalog.objects.space);
    let entry = users.entry((thread, place)).or_insert_with(|| {
        let (owner, offset) = locate();
        Entry { owner, offset, bytes: touch.bytes, writes: false, moves: [0; 2] }
    });
    if first < entry.bytes.trailing_zeros() {
        (entry.owner, entry.offset) = locate();
    }
    entry.bytes |= touch.bytes;
    entry.writes |= touch.writes;
    entry
}
