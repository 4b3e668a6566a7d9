//! Times rgrind against Valgrind and native runs, side by side.
//!
//! Arguments keep to the tables and the workloads that they name: `cargo bench --bench compare -- graph sqlite`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod estimates;
mod inputs;
mod measure;
mod scaling;
mod server;
mod workloads;

use measure::{Measurement, Profiler};
use workloads::{Group, Workload};

const COUNT: &[&str] = &["--tool=cachegrind", "--cache-sim=no"];
const GRAPH: &[&str] = &["--tool=callgrind"];
const BRANCH: &[&str] = &["--tool=callgrind", "--branch-sim=yes"];
const TREE: &[&str] = &["--tool=callgrind", "--trace-children=yes"];
const CACHE: &[&str] =
    &["--tool=callgrind", "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];

const CACHE_AND_BRANCH: &[&str] = &[
    "--tool=callgrind",
    "--cache-sim=yes",
    "--branch-sim=yes",
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=8388608,16,64",
];

/// Some workloads, under rgrind and under something to compare it with.
struct Table {
    name: &'static str,
    group: Group,
    ours: &'static [&'static str],
    reference: Profiler,
    is_on_one_core: bool,
}

impl Table {
    const fn against_valgrind(name: &'static str, group: Group, options: &'static [&'static str]) -> Self {
        Self { name, group, ours: options, reference: Profiler::Valgrind(options), is_on_one_core: false }
    }

    const fn on_one_core(name: &'static str, options: &'static [&'static str]) -> Self {
        Self { is_on_one_core: true, ..Self::against_valgrind(name, Group::Speed, options) }
    }

    const fn variant(name: &'static str, ours: &'static [&'static str], plain: &'static [&'static str]) -> Self {
        Self { name, group: Group::Speed, ours, reference: Profiler::Rgrind(plain), is_on_one_core: false }
    }

    const fn against_plain_caches(name: &'static str, ours: &'static [&'static str]) -> Self {
        Self { ours, ..Self::against_valgrind(name, Group::Speed, CACHE) }
    }

    const fn default_tool(name: &'static str, group: Group) -> Self {
        Self { ours: &[], ..Self::against_valgrind(name, group, TREE) }
    }

    fn print(&self, workloads: &[&Workload]) {
        println!("\n{}: {} against {}\n", self.name, Profiler::Rgrind(self.ours), self.reference);
        println!(
            "| workload | M Ir | native s | reference s | rgrind s | speed-up | x native | reference MB | rgrind MB |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
        let ratios: Vec<_> = workloads.iter().map(|workload| self.print_row(workload)).collect();
        let mean = |column: usize| (ratios.iter().map(|row| row[column].ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("| geometric mean | | | | | {:.2} | {:.2} | | |", mean(0), mean(1));
    }

    /// Returns the speed-up over the reference, and the slow-down from native.
    fn print_row(&self, workload: &Workload) -> [f64; 2] {
        let job = workload.job(self.is_on_one_core);
        let [native, reference, ours] = [Profiler::None, self.reference, Profiler::Rgrind(self.ours)]
            .map(|profiler| Measurement::take(&job, profiler));
        assert!(ours.output == native.output, "{} printed something else under rgrind", workload.name);
        // Valgrind counts a parent's instructions again in its children, and follows a schedule of its own.
        if matches!(self.reference, Profiler::Valgrind(_)) && matches!(self.group, Group::Speed | Group::Startup) {
            let apart = ours.instructions.abs_diff(reference.instructions);
            assert!(apart <= reference.instructions / 20 + 100_000, "{}: Ir is {apart} from Valgrind's", workload.name);
        }
        let ratios = [reference.seconds / ours.seconds, ours.seconds / native.seconds];
        println!(
            "| {} | {:.1} | {:.3} | {:.3} | {:.3} | {:.2} | {:.2} | {} | {} |",
            workload.name,
            ours.instructions as f64 / 1e6,
            native.seconds,
            reference.seconds,
            ours.seconds,
            ratios[0],
            ratios[1],
            reference.peak_mib,
            ours.peak_mib
        );
        ratios
    }
}

const TABLES: [Table; 24] = [
    Table::against_valgrind("count", Group::Speed, COUNT),
    Table::against_valgrind("graph", Group::Speed, GRAPH),
    Table::against_valgrind("branch", Group::Speed, BRANCH),
    Table::against_valgrind("cache", Group::Speed, CACHE),
    Table::against_valgrind("startup", Group::Startup, GRAPH),
    Table::against_valgrind("kernel", Group::Kernel, GRAPH),
    Table::default_tool("calls", Group::Calls),
    Table::default_tool("processes", Group::Processes),
    Table::on_one_core("count-one-core", COUNT),
    Table::on_one_core("graph-one-core", GRAPH),
    Table::on_one_core("cache-one-core", CACHE),
    Table::variant("callgraph", &["--tool=callgraph"], GRAPH),
    Table::variant("cachesim", &["--tool=cachesim"], CACHE),
    Table::variant("threads", &["--tool=callgrind", "--separate-threads=yes"], GRAPH),
    Table::variant("off", &["--tool=callgrind", "--instr-atstart=no"], GRAPH),
    Table::against_plain_caches("causes", &["--tool=cachesim", "--miss-causes=yes"]),
    Table::against_plain_caches("tlbs", &["--tool=cachesim", "--tlb-sim=yes"]),
    Table::against_plain_caches("middle", &["--tool=cachesim", "--ML=262144,8,64"]),
    Table::against_plain_caches("data", &["--tool=cachesim", "--data-sim=yes"]),
    Table::against_plain_caches("timeline", &["--tool=cachesim", "--timeline=1000000"]),
    Table::variant("heap", &["--tool=callgrind", "--heap"], GRAPH),
    Table::against_valgrind("dhat", Group::Speed, &["--tool=dhat"]),
    Table::against_plain_caches("sharing", &["--sharing"]),
    Table { ours: &["--tool=cycles"], ..Table::against_valgrind("cycles", Group::Speed, CACHE_AND_BRANCH) },
];

/// The tables that are laid out in a way of their own.
const OTHERS: [(&str, fn()); 6] = [
    ("scaling", scaling::print),
    ("redis", server::print),
    ("pairs", estimates::print_pairs),
    ("rates", estimates::print_rates),
    ("layout", estimates::print_layout),
    ("padding", estimates::print_padding),
];

/// The items that the arguments name, or all if they name none.
fn chosen<'a, T>(items: &'a [T], name: impl Fn(&T) -> &str, arguments: &[String]) -> Vec<&'a T> {
    let named: Vec<_> = items.iter().filter(|item| arguments.iter().any(|word| word == name(item))).collect();
    if named.is_empty() { items.iter().collect() } else { named }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let tables: Vec<_> = TABLES.iter().map(|table| table.name).chain(OTHERS.map(|other| other.0)).collect();
    let known: Vec<_> = tables.iter().copied().chain(workloads::ALL.iter().map(|workload| workload.name)).collect();
    if let Some(word) = arguments.iter().find(|word| !known.contains(&word.as_str())) {
        eprintln!("{word} is neither a table nor a workload; there are: {}", known.join(" "));
        std::process::exit(2);
    }
    println!("The fastest of up to {} runs of each, in wall time.", measure::RUNS);
    for name in chosen(&tables, |name| name, &arguments) {
        let Some(table) = TABLES.iter().find(|table| table.name == *name) else {
            OTHERS.iter().filter(|other| other.0 == *name).for_each(|other| other.1());
            continue;
        };
        let mut workloads = chosen(&workloads::ALL, |workload| workload.name, &arguments);
        workloads.retain(|workload| workload.group == table.group);
        if !workloads.is_empty() {
            table.print(&workloads);
        }
    }
}
