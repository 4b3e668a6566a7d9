//! `rgrind import`: turn a profile that perf sampled into a callgrind file.

use super::answer::{conclude, tell, warn};
use super::save::save;
use report::Error;
use report::import::{Imported, import};
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::panic;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  perf record -g ./prog && rgrind import && rgrind report
  perf script | rgrind import -      with perf's kernel symbols and DWARF unwinding";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A perf.data file or the output of `perf script`; `-` is standard input
    #[arg(default_value = "perf.data")]
    input: PathBuf,
    /// The callgrind file to write
    #[arg(short, long, value_name = "FILE", default_value = "callgrind.out.perf")]
    output: PathBuf,
}

pub fn run(args: Args) -> ExitCode {
    // A panic in perf's parser becomes a message about the damaged file, which is all that a user needs.
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("linux-perf-")) {
            usual(panic);
        }
    }));
    conclude(args.answer().map(|()| 0))
}

impl Args {
    fn answer(&self) -> Result<(), Error> {
        let Imported { profile, samples, warnings } = self.read()?;
        save(&self.output, [&self.input], |out| outfmt::write_callgrind(out, &profile, outfmt::Style::default()))?;
        warnings.iter().for_each(|warning| warn(warning));
        tell(&format!("wrote {} from {samples} sample(s)", self.output.display()));
        Ok(())
    }

    fn read(&self) -> Result<Imported, Error> {
        if self.input.as_os_str() == "-" {
            return read_stream(io::stdin(), Path::new("standard input"));
        }
        let file = File::open(&self.input).map_err(|error| Error::Read(self.input.clone(), error))?;
        if self.input.is_file() { import(BufReader::new(file), &self.input) } else { read_stream(file, &self.input) }
    }
}

/// A perf.data file has its index at the end, so a stream is read whole.
fn read_stream(mut stream: impl Read, name: &Path) -> Result<Imported, Error> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map_err(|error| Error::Read(name.into(), error))?;
    import(Cursor::new(bytes), name)
}
