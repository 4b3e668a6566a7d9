//! The live blocks, and the account that each origin has of them.

use super::history::{History, Level};
use super::usage::{Tracked, Usage};
use crate::models::allocations::{BlockMap, HeapChange, NewBlock, Origin, OriginId};
use crate::options::HeapStyle;
use callgraph::CallSite;
use callgraph::memory::{Amount, BlockUse, HeapFigures, SHORT_LIFE, Snapshot};

#[derive(Clone, Copy, Debug)]
struct Block {
    size: u64,
    born: u64,
    origin: OriginId,
    tracked: Tracked,
}

/// What one origin has allocated in this part. Its `at_end` is what is live now.
#[derive(Clone, Debug)]
pub struct Account {
    pub origin: Origin,
    pub figures: HeapFigures,
    pub usage: BlockUse,
    /// The number of the peak that `figures.at_peak` is of. At any later one, the account was as it is now.
    peak: u64,
}

impl Account {
    /// Precedes every change, so that a new peak need not visit all accounts.
    fn catch_up(&mut self, peak: u64) -> &mut HeapFigures {
        if std::mem::replace(&mut self.peak, peak) != peak {
            self.figures.at_peak = self.figures.at_end;
        }
        &mut self.figures
    }
}

/// What the end of a part has taken.
pub struct Ended {
    pub accounts: Vec<Account>,
    /// Their stacks are the numbers of origins.
    pub snapshots: Vec<Snapshot>,
    pub peak_time: u64,
}

pub struct Blocks {
    style: HeapStyle,
    /// Those that were collected in this part.
    live: BlockMap<Block>,
    /// By origin.
    accounts: Vec<Option<Account>>,
    /// The origins that have an account.
    opened: Vec<OriginId>,
    level: Level,
    peak: Level,
    peaks: u64,
    history: History,
    pub usage: Option<Usage>,
}

impl Blocks {
    pub fn new(style: HeapStyle) -> Self {
        let (live, accounts, opened, level, peak) = Default::default();
        let (history, usage) = (History::new(style), (style == HeapStyle::Dhat).then(Usage::default));
        Self { style, live, accounts, opened, level, peak, peaks: 0, history, usage }
    }

    /// All that has been allocated in this part.
    pub fn total(&self) -> Amount {
        let mut total = Amount::default();
        self.accounts.iter().flatten().for_each(|account| total += account.figures.total);
        total
    }

    #[inline]
    pub fn change(&mut self, &HeapChange { time, freed, made }: &HeapChange) {
        let old = freed.and_then(|key| self.live.remove(&key));
        let made = made.filter(|made| made.origin.is_collected);
        if old.is_none() && made.is_none() {
            return;
        }
        old.inspect(|old| self.close(old, time, made.is_some()));
        if let Some(made) = made {
            self.open(made, old, time);
        }
        self.level.time = self.history.time(time);
        if self.level.bytes >= self.peak.bytes {
            (self.peak, self.peaks) = (self.level, self.peaks + 1);
        }
        let (accounts, opened) = (&self.accounts, &self.opened);
        self.history.note(self.level, || by_origin(opened, accounts, |figures| figures.at_end));
    }

    #[inline]
    fn close(&mut self, block: &Block, time: u64, is_resized: bool) {
        let Some(account) = &mut self.accounts[block.origin.0 as usize] else { return };
        let (lifetime, figures) = (time.saturating_sub(block.born), account.catch_up(self.peaks));
        figures.at_end = Amount { bytes: figures.at_end.bytes - block.size, blocks: figures.at_end.blocks - 1 };
        if !is_resized {
            figures.short_lived += if lifetime <= SHORT_LIFE { one(block.size) } else { Amount::default() };
            account.usage.lifetimes = account.usage.lifetimes.saturating_add(lifetime);
        }
        self.level.bytes -= block.size;
        self.level.overhead -= self.history.passed(block.size);
        self.usage.iter_mut().for_each(|usage| usage.remove(block.tracked));
    }

