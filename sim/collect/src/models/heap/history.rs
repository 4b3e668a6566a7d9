//! The live bytes over time, in a bounded number of snapshots.

use crate::options::{HeapStyle, MassifOptions, MassifTime};
use callgraph::memory::Snapshot;

/// About one for every few pixels of a plot.
const MOST_SNAPSHOTS: usize = 400;
/// Massif takes the allocator to round sizes up to this.
const ALIGNMENT: u64 = 16;

/// How much is live at one time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    pub time: u64,
    pub bytes: u64,
    pub overhead: u64,
}

/// Each origin's number, with its live bytes.
type ByOrigin = Vec<(u32, u64)>;

pub struct History {
    massif: Option<MassifOptions>,
    snapshots: Vec<Snapshot>,
    /// The least time between two. It grows whenever half of them have to go.
    interval: u64,
    due: u64,
    /// The latest level, unless it has a snapshot, and the most bytes since the last one.
    latest: Option<Level>,
    highest: u64,
    taken: usize,
    /// All bytes that have been allocated or freed, with their overhead.
    traffic: u64,
}

impl History {
    pub fn new(style: HeapStyle) -> Self {
        let massif = if let HeapStyle::Massif(options) = style { Some(options) } else { None };
        let snapshots = Vec::from_iter(massif.map(|_| Snapshot::default()));
        Self { massif, snapshots, interval: 0, due: 0, latest: None, highest: 0, taken: 1, traffic: 0 }
    }

    /// The time when the process has executed so many instructions.
    #[inline]
    pub fn time(&self, instructions: u64) -> u64 {
        match self.massif.map(|options| options.time_unit) {
            None | Some(MassifTime::Instructions) => instructions,
            Some(MassifTime::Milliseconds) => instructions / 1_000_000,
            Some(MassifTime::Bytes) => self.traffic,
        }
    }

    /// A block of this size has been allocated or freed. Returns its overhead.
    #[inline]
    pub fn passed(&mut self, size: u64) -> u64 {
        let Some(options) = self.massif else { return 0 };
        let overhead = options.heap_admin + (size.max(1).next_multiple_of(ALIGNMENT) - size);
        self.traffic = self.traffic.saturating_add(size + overhead);
        overhead
    }

    /// The level has changed.
    #[inline]
    pub fn note(&mut self, level: Level, by_origin: impl FnOnce() -> ByOrigin) {
        if level.time >= self.due {
            return self.add(level, by_origin);
        }
        (self.latest, self.highest) = (Some(level), self.highest.max(level.bytes));
    }

    #[cold]
    fn add(&mut self, level: Level, by_origin: impl FnOnce() -> ByOrigin) {
        // Without this, a plot would show an earlier level for all the time in which nothing changed.
        if let Some(latest) = self.latest.take().filter(|_| level.time > self.due + self.interval) {
            self.push(latest, None);
        }
        self.taken += 1;
        let is_detailed = self.massif.is_some_and(|options| self.taken.is_multiple_of(options.detailed_freq));
        self.push(level, is_detailed.then(by_origin));
        // The peak and the end take two more.
        if self.snapshots.len() + 3 >= self.massif.map_or(MOST_SNAPSHOTS, |options| options.max_snapshots) {
            self.thin();
        }
        self.due = level.time.saturating_add(self.interval);
    }

    fn push(&mut self, Level { time, bytes, overhead }: Level, by_stack: Option<ByOrigin>) {
        let highest = std::mem::take(&mut self.highest).max(bytes);
        self.snapshots.push(Snapshot { time, bytes, highest, overhead, by_stack });
    }

    /// Keeps the first, and then the last of each longer interval.
    fn thin(&mut self) {
        let (start, end) = (self.snapshots[0].time, self.snapshots[self.snapshots.len() - 1].time);
        self.interval = (end - start) / (self.snapshots.len() as u64 / 2) + 1;
        let mut rest = self.snapshots.split_off(1);
        rest.dedup_by(|next, kept| {
            let is_alike = (next.time - start) / self.interval == (kept.time - start) / self.interval;
            if is_alike {
                let highest = kept.highest.max(next.highest);
                if next.by_stack.is_some() || kept.by_stack.is_none() {
                    std::mem::swap(kept, next);
                }
                kept.highest = highest;
            }
            is_alike
        });
        self.snapshots.append(&mut rest);
    }

    /// Takes all snapshots, with one of the peak and one of the end.
    pub fn take(&mut self, (peak, at_peak): (Level, ByOrigin), (end, at_end): (Level, ByOrigin)) -> Vec<Snapshot> {
        self.latest.take().into_iter().for_each(|latest| self.push(latest, None));
        self.push(end, self.massif.map(|_| at_end));
        let mut snapshots = std::mem::take(&mut self.snapshots);
        if self.massif.is_some() && peak.bytes > 0 {
            let is_before = |it: &&Snapshot| it.time < peak.time || it.time == peak.time && it.bytes <= peak.bytes;
            let place = snapshots[..snapshots.len() - 1].iter().take_while(is_before).count();
            let Level { time, bytes, overhead } = peak;
            snapshots.insert(place, Snapshot { time, bytes, highest: bytes, overhead, by_stack: Some(at_peak) });
        }
        (self.interval, self.due) = (0, 0);
        snapshots
    }
}
