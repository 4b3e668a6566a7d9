//! `rgrind report`: read a profile in the terminal.

use super::answer::{ChildrenArg, Most, TableArgs, conclude, fraction, warn};
use super::page::PageArgs;
use callgraph::profile::Profile;
use clap::{ArgGroup, ValueEnum};
use report::annotate::Lookup;
use report::names::split_context;
use report::view::{Options, Order, TreeLimits, Viewer};
use report::{Error, Grouping, Input, OwnFiles, Run, html};
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  rgrind report                      the costliest functions of the newest profile here
  rgrind report --callers=malloc     who calls malloc, and at what cost
  rgrind report --source=main.c      the cost of each line
  rgrind report -e D1m,D1rate        data misses and their rate
  rgrind report --html page.html     all of this in the browser";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group(ArgGroup::new("view").args(["filter", "tree", "source", "disassemble", "data", "timeline", "parts", "processes", "heap", "sharing"])))]
#[command(group(ArgGroup::new("stacked").args(["tree", "heap"])))]
#[command(mut_arg("html", |html| html.conflicts_with_all(["view", "callers", "callees", "group", "sort", "format", "top"])))]
pub struct Args {
    /// Callgrind or cachegrind files, which are summed; a base file brings its parts and threads [default: the newest run here]
    #[arg(value_name = "PROFILE")]
    profiles: Vec<PathBuf>,

    #[command(flatten)]
    children: ChildrenArg,
    /// What a row stands for
    #[arg(long, value_enum, help_heading = "Views", ignore_case = true)]
    group: Option<Group>,
    /// What orders the table
    #[arg(long, value_enum, help_heading = "Views", ignore_case = true)]
    #[arg(conflicts_with_all = ["callers", "callees", "tree", "source", "disassemble", "data", "timeline", "parts", "processes", "heap", "sharing"])]
    sort: Option<Sort>,
    /// Only the rows that match
    #[arg(long, value_name = "PATTERN", help_heading = "Views")]
    filter: Option<String>,
    /// Who calls a function
    #[arg(long, value_name = "FUNCTION", help_heading = "Views", conflicts_with = "view")]
    callers: Option<String>,
    /// What a function calls
    #[arg(long, value_name = "FUNCTION", help_heading = "Views", conflicts_with = "view")]
    callees: Option<String>,
    /// The call tree, whole or below a function
    #[arg(long, value_name = "FUNCTION", help_heading = "Views", require_equals = true)]
    tree: Option<Option<String>>,
    /// The cost of each line of a function or file, or of the costliest functions
    #[arg(long, value_name = "FUNCTION|FILE", help_heading = "Views", require_equals = true, conflicts_with = "group")]
    source: Option<Option<String>>,
    /// The cost of each instruction of a function, with its jumps
    #[arg(long, value_name = "FUNCTION", help_heading = "Views", conflicts_with = "group")]
    disassemble: Option<String>,
    /// Misses by the data that they touched (needs --data-sim=yes)
    #[arg(long, help_heading = "Views", conflicts_with = "group")]
    data: bool,
    /// Allocation stacks, by each figure of the heap (needs --heap)
    #[arg(long, help_heading = "Views", conflicts_with = "group")]
    heap: bool,
    /// The cache lines that threads fight over (needs --sharing)
    #[arg(long, help_heading = "Views", conflicts_with = "group")]
    sharing: bool,
    /// Cost over time (needs --timeline=N)
    #[arg(long, help_heading = "Views")]
    timeline: bool,
    /// The parts, threads and processes
    #[arg(long, help_heading = "Views", conflicts_with = "group")]
    parts: bool,
    /// The tree of the run's processes, with their commands and costs
    #[arg(long, help_heading = "Views", conflicts_with = "group")]
    processes: bool,

    #[command(flatten)]
    details: Details,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    page: PageArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Trees and annotation")]
struct Details {
    /// The most levels of the tree [default: 40] or calls of an allocation stack [default: 3], or `all`
    #[arg(long, value_name = "N", requires = "stacked")]
    depth: Option<Most>,
    /// Leave out branches of the tree under this share of the total
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = fraction, requires = "tree")]
    threshold: f64,
    /// Lines of source to show around each that has cost
    #[arg(long, value_name = "N", default_value_t = 3, requires = "source")]
    context: u32,
    /// Also look here for sources and binaries that have moved
    #[arg(long, value_name = "FOLDER")]
    search: Vec<PathBuf>,
    /// Annotate files even if they are newer than the run
    #[arg(long)]
    ignore_dates: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing parts")]
