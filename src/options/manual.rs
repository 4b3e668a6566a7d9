//! The help, the manual page and the completions, all made from the options' definitions.

use super::args::{Generated, RunArgs};
use super::expand::INERT;
use crate::commands::Commands;
use clap::CommandFactory;
use clap_complete::Shell;

/// The options of a run together with the subcommands.
fn whole_syntax() -> clap::Command {
    let commands = Commands::command();
    let version = env!("CARGO_PKG_VERSION");
    let syntax = RunArgs::command().version(version).disable_version_flag(true).disable_help_subcommand(true);
    syntax.subcommands(commands.get_subcommands().cloned())
}

pub fn help(all: bool) -> String {
    let syntax = whole_syntax();
    let mut syntax = if all { with_every_option(syntax) } else { syntax };
    syntax.render_help().to_string()
}

fn with_every_option(syntax: clap::Command) -> clap::Command {
    let examples = syntax.get_after_help().map(ToString::to_string).unwrap_or_default();
    let inert = INERT.map(|name| format!("--{name}")).join(" ");
    syntax.mut_args(|arg| arg.hide_short_help(false)).after_help(format!(
        "{examples}\n\nOptions are also read from RGRIND_OPTS, and under Valgrind's tools from VALGRIND_OPTS. \
         Valgrind's names for -o are --callgrind-out-file and --cachegrind-out-file. \
         These options of Valgrind's are accepted and have nothing to do: {inert} --vex-* --vgdb*"
    ))
}

pub fn generate(what: Generated) -> String {
    let mut text = Vec::new();
    let mut complete = |shell| clap_complete::generate(shell, &mut whole_syntax(), "rgrind", &mut text);
    match what {
        Generated::Bash => complete(Shell::Bash),
        Generated::Zsh => complete(Shell::Zsh),
        Generated::Fish => complete(Shell::Fish),
        Generated::Man => write_manual_page(&mut text).expect("memory takes every write"),
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// One page, with a section for each subcommand.
fn write_manual_page(out: &mut Vec<u8>) -> std::io::Result<()> {
    let syntax = with_every_option(whole_syntax());
    let page = clap_mangen::Man::new(syntax.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    out.extend_from_slice(
        b".SH SYNOPSIS\n\\fBrgrind\\fR [OPTIONS] PROGRAM [ARGS]...\n.br\n\\fBrgrind\\fR COMMAND [ARGS]...\n",
    );
    page.render_options_section(out)?;
    let mut section = |title: &str, text: String| {
        let text = text.replace('\\', "\\e").replace('-', "\\-").replace('\n', "\n\\&");
        out.extend_from_slice(format!(".SH \"{title}\"\n.nf\n\\&{text}\n.fi\n").as_bytes());
    };
    for command in syntax.get_subcommands() {
        let name = format!("rgrind {}", command.get_name());
        section(&name.to_uppercase(), command.clone().bin_name(name).term_width(72).render_help().to_string());
    }
    section("NOTES", syntax.help_template("{after-help}").term_width(100).render_help().to_string().trim().into());
    Ok(())
}
