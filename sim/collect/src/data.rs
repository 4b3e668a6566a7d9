//! Misses by the data that they touched, for `--data-sim`.

use crate::catalog::Catalog;
use crate::columns::ColumnSet;
use callgraph::profile::{Costs, DataCost, DataKind};
use callgraph::{FunctionId, Graph, Partition, Place};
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

/// `rdi`, `rsi`, `rdx` and `rax` at a transfer.
pub type Registers = [u64; 4];

/// A call to the allocator that has not returned.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    allocator: Allocator,
    size: u64,
    replaces: Option<GuestAddr>,
    site: Key,
    inner_result: u64,
}

impl Allocation {
    /// Whether it must see every return.
    pub fn watches_returns(&self) -> bool {
        self.allocator == Allocator::PosixMemalign
    }

    pub fn inner_call_returned(&mut self, [.., result]: Registers) {
        self.inner_result = result;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Global(ImageId, SymbolId),
    Stack(u32),
    Site(Option<(FunctionId, Place)>),
    Break,
    Anonymous,
}

/// One line of the report. That of an allocation site is named when it is written.
#[derive(Clone, Debug)]
struct Datum {
    kind: DataKind,
    name: String,
    site: Option<(FunctionId, Place)>,
    bytes: u64,
    blocks: u64,
}

/// What holds for a whole page outside heap blocks.
#[derive(Clone, Debug)]
struct Page {
    module: Option<Module>,
    /// Where a miss goes if no variable is there.
    datum: usize,
}

#[derive(Clone, Debug, Default)]
pub struct DataMisses {
    data: Vec<Datum>,
    by_key: FxHashMap<Key, usize>,
    by_file: FxHashMap<Arc<Path>, usize>,
    /// From its start to its end and datum.
    blocks: BTreeMap<GuestAddr, (GuestAddr, usize)>,
    stacks: BTreeMap<GuestAddr, (GuestAddr, u32)>,
    pages: FxHashMap<u64, Page>,
    is_helper: FxHashMap<FunctionId, bool>,
    misses: FxHashMap<(Partition, usize), Costs>,
}

impl DataMisses {
    /// The same data with no misses, for a child process.
    pub fn fork(&self) -> Self {
        Self { misses: FxHashMap::default(), ..self.clone() }
    }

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

    /// The program has entered an allocator's function.
    pub fn enter(
        &mut self,
        allocator: Allocator,
        registers: Registers,
        graph: &Graph,
        catalog: &mut Catalog,
    ) -> Option<Allocation> {
        let [first, second, third, _] = registers;
        let (size, replaces) = match allocator {
            Allocator::Free => return self.blocks.remove(&GuestAddr(first)).and(None),
            Allocator::Malloc => (first, None),
            Allocator::Calloc => (first.saturating_mul(second), None),
            Allocator::Realloc => (second, Some(GuestAddr(first))),
            Allocator::ReallocArray => (second.saturating_mul(third), Some(GuestAddr(first))),
            Allocator::Memalign => (second, None),
            Allocator::PosixMemalign => (third, None),
        };
        Some(Allocation { allocator, size, replaces, site: Key::Site(self.site(graph, catalog)), inner_result: 0 })
    }

    /// The nearest caller that does not allocate for others.
    fn site(&mut self, graph: &Graph, catalog: &mut Catalog) -> Option<(FunctionId, Place)> {
        let callers = || {
            let activations =
                graph.running_thread().into_iter().flat_map(|thread| graph.backtrace(thread)).take(DEEPEST_SITE);
            activations.filter_map(|activation| Some((graph.function_of(activation.payer), activation.site?)))
        };
        let mut is_helper = |id| *self.is_helper.entry(id).or_insert_with(|| is_helper(&catalog.name(id)));
        callers().find(|&(function, _)| !is_helper(function)).or_else(|| callers().next())
    }

    /// That function has returned.
    pub fn leave(&mut self, allocation: Allocation, [.., result]: Registers) {
        let start = GuestAddr(match allocation.allocator {
            Allocator::PosixMemalign if result as u32 == 0 => allocation.inner_result,
            Allocator::PosixMemalign => 0,
            _ => result,
        });
        if let Some(old) = allocation.replaces.filter(|_| start.0 != 0 || allocation.size == 0) {
            self.blocks.remove(&old);
        }
        let Some(end) = start.0.checked_add(allocation.size).map(GuestAddr).filter(|_| start.0 != 0) else { return };
        // Blocks that were freed unseen.
        self.blocks.extract_if(start..end, |_, _| true).for_each(drop);
        let datum = self.datum(allocation.site, || (DataKind::Heap, String::new(), 0));
        self.data[datum].bytes += allocation.size;
        self.data[datum].blocks += 1;
        self.blocks.insert(start, (end, datum));
    }

