//! The lines and instructions of each function, for the source and assembly views.

use super::data::Counts;
use super::profile::PartView;
use crate::annotate::{Code, Instruction, Lookup, Unavailable};
use crate::labels::label;
use crate::paths::inline_site;
use callgraph::profile::{Function, FunctionIndex, Name, Position, Profile};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;

/// How many characters the name of an inlined function may take.
pub const INLINED_WIDTH: usize = 56;

/// Each row of costs, calls and jumps begins with its part and its place.
#[derive(Default, Serialize)]
pub struct CodeData {
    /// Address, file, line, instruction, and whether instructions are left out before it.
    places: Vec<(String, usize, u32, String, bool)>,
    costs: Vec<(usize, usize, Counts)>,
    /// Callee, count and cost.
    calls: Vec<(usize, usize, usize, u64, Counts)>,
    /// Function, target, taken and executed.
    jumps: Vec<(usize, usize, usize, Target, u64, Option<u64>)>,
    /// For a place whose library code was inlined into the user's: that file and line, and the library's function.
    inlined: BTreeMap<usize, (usize, u32, String)>,
    problem: Option<String>,
}

/// Address, file and line.
type Target = (String, usize, u32);

/// Yields the [`CodeData`] of each function of a run.
pub struct Listings<'a> {
    whole: &'a Profile,
    parts: &'a [PartView<'a>],
    lookup: &'a Lookup,
    /// For each function of the run, the parts that have it.
    appearances: Vec<Vec<(usize, &'a Function)>>,
    objects: FxHashMap<Name, Result<Code, Unavailable>>,
}

impl<'a> Listings<'a> {
    pub fn new(whole: &'a Profile, parts: &'a [PartView<'a>], lookup: &'a Lookup) -> Self {
        let mut appearances = vec![Vec::new(); whole.functions.len()];
        for (number, part) in parts.iter().enumerate() {
            for (function, index) in part.profile.functions.iter().zip(0..) {
                appearances[part.function(FunctionIndex(index))].push((number, function));
            }
        }
        Self { whole, parts, lookup, appearances, objects: FxHashMap::default() }
    }

    pub fn for_each(mut self, mut visit: impl FnMut(CodeData)) {
        let mut names = FxHashMap::default();
        for (index, function) in self.whole.functions.iter().enumerate() {
            let positions = positions(function);
            let mut data = CodeData::default();
            let instructions = self.disassemble(function.object, &positions).unwrap_or_else(|problem| {
                data.problem = Some(problem);
                Vec::new()
            });
            let places = data.add_places(function.file, &positions, &instructions);
            for (position, site) in
                positions.iter().filter_map(|at| Some((at, inline_site(self.whole, function, *at)?)))
            {
                let name = names
                    .entry(site.function)
                    .or_insert_with(|| label(self.whole.names.text(site.function), INLINED_WIDTH));
                data.inlined.insert(places[position], (site.file.index(), site.line, name.clone()));
            }
            for &(number, function) in &self.appearances[index] {
                data.add_part(number, &self.parts[number], function, &places);
            }
            visit(data);
        }
    }

    fn disassemble(&mut self, object: Name, positions: &[Position]) -> Result<Vec<Instruction>, String> {
        let mut addresses: Vec<_> = positions.iter().map(|position| position.address).filter(|&at| at != 0).collect();
        addresses.dedup();
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        match self.objects.entry(object).or_insert_with(|| Code::open(self.whole, object, self.lookup)) {
            Ok(code) => Ok(code.listing(&addresses)),
            Err(Unavailable::Unnamed) => Err("the code is in no file".into()),
            Err(problem) => Err(problem.to_string()),
        }
    }
}

/// Everywhere that a function has cost, calls or jumps, in order of address.
fn positions(function: &Function) -> Vec<Position> {
    let sites = function.calls.iter().map(|call| call.site).chain(function.jumps.iter().map(|jump| jump.site));
    let mut positions: Vec<_> = function.lines.iter().map(|line| line.position).chain(sites).collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}

fn hex(address: u64) -> String {
    if address == 0 { String::new() } else { format!("{address:x}") }
}

impl CodeData {
    /// Lists `positions` with their instructions and those that never ran, and returns where each position went.
    fn add_places(&mut self, file: Name, positions: &[Position], code: &[Instruction]) -> FxHashMap<Position, usize> {
        let has_run = |address| positions.binary_search_by_key(&address, |position| position.address).is_ok();
        let idle = code.iter().filter(|instruction| !has_run(instruction.address));
        let mut all: Vec<_> =
            idle.map(|instruction| Position { address: instruction.address, file, line: 0 }).collect();
        all.extend(positions);
        all.sort_unstable();
        let mut next = None;
        for position in &all {
            let found = code.binary_search_by_key(&position.address, |instruction| instruction.address);
            let instruction = found.ok().map(|at| &code[at]);
            let after_gap = next.is_some_and(|next| next < position.address);
            next = instruction.map(|instruction| instruction.address.saturating_add(instruction.length));
            let text = instruction.map(|instruction| instruction.text.clone()).unwrap_or_default();
            self.places.push((hex(position.address), position.file.index(), position.line, text, after_gap));
        }
        all.into_iter().zip(0..).collect()
    }

    fn add_part(&mut self, number: usize, part: &PartView, function: &Function, places: &FxHashMap<Position, usize>) {
        let place = |position| places[&part.position(position)];
        for line in &function.lines {
            self.costs.push((number, place(line.position), part.columns.counts(&line.costs)));
        }
        for call in &function.calls {
            let costs = part.columns.counts(&call.costs);
            self.calls.push((number, place(call.site), part.function(call.callee), call.count, costs));
        }
        for jump in &function.jumps {
            let Position { address, file, line } = part.position(jump.target);
            let (function, target) = (part.function(jump.function), (hex(address), file.index(), line));
            self.jumps.push((number, place(jump.site), function, target, jump.taken, jump.executed));
        }
    }
}
