//! What one process has mapped where.

use crate::{GuestAddr, Image, LinkAddr, Symbol};
use address::RangeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// An image at the place where a process has loaded it.
#[derive(Clone, Debug)]
pub struct Module {
    image: Arc<Image>,
    /// Where link address 0 would be.
    base: GuestAddr,
}

impl Module {
    /// The module whose code is mapped at `range`, from `offset` in its file; `None` if no segment is stored there.
    pub fn new(image: Arc<Image>, range: &Range<GuestAddr>, offset: u64) -> Option<Self> {
        let base = range.start - image.code_address(offset, range.end - range.start)?.0;
        Some(Self { image, base })
    }

    /// Its file.
    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// The link address of a guest address.
    #[inline]
    pub fn link_address(&self, address: GuestAddr) -> LinkAddr {
        LinkAddr(address - self.base)
    }

    /// The guest address of a link address.
    #[inline]
    pub fn guest_address(&self, address: LinkAddr) -> GuestAddr {
        self.base + address.0
    }
}

/// What a range of memory holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// Memory that began as zeros.
    Anonymous,
    /// The main thread's stack.
    Stack,
    /// The memory below the program break.
    Heap,
    /// Part of a file, other than the code of an image.
    File(Arc<Path>),
    /// The code of an image.
    Code(Module),
}

/// The mappings of one process. A forked child gets a clone.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace {
    code: RangeMap<Module>,
    all: RangeMap<Content>,
}

impl AddressSpace {
    /// Records a mapping, which replaces whatever it covers.
    pub fn map(&mut self, range: Range<GuestAddr>, content: Content) {
        match &content {
            Content::Code(module) => self.code.insert(range.clone(), module.clone()),
            _ => self.code.remove(range.clone()),
        }
        self.all.insert(range, content);
    }

    /// Forgets a range.
    pub fn unmap(&mut self, range: Range<GuestAddr>) {
        self.code.remove(range.clone());
        self.all.remove(range);
    }

    /// What is left of the mapping that contains `address`.
    pub fn region(&self, address: GuestAddr) -> Option<(Range<GuestAddr>, &Content)> {
        self.all.get(address)
    }

    /// The module whose code is at `address`, and the link address there. `None` for generated code.
    pub fn code_at(&self, address: GuestAddr) -> Option<(&Module, LinkAddr)> {
        self.code.get(address).map(|(_, module)| (module, module.link_address(address)))
    }

    /// Every range that holds the code of an image, by address.
    pub fn modules(&self) -> impl Iterator<Item = (Range<GuestAddr>, &Module)> {
        self.code.iter()
    }

    /// The module that has `address` in any of its segments, `.bss` included. Takes time for each module.
    pub fn module_around(&self, address: GuestAddr) -> Option<&Module> {
        self.modules().map(|(_, module)| module).find(|it| it.image.extent().contains(&it.link_address(address)))
    }

    /// The global variable that contains `address`.
    pub fn variable_at(&self, address: GuestAddr) -> Option<(&Module, Symbol<'_>)> {
        let module = self.module_around(address)?;
        Some((module, module.image.variable_at(module.link_address(address))?))
    }
}