    fn datum(&mut self, key: Key, describe: impl FnOnce() -> (DataKind, String, u64)) -> usize {
        *self.by_key.entry(key).or_insert_with(|| {
            let (kind, name, bytes) = describe();
            let site = if let Key::Site(site) = key { site } else { None };
            self.data.push(Datum { kind, name, site, bytes, blocks: (kind != DataKind::Heap).into() });
            self.data.len() - 1
        })
    }

    pub fn charge(&mut self, address: GuestAddr, columns: ColumnSet, partition: Partition, space: &AddressSpace) {
        let block = self.blocks.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
        let datum = block.map(|(_, &(_, datum))| datum).unwrap_or_else(|| self.outside_blocks(address, space));
        let costs = self.misses.entry((partition, datum)).or_default();
        costs.resize(costs.len().max(columns.end()), 0);
        columns.add(costs, 1);
    }

    fn outside_blocks(&mut self, address: GuestAddr, space: &AddressSpace) -> usize {
        let number = address.0 >> PAGE_BITS;
        if !self.pages.contains_key(&number) {
            let page = self.page(address, space);
            self.pages.insert(number, page);
        }
        let Page { module, datum } = self.pages[&number].clone();
        let Some(module) = module else { return datum };
        let Some(variable) = module.image().variable_at(module.link_address(address)) else { return datum };
        self.datum(Key::Global(module.image().id(), variable.id()), || {
            (DataKind::Global, variable.name().unwrap_or_default(), variable.end().0 - variable.start().0)
        })
    }

    fn page(&mut self, address: GuestAddr, space: &AddressSpace) -> Page {
        let module = space.module_around(address).cloned();
        let thread = self.stacks.range(..=address).next_back().filter(|(_, (top, _))| address < *top);
        let stack = |this: &mut Self, thread| {
            this.datum(Key::Stack(thread), || (DataKind::Stack, format!("stack of thread {thread}"), 0))
        };
        let datum = match (&module, thread, space.region(address).map(|(_, content)| content)) {
            (Some(module), ..) => self.file(module.image().path().into()),
            (_, Some((_, &(_, thread))), _) => stack(self, thread),
            (.., Some(Content::Stack)) => stack(self, 1),
            (.., Some(Content::File(path))) => self.file(path.clone()),
            (.., Some(Content::Heap)) => {
                self.datum(Key::Break, || (DataKind::Other, "heap, outside any block".into(), 0))
            }
            _ => self.datum(Key::Anonymous, || (DataKind::Other, "anonymous memory".into(), 0)),
        };
        Page { module, datum }
    }

    fn file(&mut self, path: Arc<Path>) -> usize {
        *self.by_file.entry(path).or_insert_with_key(|path| {
            let name = path.to_string_lossy().into_owned();
            self.data.push(Datum { kind: DataKind::File, name, site: None, bytes: 0, blocks: 1 });
            self.data.len() - 1
        })
    }

    /// Takes the misses of one partition, or of all. Allocations on one line of one function come together.
    pub fn drain(&mut self, only: Option<Partition>, catalog: &mut Catalog) -> Vec<DataCost> {
        let misses = self.misses.extract_if(|(partition, _), _| only.is_none_or(|only| only == *partition));
        let cost = |((_, datum), costs): ((Partition, usize), Costs)| {
            let Datum { kind, ref name, site, bytes, blocks } = self.data[datum];
            let name = if kind == DataKind::Heap { site_name(site, catalog) } else { name.clone() };
            DataCost { kind, name, bytes, blocks, costs }
        };
        let mut costs: Vec<_> = misses.map(cost).collect();
        costs.sort_by(|a, b| (a.kind, &a.name, a.bytes).cmp(&(b.kind, &b.name, b.bytes)));
        costs.dedup_by(|next, kept| {
            let same = (next.kind, &next.name) == (kept.kind, &kept.name);
            if same {
                kept.costs.resize(kept.costs.len().max(next.costs.len()), 0);
                crate::ledger::add(&mut kept.costs, &next.costs);
                (kept.bytes, kept.blocks) = (kept.bytes + next.bytes, kept.blocks + next.blocks);
            }
            same
        });
        costs
    }
}

fn is_helper(name: &str) -> bool {
    let plain = callgraph::plain_name(name);
    HELPERS.iter().any(|prefix| plain.trim_start_matches('<').starts_with(prefix))
}

fn site_name(site: Option<(FunctionId, Place)>, catalog: &mut Catalog) -> String {
    let Some((function, place)) = site else { return "unknown caller".to_owned() };
    let name = catalog.name(function);
    match catalog.outermost_source(place) {
        Some((file, line)) => format!("{name} ({}:{line})", file.rsplit('/').next().unwrap_or_default()),
        None => format!("{name} ({:#x})", place.address()),
    }
}