    #[inline]
    fn open(&mut self, NewBlock { key, size, origin }: NewBlock, old: Option<Block>, time: u64) {
        // A program that has overwritten the stream can claim any size.
        let size = size.clamp(u64::from(!matches!(self.style, HeapStyle::Massif(_))), 1 << 47);
        let (id, born) =
            old.filter(|_| self.style == HeapStyle::Dhat).map_or((origin.id, time), |old| (old.origin, old.born));
        let mut block = Block { size, born, origin: id, tracked: Tracked::default() };
        if let Some(usage) = &mut self.usage {
            // An allocator can drop blocks unseen, as an arena does.
            self.live.get(&key).inspect(|unseen| usage.remove(unseen.tracked));
            block.tracked = usage.add(key.start(), size, id, old.map(|old| old.size));
        }
        if let Some(unseen) = self.live.insert(key, block) {
            self.close(&Block { tracked: Tracked::default(), ..unseen }, time, false);
        }
        self.accounts.resize(self.accounts.len().max(id.0 as usize + 1), None);
        let account = self.accounts[id.0 as usize].get_or_insert_with(|| {
            self.opened.push(id);
            Account { origin, figures: HeapFigures::default(), usage: BlockUse::default(), peak: self.peaks }
        });
        let figures = account.catch_up(self.peaks);
        figures.total += one(size);
        figures.at_end += one(size);
        figures.grown += old.filter(|old| old.size < size).map_or(Amount::default(), |old| one(old.size));
        if figures.at_end.bytes >= figures.most.bytes {
            figures.most = figures.at_end;
        }
        self.level.bytes += size;
        self.level.overhead += self.history.passed(size);
    }

    /// Takes the accounts of the chosen sites. Their blocks are of no concern to later parts.
    pub fn end_part(&mut self, time: u64, is_chosen: impl Fn(CallSite) -> bool) -> Ended {
        for id in &self.opened {
            self.accounts[id.0 as usize].iter_mut().for_each(|account| _ = account.catch_up(self.peaks));
        }
        self.level.time = self.history.time(time);
        let at_peak = by_origin(&self.opened, &self.accounts, |figures| figures.at_peak);
        let at_end = by_origin(&self.opened, &self.accounts, |figures| figures.at_end);
        let (snapshots, peak_time) = (self.history.take((self.peak, at_peak), (self.level, at_end)), self.peak.time);
        let is_ended = |id: &OriginId| self.accounts[id.0 as usize].as_ref().is_none_or(|it| is_chosen(it.origin.site));
        for (_, block) in self.live.extract_if(|_, block| is_ended(&block.origin)).collect::<Vec<_>>() {
            self.level.bytes -= block.size;
            let usage = self.accounts[block.origin.0 as usize].as_mut().map(|account| &mut account.usage);
            usage
                .into_iter()
                .for_each(|it| it.lifetimes = it.lifetimes.saturating_add(time.saturating_sub(block.born)));
        }
        self.live.shrink_to_fit();
        let mut accounts = Vec::new();
        self.opened.retain(|id| {
            accounts.extend(self.accounts[id.0 as usize].take_if(|account| is_chosen(account.origin.site)));
            self.accounts[id.0 as usize].is_some()
        });
        if let Some(usage) = &self.usage {
            accounts.iter_mut().for_each(|account| usage.fill(account.origin.id, &mut account.usage));
        }
        let staying = self.opened.iter().flat_map(|id| &self.accounts[id.0 as usize]);
        self.peak.bytes = staying.map(|account| account.figures.at_peak.bytes).sum();
        Ended { accounts, snapshots, peak_time }
    }
}

fn one(bytes: u64) -> Amount {
    Amount { bytes, blocks: 1 }
}

fn by_origin(opened: &[OriginId], accounts: &[Option<Account>], amount: fn(&HeapFigures) -> Amount) -> Vec<(u32, u64)> {
    let bytes = |id: &OriginId| Some((id.0, amount(&accounts[id.0 as usize].as_ref()?.figures).bytes));
    opened.iter().filter_map(bytes).filter(|&(_, bytes)| bytes > 0).collect()
}
