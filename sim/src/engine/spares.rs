//! Hands the arena of a process that has ended, with its translations, to the next process of the same program.
//!
//! Addresses are fixed, so that process is likely to map the same files at the same places. The code of a file that is
//! not mapped yet is suspended, and revived when the file is mapped as it was.
//!
//! A program that has no such *spare* arena gets a copy of another's, for the dynamic linker and the C library in it.

use super::Engine;
use crate::port::Port;
use crate::process::Process;
use crate::space::{Content, FileId, Region};
use events::{GuestAddr, Observer};
use std::any::Any;
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use translate::{Arena, CodeCache, Mode, Suspended};

/// How much memory the spares may take, beside the largest.
const MOST_BYTES: u64 = 32 << 20;

/// Larger translations are mostly of a program's own code, and not worth a copy.
const MOST_COPIED: usize = 1 << 20;

/// Code that is exactly as it is in one version of a file.
#[derive(Clone)]
struct Source {
    range: Range<GuestAddr>,
    content: Content,
    /// The file's size, and the times of its last changes.
    version: [i64; 5],
}

impl Source {
    fn covers(&self, old: &Self) -> bool {
        (&old.content, old.version) == (&self.content, self.version)
            && self.range.start <= old.range.start
            && old.range.end <= self.range.end
    }
}

/// What one process's translations have been made from.
#[derive(Default)]
pub(super) struct Sources {
    /// Its executable.
    program: Option<FileId>,
    mapped: Vec<Source>,
    /// What an earlier process had mapped, and this one has not yet.
    expected: Vec<(Source, Suspended)>,
}

impl Sources {
    fn has(&self, old: &Source) -> bool {
        self.mapped.iter().any(|new| new.covers(old))
    }

    /// The translations have been thrown away.
    pub(super) fn expect_nothing(&mut self) {
        self.expected.clear();
    }

    /// The code in `range` has gone or changed.
    pub(super) fn forget(&mut self, range: &Range<GuestAddr>) {
        self.mapped.retain_mut(|source| {
            if source.range.start < range.end {
                source.range.end = source.range.end.min(range.start);
            }
            !source.range.is_empty()
        });
    }
}

pub(crate) struct Spare {
    port: Rc<Port>,
    cache: CodeCache,
    /// The observer's.
    traces: Box<dyn Any>,
    sources: Sources,
    bytes: u64,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct Spares(Vec<Spare>);

impl Spares {
    pub(crate) fn add(&mut self, spare: Spare) {
        self.0.push(spare);
        loop {
            let (sizes, indices) = (self.0.iter().map(|spare| spare.bytes), 0..self.0.len());
            let largest = indices.max_by_key(|&index| self.0[index].bytes).unwrap_or(0);
            if sizes.sum::<u64>() - self.0[largest].bytes <= MOST_BYTES {
                return;
            }
            self.0.remove(usize::from(largest == 0));
        }
    }

    /// An arena at this place that has served this program.
    pub(crate) fn find(&self, program: Option<FileId>, arena: Arena) -> Option<Rc<Port>> {
        let fits = |spare: &&Spare| spare.sources.program == program && spare.port.arena == arena;
        self.0.iter().rfind(fits).map(|spare| spare.port.clone())
    }
}

impl Engine {
    /// Ends the engine of a process that has left its program, once its observer has been told of that.
    pub(crate) fn retire(self, observer: &mut dyn Observer) -> Option<Spare> {
        let Self { port, cache, sources, started: true, .. } = self else { return None };
        // The tables that describe code take about five times as much as the code.
        let bytes = port.trim()? + 5 * cache.size() as u64;
        Some(Spare { port, cache, traces: observer.take_traces()?, sources, bytes })
    }

    pub(crate) fn program(&self) -> Option<FileId> {
        self.sources.program
    }
}

impl Process {
    /// Readies a new engine for `program`, with the translations in its arena if that is a spare one. What the
    /// process has mapped should have been noted by now.
    pub(crate) fn take_over(&mut self, program: Option<FileId>, spares: &mut Spares) {
        let engine = &mut self.engine;
        engine.sources.program = program;
        let Some(Spare { cache, traces, sources, .. }) =
            spares.0.extract_if(.., |spare| Rc::ptr_eq(&spare.port, &engine.port)).next()
        else {
            return;
        };
        engine.cache = cache;
        if engine.cache.mode().layout == self.observer.layout() {
            self.go_on_with(traces, &sources.mapped);
        }
    }

    /// Fills an empty cache from a spare, if one has the code at `entry`.
    pub(super) fn copy_spare(&mut self, entry: GuestAddr, mode: Mode, spares: &Spares) {
        let Engine { port, sources, .. } = &self.engine;
        let fits = |spare: &&Spare| {
            let is_alike = spare.port.arena == port.arena && spare.cache.mode() == mode;
            let has_entry = spare.sources.mapped.iter().any(|old| old.range.contains(&entry) && sources.has(old));
            is_alike && has_entry && spare.cache.has_trace(entry) && spare.cache.size() <= MOST_COPIED
        };
        let (Some(spare), port) = (spares.0.iter().rfind(fits), port.clone()) else { return };
        let Some(traces) = self.observer.copy_traces(&*spare.traces) else { return };
        let copy = |part| port.memory.copy_from(&spare.port.memory, part);
        self.with_cache(|cache, environment| *cache = spare.cache.duplicate(copy, environment));
        self.go_on_with(traces, &spare.sources.mapped);
    }

    /// Starts the engine with the translations in its cache, which another process has made from `sources`.
    fn go_on_with(&mut self, traces: Box<dyn Any>, sources: &[Source]) {
        let (port, engine) = (self.engine.port.clone(), &mut self.engine);
        engine.stream.restart(engine.cache.mode().layout);
        engine.started = true;
        self.observer.restart_with(traces);
        let ranges: Vec<_> = sources.iter().map(|old| (old.range.clone(), self.engine.sources.has(old))).collect();
        let code = self.with_cache(|cache, environment| cache.suspend(&ranges, |at| port.code(at), environment));
        self.engine.sources.expected = sources.iter().cloned().zip(code).collect();
        self.revive_code();
    }

    /// A file has just been mapped, and the observer told.
    pub(crate) fn note_source(&mut self, range: Range<GuestAddr>, region: &Region, file: &Metadata) {
        if !region.is_volatile() && self.engine.breakpoints.is_none() {
            let version = [file.size() as i64, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
            self.engine.sources.mapped.push(Source { range, content: region.content.clone(), version });
            self.revive_code();
        }
    }

    /// The process has been forked from one with this engine.
    pub(crate) fn inherit_sources(&mut self, parent: &Engine) {
        self.engine.sources.mapped.clone_from(&parent.sources.mapped);
    }

    fn revive_code(&mut self) {
        let Sources { mapped, expected, .. } = &mut self.engine.sources;
        let is_back = |(old, _): &mut (Source, Suspended)| mapped.iter().any(|new| new.covers(old));
        for (old, code) in expected.extract_if(.., is_back).collect::<Vec<_>>() {
            self.observer.reuse_traces(old.range);
            self.with_cache(|cache, environment| cache.revive(code, environment));
        }
    }
}
