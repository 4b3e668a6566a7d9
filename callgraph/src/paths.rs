//! Chains of calls that are remembered, so that costs can be charged to them after they have ended.
//!
//! A *path* has each of its calls once, however often a recursion repeats it. The number of paths thus follows the
//! program's code rather than the length of the run.

use crate::arcs::Arcs;
use crate::build::HarvestedCall;
use crate::context::Contexts;
use crate::profile::Costs;
use crate::rows::{add_costs, trimmed};
use crate::shadow::Frame;
use crate::{Payer, Place};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Names a path. A path has a greater number than those that it begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(u32);

impl PathId {
    pub(crate) const UNKNOWN: Self = Self(0);
    pub(crate) const EMPTY: Self = Self(1);
    const FIRST: u32 = 2;
}

/// An instruction, as a profile shows it, at the end of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// The calls that led to its function.
    pub path: PathId,
    /// That function.
    pub payer: Payer,
    /// The instruction.
    pub place: Place,
    /// The whole stack, if those are recorded.
    pub(crate) node: u32,
}

/// A call as a profile shows it. Engines differ in the arcs through which they pass a linker stub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Call {
    caller: Payer,
    site: Place,
    callee: Payer,
    target: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct CallId(u32);

/// The paths of one process.
#[derive(Debug, Default)]
pub struct Paths {
    calls: Vec<Call>,
    call_ids: FxHashMap<Call, CallId>,
    by_arc: Vec<Option<CallId>>,
    /// Each path as a shorter one and a call.
    paths: Vec<(PathId, CallId)>,
    extensions: FxHashMap<(PathId, CallId), PathId>,
    charged: BTreeMap<PathId, Costs>,
}

impl Paths {
    /// The caller and the instruction of a path's last call, and the path before that.
    pub fn last_call(&self, path: PathId) -> Option<(Payer, Place, PathId)> {
        let (before, call) = self.split(path)?;
        let Call { caller, site, .. } = self.calls[call.0 as usize];
        Some((caller, site, before))
    }

    /// A site's own payer and instruction, and then those of the calls that led to it.
    pub fn callers(&self, site: CallSite) -> impl Iterator<Item = (Payer, Place)> {
        let chain = std::iter::successors(Some((site.payer, site.place, site.path)), |it| self.last_call(it.2));
        chain.map(|(payer, place, _)| (payer, place))
    }

    fn split(&self, path: PathId) -> Option<(PathId, CallId)> {
        self.paths.get(path.0.wrapping_sub(PathId::FIRST) as usize).copied()
    }

    /// `place` in the newest of `frames`. Only the frames that are new since the last time are looked at.
    #[inline]
    pub(crate) fn site(
        &mut self,
        frames: &mut [Frame],
        place: Place,
        arcs: &Arcs,
        contexts: &Contexts,
    ) -> Option<CallSite> {
        let known = frames.iter().rposition(|frame| frame.path != PathId::UNKNOWN)?;
        let mut path = frames[known].path;
        for frame in &mut frames[known + 1..] {
            if let Some(details) = arcs.details.get(frame.arc.index()).filter(|details| !details.hidden) {
                let call = self.by_arc.get(frame.arc.index()).copied().flatten().unwrap_or_else(|| {
                    let (caller, site) = contexts.as_shown(details.caller, details.site);
                    self.add_call(frame.arc.index(), Call { caller, site, callee: frame.payer, target: details.target })
                });
                path = self.extensions.get(&(path, call)).copied().unwrap_or_else(|| self.extend(path, call));
            }
            frame.path = path;
        }
        let newest = frames.last()?;
        let (payer, place) = contexts.as_shown(newest.payer, place);
        Some(CallSite { path, payer, place, node: newest.node })
    }

    #[cold]
    fn add_call(&mut self, arc: usize, call: Call) -> CallId {
        let id = *self.call_ids.entry(call).or_insert_with(|| {
            self.calls.push(call);
            CallId(self.calls.len() as u32 - 1)
        });
        self.by_arc.resize(self.by_arc.len().max(arc + 1), None);
        *self.by_arc[arc].insert(id)
    }

    #[cold]
    fn extend(&mut self, path: PathId, call: CallId) -> PathId {
        let is_repeat = std::iter::successors(self.split(path), |it| self.split(it.0)).any(|it| it.1 == call);
        let longer = if is_repeat { path } else { PathId(PathId::FIRST + self.paths.len() as u32) };
        self.paths.extend((!is_repeat).then_some((path, call)));
        self.extensions.insert((path, call), longer);
        longer
    }

    pub(crate) fn charge(&mut self, site: CallSite, costs: &[u64]) {
        add_costs(self.charged.entry(site.path).or_default(), &trimmed(costs));
    }

    /// Takes what has been charged, as the cost of calls with no count.
    pub(crate) fn harvest(&mut self) -> Vec<HarvestedCall> {
        let mut by_call = BTreeMap::<u32, Costs>::new();
        while let Some((path, costs)) = self.charged.pop_last() {
            if let Some((before, call)) = self.split(path).filter(|_| !costs.is_empty()) {
                add_costs(by_call.entry(call.0).or_default(), &costs);
                add_costs(self.charged.entry(before).or_default(), &costs);
            }
        }
        let harvested = |(call, costs): (u32, Costs)| {
            let Call { caller, site, callee, target } = self.calls[call as usize];
            HarvestedCall { caller, site, callee, target, count: 0, costs }
        };
        by_call.into_iter().map(harvested).collect()
    }
}
