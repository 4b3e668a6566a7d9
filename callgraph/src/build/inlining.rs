//! Shows inlined code as functions, called by the functions that it was inlined into.

use super::{Builder, Symbols};
use crate::profile::{Call, Costs, FunctionIndex, Name, Position};
use crate::rows::{add_costs, trimmed};
use crate::{Payer, Place};
use rustc_hash::FxHashMap;

/// One copy of an inlined function's body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    /// The copy that it is inlined into, unless that is the real function.
    parent: Option<usize>,
    caller: FunctionIndex,
    callee: FunctionIndex,
    call_file: Name,
    call_line: u32,
}

struct Usage {
    instance: Instance,
    costs: Costs,
    /// The lowest of its instructions that ran, whose executions stand for the number of calls.
    first: Place,
    executions: u64,
}

#[derive(Default)]
pub(super) struct Instances {
    indices: FxHashMap<Instance, usize>,
    usages: Vec<Usage>,
}

impl Instances {
    fn charge(&mut self, instance: Instance, place: Place, costs: &[u64], executions: u64) -> usize {
        let index = *self.indices.entry(instance).or_insert_with(|| {
            self.usages.push(Usage { instance, costs: Costs::new(), first: place, executions: 0 });
            self.usages.len() - 1
        });
        let usage = &mut self.usages[index];
        add_costs(&mut usage.costs, costs);
        if executions > 0 && (usage.executions == 0 || place < usage.first) {
            (usage.first, usage.executions) = (place, 0);
        }
        if place == usage.first {
            usage.executions += executions;
        }
        index
    }
}

impl<S: Symbols> Builder<'_, S> {
    /// The function in which an instruction is shown. Every inlined call around it includes `costs`.
    pub(super) fn owner(&mut self, payer: Payer, place: Place, costs: &[u64], executions: u64) -> FunctionIndex {
        let (mut caller, mut parent) = (self.outer_index(payer, place), None);
        for inlined in self.symbols.inlined(place, &mut self.profile.names) {
            // The depth keeps a recursive function's inlined parts out of a cycle that it is not in itself.
            let name = match self.graph.contexts().get(payer).level {
                0 => self.profile.names.intern(&inlined.function),
                level => self.profile.names.intern(&format!("{}'{}", inlined.function, u32::from(level) + 1)),
            };
            let object = self.function(caller).object;
            let callee = self.identified([object, inlined.file, name]);
            let (call_file, call_line) = (inlined.call_file, inlined.call_line);
            let instance = Instance { parent, caller, callee, call_file, call_line };
            parent = Some(self.instances.charge(instance, place, costs, executions));
            caller = callee;
        }
        caller
    }

    pub(super) fn add_inlined_calls(&mut self) {
        for Usage { instance, costs, first, executions } in std::mem::take(&mut self.instances).usages {
            let (target, costs) = (self.position(first), trimmed(&costs));
            let site = Position { address: target.address, file: instance.call_file, line: instance.call_line };
            if !costs.is_empty() {
                let call = Call { site, callee: instance.callee, target, count: executions, costs };
                self.function(instance.caller).calls.push(call);
            }
        }
    }
}
