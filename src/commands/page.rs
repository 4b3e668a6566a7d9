//! The `--html` option of `report` and `diff`.

use super::answer::tell;
use super::save::save;
use report::html::{Options, Page};
use report::{Error, Run};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "In the browser")]
pub struct PageArgs {
    /// Write one self-contained page with every view
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Leave the text of source files out of the page
    #[arg(long, requires = "html")]
    no_source: bool,
}

impl PageArgs {
    pub fn is_wanted(&self) -> bool {
        self.html.is_some()
    }

    /// Writes the page that `make` makes of `runs`, if one is wanted, and says what it gives away.
    pub fn write(
        &self,
        runs: &[&Run],
        events: &[String],
        make: impl FnOnce(Options) -> Result<Page, Error>,
    ) -> Result<(), Error> {
        let Some(path) = &self.html else { return Ok(()) };

        let options = Options { with_source: !self.no_source, event: events.first().map(String::as_str) };
        let page = make(options)?;
        save(path, runs.iter().flat_map(|run| &run.parts).map(|part| &part.path), |out| {
            out.write_all(page.html.as_bytes())
        })?;
        let sources = match page.source_files {
            0 => "no source text".into(),
            count => format!("text from {count} source file(s); --no-source leaves that out"),
        };
        tell(&format!("wrote {}, which contains {sources}", path.display()));
        Ok(())
    }
}