struct Selection {
    /// Only these parts
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    part: Vec<u32>,
    /// Only these threads
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    thread: Vec<u32>,
    /// Only these processes
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pid: Vec<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Group {
    /// As in the profile: f and f'2 are apart
    Function,
    /// A function with all its recursion depths and callers
    Name,
    Class,
    File,
    Object,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Inclusive,
    Calls,
    PerCall,
    Name,
}

pub fn run(args: Args) -> ExitCode {
    conclude(args.answer().map(|()| 0))
}

impl Args {
    fn answer(&self) -> Result<(), Error> {
        if self.page.is_wanted() {
            return self.write_page();
        }
        let mut run = self.selection.load(&self.input()?, |_| {})?;
        OwnFiles::new(&run.profile).restore(&mut run.profile);
        let options = Options {
            grouping: self.grouping(),
            events: self.table.events.clone(),
            is_data: self.table.format().is_data(),
            top: if self.heap || self.sharing { self.table.top_or(5) } else { self.table.top() },
        };
        let (mut viewer, lookup) = (Viewer::new(&run, options)?, self.details.lookup(&run));
        let document = if self.callers.is_some() || self.callees.is_some() {
            viewer.calls(self.callers.as_deref(), self.callees.as_deref())?
        } else if let Some(function) = &self.tree {
            viewer.tree(
                function.as_deref(),
                TreeLimits { depth: self.details.depth_or(40), threshold: self.details.threshold },
            )?
        } else if let Some(pattern) = &self.source {
            viewer.source(pattern.as_deref(), self.details.context, &lookup)?
        } else if let Some(function) = &self.disassemble {
            viewer.disassembly(function, &lookup)?
        } else if self.data {
            viewer.data()?
        } else if self.heap {
            viewer.heap(self.details.depth_or(3))?
        } else if self.sharing {
            viewer.sharing()?
        } else if self.timeline {
            viewer.timeline()?
        } else if self.processes {
            viewer.processes()
        } else if self.parts {
            viewer.parts()
        } else {
            viewer.flat(self.order(), self.filter.as_deref())?
        };
        self.table.show(&document)
    }

    fn input(&self) -> Result<Input, Error> {
        ChildrenArg { children: self.children.children || self.processes }.find(&self.profiles)
    }

    fn write_page(&self) -> Result<(), Error> {
        let mut parts = Vec::new();
        let mut run = self.selection.load(&self.input()?, |part| parts.push(part.clone()))?;
        let own_files = OwnFiles::new(&run.profile);
        parts.iter_mut().chain([&mut run.profile]).for_each(|profile| own_files.restore(profile));
        run.warnings.iter().for_each(|warning| warn(warning));
        let lookup = self.details.lookup(&run);
        self.page.write(&[&run], &self.table.events, |options| html::profile_page(&run, &parts, &lookup, options))
    }

    fn grouping(&self) -> Grouping {
        let listed = self.source.as_ref().map(|it| it.as_deref().unwrap_or_default()).or(self.disassemble.as_deref());
        match self.group {
            // A line of code is the same at every depth of recursion, unless one is asked for.
            None if listed.is_some_and(|pattern| split_context(pattern).0 == pattern) => Grouping::Name,
            None | Some(Group::Function) => Grouping::Function,
            Some(Group::Name) => Grouping::Name,
            Some(Group::Class) => Grouping::Class,
            Some(Group::File) => Grouping::File,
            Some(Group::Object) => Grouping::Object,
        }
    }

    fn order(&self) -> Order {
        match self.sort {
            None | Some(Sort::Own) => Order::Own,
            Some(Sort::Inclusive) => Order::Inclusive,
            Some(Sort::Calls) => Order::Calls,
            Some(Sort::PerCall) => Order::PerCall,
            Some(Sort::Name) => Order::Name,
        }
    }
}

impl Details {
    fn depth_or(&self, usual: usize) -> Option<usize> {
        self.depth.map_or(Some(usual), |most| most.0)
    }

    fn lookup(&self, run: &Run) -> Lookup {
        Lookup { written: run.written, folders: self.search.clone(), ignores_dates: self.ignore_dates }
    }
}

impl Selection {
    /// Shows each chosen part to `visit`, and returns their sum.
    fn load(&self, input: &Input, mut visit: impl FnMut(&Profile)) -> Result<Run, Error> {
        let is_chosen =
            |chosen: &[u32], number: Option<u32>| chosen.is_empty() || chosen.contains(&number.unwrap_or(1));
        let mut run = input.merge_where(|part| {
            let header = &part.header;
            let is_wanted = is_chosen(&self.part, header.part)
                && is_chosen(&self.thread, header.thread)
                && is_chosen(&self.pid, header.pid);
            if is_wanted {
                visit(part);
            }
            is_wanted
        })?;
        if self.part.is_empty() && self.thread.is_empty() {
            run.warnings.extend(run.missing_parts());
        }
        Ok(run)
    }
}
