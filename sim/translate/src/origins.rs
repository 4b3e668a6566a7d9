//! Which code each head has been translated from, and whether that translation still holds.

use crate::linker::{EntryPoint, HeadId, Linker};
use crate::{CacheAddr, Environment};
use bitvec::vec::BitVec;
use events::GuestAddr;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

const PAGE_SHIFT: u32 = 12;

/// The bytes that a jump overwrites at the start of a body.
pub(crate) type BodyStart = [u8; 5];

type Heads = SmallVec<[HeadId; 4]>;

/// Some heads.
#[derive(Clone, Default)]
pub(crate) struct HeadSet(BitVec);

impl HeadSet {
    pub(crate) fn has(&self, head: HeadId) -> bool {
        self.0.get(head.0 as usize).is_some_and(|mark| *mark)
    }

    pub(crate) fn set(&mut self, head: HeadId, mark: bool) {
        if self.0.len() <= head.0 as usize {
            self.0.resize(head.0 as usize + 1, false);
        }
        self.0.set(head.0 as usize, mark);
    }
}

/// Translations that lead to the tracer until they are [revived](crate::CodeCache::revive).
#[doc(hidden)]
pub struct Suspended {
    pages: Vec<(u64, Heads)>,
    bodies: Vec<(HeadId, CacheAddr, BodyStart)>,
}

#[derive(Clone, Default)]
pub(crate) struct Origins {
    /// The heads translated from each page.
    pages: BTreeMap<u64, Heads>,
    /// Heads whose body has been overwritten by a jump to the tracer.
    pub(crate) stale: HeadSet,
}

fn pages_of(range: &Range<GuestAddr>) -> Range<u64> {
    range.start.0 >> PAGE_SHIFT..range.end.0.div_ceil(1 << PAGE_SHIFT)
}

impl Origins {
    /// `may_recur` is for a head that is translated again and again, as its code changes.
    pub(crate) fn add(&mut self, head: HeadId, Range { start, end }: Range<GuestAddr>, may_recur: bool) {
        for page in start.0 >> PAGE_SHIFT..=start.0.max(end.0.saturating_sub(1)) >> PAGE_SHIFT {
            let heads = self.pages.entry(page).or_default();
            if !may_recur || !heads.contains(&head) {
                heads.push(head);
            }
        }
    }

    /// Returns the body, unless there was none to forget. The first body of a head stays the place that branches
    /// lead to, so chains of jumps do not grow.
    pub(crate) fn forget(&mut self, head: HeadId, linker: &mut Linker) -> Option<CacheAddr> {
        let body = linker.address(head, EntryPoint::Body).filter(|_| !self.stale.has(head))?;
        let stub = linker.body_stub(head);
        linker.redirect(body, stub);
        self.stale.set(head, true);
        Some(body)
    }

    pub(crate) fn forget_range(&mut self, range: &Range<GuestAddr>, linker: &mut Linker) {
        self.take_pages(range).into_iter().flat_map(|(_, heads)| heads).for_each(|head| _ = self.forget(head, linker));
    }

    fn take_pages(&mut self, range: &Range<GuestAddr>) -> Vec<(u64, Heads)> {
        self.pages.extract_if(pages_of(range), |_, _| true).collect()
    }

    /// See [`crate::CodeCache::suspend`]. The linker has yet to commit.
    pub(crate) fn suspend(
        &mut self,
        ranges: &[(Range<GuestAddr>, bool)],
        read: impl Fn(CacheAddr) -> BodyStart,
        linker: &mut Linker,
    ) -> Vec<Suspended> {
        let kept: Vec<_> = ranges.iter().map(|(range, _)| self.take_pages(range)).collect();
        self.forget_range(&(GuestAddr(0)..GuestAddr(u64::MAX)), linker);
        let heads = |pages: &[(u64, Heads)]| pages.iter().flat_map(|(_, heads)| heads).copied().collect::<Vec<_>>();
        // A trace that has left the range in which it begins would need two of them back.
        for ((range, _), pages) in ranges.iter().zip(&kept) {
            for head in heads(pages) {
                if linker.key(head).is_none_or(|key| !range.contains(&key.address)) {
                    self.forget(head, linker);
                }
            }
        }
        let suspend = |(pages, &(_, is_in_place)): (Vec<_>, &(_, bool))| {
            if is_in_place {
                return Suspended { bodies: Vec::new(), pages };
            }
            let save = |head| self.forget(head, linker).map(|body| (head, body, read(body)));
            Suspended { bodies: heads(&pages).into_iter().filter_map(save).collect(), pages }
        };
        kept.into_iter().zip(ranges).map(suspend).collect()
    }

    pub(crate) fn revive(&mut self, code: Suspended, linker: &Linker, environment: &mut dyn Environment) {
        for (head, body, start) in code.bodies {
            if self.stale.has(head) && linker.address(head, EntryPoint::Body) == Some(body) {
                environment.write(body, &start);
                self.stale.set(head, false);
            }
        }
        code.pages.into_iter().for_each(|(page, heads)| self.pages.entry(page).or_default().extend(heads));
    }
}
