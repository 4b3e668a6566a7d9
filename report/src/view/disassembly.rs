//! Instructions with their costs, calls and jumps.

use super::source::{Row, Spot};
use super::{Member, Viewer};
use crate::Error;
use crate::annotate::{Code, Lookup};
use crate::document::{Cell, Document, TableOf, Tone, grouped};
use crate::names::base_name;
use callgraph::profile::{Name, Position};
use outfmt::add_costs;
use std::collections::{BTreeMap, BTreeSet};

/// Everything that a profile says about one address.
struct Site {
    position: Position,
    spot: Spot,
    /// How often a jump to each target was taken, and if it is conditional, executed.
    jumps: BTreeMap<u64, (u64, Option<u64>)>,
}

#[derive(Default)]
struct CodeRow<'a> {
    address: Option<u64>,
    file: Option<&'a str>,
    row: Row<'a>,
    /// The target, and how often the jump was taken and executed.
    jump: Option<(u64, u64, Option<u64>)>,
    is_target: bool,
}

impl<'a> Viewer<'a> {
    /// Disassembles the functions that `pattern` matches.
    pub fn disassembly(&'a self, pattern: &str, lookup: &Lookup) -> Result<Document<'a>, Error> {
        let profile = &self.run.profile;
        if !profile.has_addresses {
            return Err(Error::Refused("the profile has no addresses; profile with --dump-instr=yes".into()));
        }
        let mut document = self.document();
        let mut nodes = self.select(pattern, &mut document)?;
        if let Some(rest) = self.cut(&mut nodes) {
            document.warn(format!("functions that match: {rest}"));
        }
        let mut codes = BTreeMap::new();
        for (&node, members) in nodes.iter().zip(self.members(&nodes)) {
            for (object, sites) in self.sites(&members) {
                let (name, path) = (self.graph.nodes[node].name, profile.names.text(object));
                document.heading(format!("{name} in {path}"));
                let code = codes.entry(object).or_insert_with(|| Code::open(profile, object, lookup));
                if let Err(reason) = code {
                    document.warn(format!("no instructions: {reason}"));
                }
                document.table(self.code_table(name, path, self.code_rows(sites, code.as_ref().ok())));
            }
        }
        if profile.functions.iter().all(|function| function.jumps.is_empty()) {
            document.sentence("Profile with --collect-jumps=yes to see how often each jump is taken.", Tone::Faint);
        }
        Ok(document)
    }

    /// The sites of `functions`, by object and address.
    fn sites(&self, functions: &[Member]) -> BTreeMap<Name, BTreeMap<u64, Site>> {
        fn site(sites: &mut BTreeMap<u64, Site>, position: Position) -> &mut Site {
            sites.entry(position.address).or_insert_with(|| Site {
                position,
                spot: Spot::default(),
                jumps: BTreeMap::new(),
            })
        }
        let mut objects = BTreeMap::new();
        for &(caller, function) in functions {
            let sites = objects.entry(function.object).or_default();
            function.lines.iter().for_each(|line| add_costs(&mut site(sites, line.position).spot.own, &line.costs));
            function.calls.iter().for_each(|call| self.add_call(&mut site(sites, call.site).spot, caller, call));
            for jump in &function.jumps {
                let (taken, executed) = site(sites, jump.site).jumps.entry(jump.target.address).or_default();
                *taken = taken.saturating_add(jump.taken);
                *executed = jump.executed.map(|more| more.saturating_add(executed.unwrap_or(0))).or(*executed);
            }
        }
        objects
    }

    fn code_rows(&self, mut sites: BTreeMap<u64, Site>, code: Option<&Code>) -> Vec<CodeRow<'a>> {
        let targets: BTreeSet<u64> = sites.values().flat_map(|site| site.jumps.keys().copied()).collect();
        let addresses: Vec<u64> = sites.keys().copied().collect();
        let mut texts: BTreeMap<u64, Option<String>> = addresses.iter().map(|&address| (address, None)).collect();
        let listing = code.map(|code| code.listing(&addresses)).unwrap_or_default();
        texts.extend(listing.into_iter().map(|instruction| (instruction.address, Some(instruction.text))));

        let mut rows = Vec::new();
        for (address, text) in texts {
            let (address, is_target) = (Some(address), targets.contains(&address));
            let Some(site) = address.and_then(|address| sites.remove(&address)) else {
                rows.push(CodeRow { address, row: Row { text, ..Row::default() }, is_target, ..CodeRow::default() });
                continue;
            };
            let line = Some(site.position.line).filter(|&line| line > 0);
            let file = line.map(|_| self.run.profile.names.text(site.position.file));
            let own = self.spot_rows(Row { line, text, ..Row::default() }, site.spot);
            rows.extend(own.map(|row| CodeRow { address, file, row, jump: None, is_target }));
            let jumps = site.jumps.into_iter().map(|(target, (taken, executed))| Some((target, taken, executed)));
            rows.extend(jumps.map(|jump| CodeRow { address, jump, ..CodeRow::default() }));
        }
        if !self.options.is_data {
            rows.iter_mut().for_each(describe_jump);
        }
        rows
    }

    fn code_table(&'a self, name: &'a str, object: &'a str, rows: Vec<CodeRow<'a>>) -> TableOf<'a, CodeRow<'a>> {
        let is_instruction = |row: &CodeRow| row.jump.is_none() && row.row.detail.is_none();
        let hex = |address: u64| Cell::word(format!("{address:#x}"));
        let mut table = TableOf::new("instructions", rows);
        table.data("function", move |_| Cell::name(name)).data("object", move |_| Cell::name(object));
        table.data("address", move |row| row.address.map(hex));
        self.listing_columns(&mut table, |row| &row.row);
        table.shown("Address", move |row| {
            let mark = if row.is_target { " »" } else { "" };
            row.address.filter(|_| is_instruction(row)).map(|address| Cell::word(format!("{address:#x}{mark}")))
        });
        self.text_columns(&mut table, "Instruction", |row| &row.row);
        table.shown("Source", move |row| {
            let place = row.file.zip(row.row.line).filter(|_| is_instruction(row));
            place.map(|(file, line)| Cell::name(format!("{}:{line}", base_name(file))))
        });
        table.data("file", |row| row.file.map(Cell::name));
        table.data("line", |row| row.row.line.map(|line| Cell::Number(line.into())));
        table.data("jump_target", move |row| row.jump.map(|(target, ..)| hex(target)));
        table.data("jumps_taken", |row| row.jump.map(|(_, taken, _)| Cell::Count(taken)));
        table.data("jumps_executed", |row| row.jump.and_then(|(.., executed)| executed).map(Cell::Count));
        table
    }
}

fn describe_jump(row: &mut CodeRow) {
    let Some((target, taken, executed)) = row.jump else { return };
    let arrow = if Some(target) <= row.address { '↑' } else { '↓' };
    let out_of = executed.map(|executed| format!(" of {}", grouped(executed.into()))).unwrap_or_default();
    row.row.text = Some(format!("  {arrow} to {target:#x}, {}{out_of} times", grouped(taken.into())));
}
