//! Reads the program's code, and stands for the world to the translator.

use crate::os::PAGE;
use crate::os::memory::ForcedMemory;
use crate::port::Port;
use crate::space::{Space, page_down};
use events::{GuestAddr, Observer, Tag, Trace};
use std::ops::Range;
use translate::{CacheAddr, Environment, Fetched};

const CACHED_PAGES: usize = 512;

type Page = Box<[u8; PAGE as usize]>;

pub(crate) struct Code {
    pub(crate) memory: ForcedMemory,
    /// Pages that cannot change unannounced, each in the place that its address picks.
    pages: Vec<Option<(GuestAddr, Page)>>,
}

impl Code {
    pub(crate) fn new(memory: ForcedMemory) -> Self {
        Self { memory, pages: vec![None; CACHED_PAGES] }
    }

    pub(crate) fn forget(&mut self, range: &Range<GuestAddr>) {
        let starts = page_down(range.start)..range.end;
        self.pages.iter_mut().for_each(|page| drop(page.take_if(|(start, _)| starts.contains(start))));
    }

    pub(crate) fn fetch(&mut self, space: &Space, address: GuestAddr, buffer: &mut [u8]) -> Fetched {
        let mut fetched = Fetched { length: 0, volatile: false };
        while fetched.length < buffer.len() {
            let from = address + fetched.length as u64;
            let Some((_, region)) = space.find(from).filter(|(_, region)| region.is_executable()) else { break };
            let rest = &mut buffer[fetched.length..];
            let length = rest.len().min((PAGE - from.0 % PAGE) as usize);
            let read = if region.is_volatile() {
                self.memory.read(from, &mut rest[..length])
            } else {
                self.cached(from, &mut rest[..length])
            };
            if read == 0 {
                break;
            }
            fetched = Fetched { length: fetched.length + read, volatile: fetched.volatile || region.is_volatile() };
        }
        fetched
    }

    fn cached(&mut self, address: GuestAddr, buffer: &mut [u8]) -> usize {
        let (start, slot) = (page_down(address), &mut self.pages[(address.0 / PAGE) as usize % CACHED_PAGES]);
        if slot.as_ref().is_none_or(|(cached, _)| *cached != start) {
            let mut page = slot.take().map_or_else(|| Box::new([0; PAGE as usize]), |(_, page)| page);
            *slot = (self.memory.read(start, &mut *page) == page.len()).then_some((start, page));
        }
        slot.as_ref().map_or(0, |(_, page)| {
            buffer.copy_from_slice(&page[(address - start) as usize..][..buffer.len()]);
            buffer.len()
        })
    }
}

pub(crate) struct Surroundings<'a> {
    pub(crate) code: &'a mut Code,
    pub(crate) space: &'a Space,
    pub(crate) port: &'a Port,
    pub(crate) observer: &'a mut dyn Observer,
}

impl Environment for Surroundings<'_> {
    fn fetch(&mut self, address: GuestAddr, buffer: &mut [u8]) -> Fetched {
        self.code.fetch(self.space, address, buffer)
    }

    fn write(&mut self, address: CacheAddr, bytes: &[u8]) {
        self.port.memory.write(self.port.arena.offset(address).expect("the translator writes within the arena"), bytes);
    }

    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool {
        self.observer.is_local_jump(from, to)
    }

    fn is_stub(&mut self, address: GuestAddr) -> bool {
        self.observer.is_stub(address)
    }

    fn folds_stub(&mut self, call: GuestAddr, stub: GuestAddr) -> bool {
        self.observer.folds_stub(call, stub)
    }

    fn carried(&mut self, start: GuestAddr, transfer: events::Transfer) -> events::Carried {
        self.observer.carried(start, transfer)
    }

    fn inspects(&mut self, address: GuestAddr) -> bool {
        self.observer.inspects(address)
    }

    fn code_of_next_trace(&mut self, code: &[u8]) {
        self.observer.code_of_next_trace(code);
    }

    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        self.observer.define(trace, tags);
    }
}
