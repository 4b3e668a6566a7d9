//! Who pays for an instruction: a function at one depth of recursion, under certain callers, in one thread.

use crate::{FunctionId, Place};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The threads whose costs share a profile: one thread's number, or [`Partition::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition(pub u32);

impl Partition {
    /// The only partition, where threads are not kept apart.
    pub const ALL: Self = Self(0);
}

/// A function in one context, or one of its call sites while skipped code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Payer(u32);

impl Payer {
    /// How many values [`Self::way`] has.
    pub const WAYS: usize = 4;
    /// Pays where no calls are tracked. The symbol that contains an instruction is then charged for it.
    pub const NOBODY: Self = Self(0);
    /// Never pays, so it can mark an empty place in a table.
    pub const VACANT: Self = Self(u32::MAX);

    /// A hint for caches: the first few payers of a function, which run the same code, all have different ways.
    #[inline]
    pub fn way(self) -> usize {
        self.0 as usize % Self::WAYS
    }

    /// Whether two payers have the same way.
    #[inline]
    pub fn shares_way(self, other: Self) -> bool {
        ((self.0 ^ other.0) as usize).is_multiple_of(Self::WAYS)
    }

    /// A number that differs between payers.
    #[inline]
    pub fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize / Self::WAYS
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub function: FunctionId,
    pub partition: Partition,
    /// Open activations of the function below this one, up to its limit.
    pub level: u16,
    /// Nearest first.
    pub callers: SmallVec<[FunctionId; 2]>,
    /// Where all cost goes, while a skipped function runs.
    pub site: Option<Place>,
}

/// Numbers the contexts of a process.
#[derive(Debug)]
pub(crate) struct Contexts {
    /// Each context, and the payer that stands for it in a profile.
    contexts: Vec<(Context, Payer)>,
    payers: FxHashMap<Context, Payer>,
    /// The way of each function's next context.
    next_ways: Vec<u8>,
}

impl Contexts {
    pub fn new() -> Self {
        let function = FunctionId(u32::MAX);
        let nobody = Context { function, partition: Partition::ALL, level: 0, callers: SmallVec::new(), site: None };
        Self { contexts: vec![(nobody, Payer::NOBODY)], payers: FxHashMap::default(), next_ways: Vec::new() }
    }

    #[inline]
    pub fn get(&self, payer: Payer) -> &Context {
        &self.contexts[payer.index()].0
    }

    /// The payer without its site.
    #[inline]
    pub fn shown(&self, payer: Payer) -> Payer {
        self.contexts[payer.index()].1
    }

    /// The payer and the place that a profile shows for an instruction.
    #[inline]
    pub fn as_shown(&self, payer: Payer, place: Place) -> (Payer, Place) {
        (self.shown(payer), self.get(payer).site.unwrap_or(place))
    }

    pub fn root(&mut self, function: FunctionId, level: u16, partition: Partition) -> Payer {
        self.intern(Context { function, partition, level, callers: SmallVec::new(), site: None }, None)
    }

    /// The context of a function that `caller` calls, which remembers `callers` callers.
    pub fn callee(&mut self, caller: Payer, function: FunctionId, level: u16, callers: u16) -> Payer {
        let caller = self.get(caller);
        let nearest = Some(caller.function).filter(|&nearest| nearest != function);
        let callers = nearest.into_iter().chain(caller.callers.iter().copied()).take(callers.into()).collect();
        self.intern(Context { function, partition: caller.partition, level, callers, site: None }, None)
    }

    /// Who pays for a skipped function that `caller` calls from `site`.
    pub fn skipping(&mut self, caller: Payer, site: Place) -> Payer {
        match self.get(caller) {
            Context { site: Some(_), .. } => caller,
            context => self.intern(Context { site: Some(site), ..context.clone() }, Some(caller)),
        }
    }

    fn intern(&mut self, context: Context, shown: Option<Payer>) -> Payer {
        if let Some(&payer) = self.payers.get(&context) {
            return payer;
        }
        let way = shown.map_or_else(|| self.take_way(context.function), Payer::way);
        let payer = Payer((self.contexts.len() * Payer::WAYS + way) as u32);
        self.contexts.push((context.clone(), shown.unwrap_or(payer)));
        self.payers.insert(context, payer);
        payer
    }

    fn take_way(&mut self, function: FunctionId) -> usize {
        if self.next_ways.len() <= function.index() {
            self.next_ways.resize(function.index() + 1, 0);
        }
        let next = &mut self.next_ways[function.index()];
        usize::from(std::mem::replace(next, next.wrapping_add(1))) % Payer::WAYS
    }
}
