//! What the subcommands that read profiles share: formats, colour, standard output and exit codes.

use clap::{ColorChoice, ValueEnum};
use report::{Document, Error, Format, Input};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, str::FromStr};

pub const REGRESSION: u8 = 1;
pub const ERROR: u8 = 2;

/// How many rows people get unless they ask for more.
const USUAL_ROWS: usize = 30;

/// How tables are shown.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct TableArgs {
    /// The events to show, such as Ir,D1mr,CEst,D1rate; the first orders the rows
    #[arg(short, long = "event", visible_alias = "events", value_name = "EVENTS", value_delimiter = ',')]
    pub events: Vec<String>,
    /// The most rows to show, or `all` [default: 30; all in JSON and CSV]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<Most>,
    /// The format
    #[arg(long, value_enum, default_value_t = Kind::Text, ignore_case = true)]
    format: Kind,
    /// When to use colour; `auto` heeds NO_COLOR
    #[arg(long, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
}

/// Which processes of a run a file stands for.
#[derive(clap::Args)]
pub struct ChildrenArg {
    /// Let a file bring all other processes of its run, as a folder does
    #[arg(long)]
    pub children: bool,
}

impl ChildrenArg {
    pub fn find(&self, paths: &[PathBuf]) -> Result<Input, Error> {
        if self.children { Input::find_with_children(paths) } else { Input::find(paths) }
    }
}

/// A number, or `all`.
#[derive(Clone, Copy)]
pub struct Most(pub Option<usize>);

impl FromStr for Most {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self(None));
        }
        text.parse().ok().filter(|&most| most > 0).map(|most| Self(Some(most))).ok_or("give a number from 1, or `all`")
    }
}

impl TableArgs {
    pub fn format(&self) -> Format {
        match self.format {
            Kind::Text => text_format(self.color),
            Kind::Json => Format::Json,
            Kind::Csv => Format::Csv,
            Kind::Markdown => Format::Markdown,
        }
    }

    pub fn top(&self) -> Option<usize> {
        self.top_or(USUAL_ROWS)
    }

    /// The same, for a view whose rows are long.
    pub fn top_or(&self, usual: usize) -> Option<usize> {
        self.top.map_or((!self.format().is_data()).then_some(usual), |most| most.0)
    }

    /// Prints `document`, and then its warnings, where they are seen last.
    pub fn show(&self, document: &Document) -> Result<(), Error> {
        print(|out| document.write(out, self.format()))?;
        document.warnings().iter().for_each(|warning| warn(warning));
        Ok(())
    }
}

/// Text for standard output. Only a terminal gets shortened names, so that a pipe loses nothing.
pub fn text_format(colour: ColorChoice) -> Format {
    let is_terminal = io::stdout().is_terminal();
    let is_unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    let columns = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&columns| columns > 0);
    let measured = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    Format::Text {
        colour: colour == ColorChoice::Always || (colour == ColorChoice::Auto && is_terminal && !is_unwanted),
        width: columns.or_else(measured).filter(|_| is_terminal),
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Write("standard output".into(), error)),
        _ => Ok(()),
    }
}

/// Reads a percentage.
pub fn fraction(percent: &str) -> Result<f64, &'static str> {
    let percent = percent.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or("give a percentage from 0 to 100")
}

pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "rgrind: {}", report::printable(message));
}

pub fn warn(warning: &str) {
    tell(&format!("warning: {warning}"));
}

/// The exit code of a subcommand, after printing its error if it has one.
pub fn conclude(result: Result<u8, Error>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|error| {
        tell(&error.to_string());
        ERROR
    }))
}
