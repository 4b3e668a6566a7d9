//! `rgrind stat`: a table of all events and their rates, and no file.

use crate::options::Invocation;
use crate::profiling::{self, Product, Totals, with_commas};
use std::ffi::OsString;
use std::process::ExitCode;

const DEFAULTS: &[&str] = &[
    "--cache-sim",
    "--branch-sim",
    "--tlb-sim",
    "--miss-causes",
    "--collect-bus",
    "--dump-instr=no",
    "--dump-line=no",
];

/// For each event: what it counts, and the events and words that its rate refers to.
const ROWS: &[(&str, &str, &str, &str)] = &[
    ("Ir", "instructions", "", ""),
    ("Dr", "data reads", "Ir", "instructions"),
    ("Dw", "data writes", "Ir", "instructions"),
    ("I1mr", "I1 misses", "Ir", "instructions"),
    ("D1mr", "D1 read misses", "Dr", "reads"),
    ("D1mw", "D1 write misses", "Dw", "writes"),
    ("IMmr", "ML fetch misses", "Ir", "instructions"),
    ("DMmr", "ML read misses", "Dr", "reads"),
    ("DMmw", "ML write misses", "Dw", "writes"),
    ("ILmr", "LL fetch misses", "Ir", "instructions"),
    ("DLmr", "LL read misses", "Dr", "reads"),
    ("DLmw", "LL write misses", "Dw", "writes"),
    ("D1cold", "D1 cold misses", "D1mr D1mw", "D1 misses"),
    ("D1capacity", "D1 capacity misses", "D1mr D1mw", "D1 misses"),
    ("D1conflict", "D1 conflict misses", "D1mr D1mw", "D1 misses"),
    ("DLcold", "LL cold misses", "DLmr DLmw", "LL data misses"),
    ("DLcapacity", "LL capacity misses", "DLmr DLmw", "LL data misses"),
    ("DLconflict", "LL conflict misses", "DLmr DLmw", "LL data misses"),
    ("ITLBm", "instruction TLB misses", "Ir", "instructions"),
    ("DTLBm", "data TLB misses", "Dr Dw", "data accesses"),
    ("STLBm", "second-level TLB misses", "ITLBm DTLBm", "first-level TLB misses"),
    ("Dsplit", "accesses across a line", "Dr Dw", "data accesses"),
    ("Bc", "conditional branches", "Ir", "instructions"),
    ("Bcm", "conditional mispredictions", "Bc", "conditional branches"),
    ("Bi", "indirect branches", "Ir", "instructions"),
    ("Bim", "indirect mispredictions", "Bi", "indirect branches"),
    ("Ge", "atomic instructions", "Ir", "instructions"),
    ("Cy", "estimated cycles", "", ""),
    ("CyIssue", "issue width and busy units", "Cy", "cycles"),
    ("CyChain", "dependency chains", "Cy", "cycles"),
    ("CyMemory", "waiting for memory", "Cy", "cycles"),
    ("CyBranch", "mispredictions", "Cy", "cycles"),
    ("CyFetch", "waiting for instructions", "Cy", "cycles"),
];

#[derive(clap::Args)]
#[command(override_usage = "rgrind stat [OPTIONS] PROGRAM [ARGS]...")]
pub struct Args {
    /// Any options of a profiling run, then the program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> ExitCode {
    profiling::run(&Invocation { defaults: DEFAULTS, ..Invocation::new(args.words) }, Product::Table(table))
}

fn table(totals: &Totals, command: &str) -> String {
    let mut text = format!("\nSimulated counts for '{command}':\n\n");
    let row = |name: &str, what: &str, rate: &str| {
        format!("{:>18}  {name:<11} {what:<27}{rate}", with_commas(totals.sum(name))).trim_end().to_owned() + "\n"
    };
    for &(name, what, whole, of) in ROWS.iter().filter(|row| totals.has(row.0)) {
        let rate = format!("# {:6.2}% of {of}", totals.percent(name, whole));
        let rate = match name {
            "Cy" => format!("# {:6.2}  instructions a cycle", totals.percent("Ir", "Cy") / 100.0),
            _ if totals.sum(whole) == 0 => String::new(),
            _ => rate,
        };
        text += &row(name, what, &rate);
    }
    for (event, _) in totals.iter().filter(|(event, _)| ROWS.iter().all(|row| row.0 != event.name)) {
        text += &row(&event.name, event.long_name.as_deref().unwrap_or_default(), "");
    }
    text + "\n"
}
