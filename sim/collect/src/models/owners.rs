//! Which variable, stack, file or heap block each address belongs to.

use super::allocations::{AllocationSite, HeapChange};
use crate::code::Catalog;
use callgraph::profile::{Costs, DataCost, DataKind};
use events::GuestAddr;
use loader::{AddressSpace, Content, ImageId, Module, SymbolId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const PAGE_BITS: u32 = 12;
/// A thread's stack is taken to be no larger, even within a larger mapping.
const LARGEST_STACK: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OwnerId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Global(ImageId, SymbolId),
    Stack(u32),
    Site(AllocationSite),
    Break,
    Anonymous,
}

/// What misses are charged to, and one line of the report.
/// The line of an allocation site is named when it is written.
#[derive(Clone, Debug)]
struct Owner {
    kind: DataKind,
    name: String,
    site: Option<AllocationSite>,
    bytes: u64,
    blocks: u64,
}

/// What holds for a whole page outside heap blocks.
#[derive(Clone, Debug)]
struct Page {
    module: Option<Module>,
    /// Where a miss goes if no variable is there.
    owner: OwnerId,
}

#[derive(Clone, Debug, Default)]
pub struct Owners {
    owners: Vec<Owner>,
    by_key: FxHashMap<Key, OwnerId>,
    by_file: FxHashMap<Arc<Path>, OwnerId>,
    /// From its start to its end and owner. A program's own allocator can put blocks inside another, which a range map
    /// would cut up for good.
    blocks: BTreeMap<GuestAddr, (GuestAddr, OwnerId)>,
    /// From its lowest address to its top and thread.
    stacks: BTreeMap<GuestAddr, (GuestAddr, u32)>,
    pages: FxHashMap<u64, Page>,
}

impl Owners {
    /// Whatever was in `range` is gone.
    pub fn remapped(&mut self, range: Range<GuestAddr>) {
        self.stacks.retain(|start, _| !range.contains(start));
        self.pages.retain(|page, _| !range.contains(&GuestAddr(page << PAGE_BITS)));
    }

    pub fn exec(&mut self) {
        (self.blocks, self.stacks, self.pages) = Default::default();
    }

    pub fn add_stack(&mut self, thread: u32, top: GuestAddr, space: &AddressSpace) {
        if let Some((region, _)) = space.region(top - 1) {
            let bottom = region.start.max(GuestAddr(top.0.saturating_sub(LARGEST_STACK)));
            self.remapped(bottom..top);
            self.stacks.insert(bottom, (top, thread));
        }
    }

    pub fn heap_changed(&mut self, change: &HeapChange) {
        change.freed.into_iter().for_each(|key| _ = self.blocks.remove(&key.start()));
        if let Some(block) = change.made {
            let start = block.key.start();
            self.allocate(start..GuestAddr(start.0.saturating_add(block.size)), block.origin.user);
        }
    }

    fn allocate(&mut self, block: Range<GuestAddr>, site: AllocationSite) {
        // Blocks that were freed unseen.
        self.blocks.extract_if(block.clone(), |_, _| true).for_each(drop);
        let owner = self.intern(Key::Site(site), || (DataKind::Heap, String::new(), 0));
        self.owners[owner.0].bytes += block.end - block.start;
        self.owners[owner.0].blocks += 1;
        self.blocks.insert(block.start, (block.end, owner));
    }

    /// The owner of an address, and its offset in the block or variable if it is in one.
    pub fn at(&mut self, address: GuestAddr, space: &AddressSpace) -> (OwnerId, Option<u64>) {
        let block = self.blocks.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
        let in_block = block.map(|(&start, &(_, owner))| (owner, Some(address - start)));
        in_block.unwrap_or_else(|| self.outside_blocks(address, space))
    }

    /// An owner's line in a profile.
    pub fn describe(&self, owner: OwnerId, costs: Costs, catalog: &mut Catalog) -> DataCost {
        let Owner { kind, ref name, site, bytes, blocks } = self.owners[owner.0];
        let name = site.map_or_else(|| name.clone(), |site| site_name(site, catalog));
        DataCost { kind, name, bytes, blocks, costs }
    }

    fn intern(&mut self, key: Key, describe: impl FnOnce() -> (DataKind, String, u64)) -> OwnerId {
        *self.by_key.entry(key).or_insert_with(|| {
            let (kind, name, bytes) = describe();
            let site = if let Key::Site(site) = key { Some(site) } else { None };
            self.owners.push(Owner { kind, name, site, bytes, blocks: (kind != DataKind::Heap).into() });
            OwnerId(self.owners.len() - 1)
        })
    }

    fn outside_blocks(&mut self, address: GuestAddr, space: &AddressSpace) -> (OwnerId, Option<u64>) {
        let number = address.0 >> PAGE_BITS;
        if !self.pages.contains_key(&number) {
            let page = self.page(address, space);
            self.pages.insert(number, page);
        }
        let Page { module, owner } = self.pages[&number].clone();
        let Some(module) = module else { return (owner, None) };
        let Some(variable) = module.image().variable_at(module.link_address(address)) else { return (owner, None) };
        let owner = self.intern(Key::Global(module.image().id(), variable.id()), || {
            (DataKind::Global, variable.name().unwrap_or_default(), variable.end().0 - variable.start().0)
        });
        (owner, Some(module.link_address(address).0 - variable.start().0))
    }

    fn page(&mut self, address: GuestAddr, space: &AddressSpace) -> Page {
        let module = space.module_around(address).cloned();
        let thread = self.stacks.range(..=address).next_back().filter(|(_, (top, _))| address < *top);
        let stack = |this: &mut Self, thread| {
            this.intern(Key::Stack(thread), || (DataKind::Stack, format!("stack of thread {thread}"), 0))
        };
        let owner = match (&module, thread, space.region(address).map(|(_, content)| content)) {
            (Some(module), ..) => self.file(module.image().path().into()),
            (_, Some((_, &(_, thread))), _) => stack(self, thread),
            (.., Some(Content::Stack)) => stack(self, 1),
            (.., Some(Content::File(path))) => self.file(path.clone()),
            (.., Some(Content::Heap)) => {
                self.intern(Key::Break, || (DataKind::Other, "heap, outside any block".into(), 0))
            }
            _ => self.intern(Key::Anonymous, || (DataKind::Other, "anonymous memory".into(), 0)),
        };
        Page { module, owner }
    }

    fn file(&mut self, path: Arc<Path>) -> OwnerId {
        *self.by_file.entry(path).or_insert_with_key(|path| {
            let name = path.to_string_lossy().into_owned();
            self.owners.push(Owner { kind: DataKind::File, name, site: None, bytes: 0, blocks: 1 });
            OwnerId(self.owners.len() - 1)
        })
    }
}

fn site_name((function, place): AllocationSite, catalog: &mut Catalog) -> String {
    let name = catalog.name(function);
    match catalog.objects.outermost_source(place) {
        Some((file, line)) => format!("{name} ({}:{line})", file.rsplit('/').next().unwrap_or_default()),
        None => format!("{name} ({:#x})", place.address()),
    }
}
