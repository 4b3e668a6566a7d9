//! The frame of a callgrind file: header, body, totals.

use super::body::write_body;
use super::extension::write_extensions;
use super::order::Order;
use super::sink::Sink;
use callgraph::profile::{Formula, Header, Profile};
use std::io::{self, Write};

/// How much of a callgrind file is abbreviated. Both are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    /// Write each name once, and a number for it afterwards.
    pub compress_strings: bool,
    /// Write a position as its distance from the one before.
    pub compress_positions: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { compress_strings: true, compress_positions: true }
    }
}

/// Writes `profile` as a whole callgrind file. `out` needs no buffer of its own.
///
/// Addresses and lines are left out, and their costs summed, as [`Profile::has_addresses`] and
/// [`Profile::has_lines`] say.
pub fn write_callgrind(mut out: impl Write, profile: &Profile, style: Style) -> io::Result<()> {
    let mut sink = Sink::new(&mut out);
    write_run_header(&mut sink, &profile.header)?;
    write_part(&mut sink, profile, style)?;
    sink.finish()
}

/// Writes `profile` as a further part of a file that [`write_callgrind`] began.
pub fn append_callgrind(mut out: impl Write, profile: &Profile, style: Style) -> io::Result<()> {
    let mut sink = Sink::new(&mut out);
    sink.end_line()?;
    write_part(&mut sink, profile, style)?;
    sink.finish()
}

fn write_run_header(sink: &mut Sink, header: &Header) -> io::Result<()> {
    sink.raw("# callgrind format\nversion: 1").end_line()?;
    if let Some(creator) = &header.creator {
        sink.raw("creator: ").text(creator).end_line()?;
    }
    write_number(sink, "pid: ", header.pid)?;
    if let Some(command) = &header.command {
        sink.raw("cmd:  ").command(command).end_line()?;
    }
    Ok(())
}

fn write_part(sink: &mut Sink, profile: &Profile, style: Style) -> io::Result<()> {
    write_number(sink, "part: ", profile.header.part)?;
    write_number(sink, "thread: ", profile.header.thread)?;
    sink.end_line()?;
    for (key, value) in &profile.header.descriptions {
        sink.description(key, value)?;
    }
    sink.end_line()?;
    write_columns(sink, profile)?;

    let totals = crate::totals(profile);
    sink.raw("summary:").counts(&totals).end_line()?;
    let order = Order::new(profile);
    write_body(sink, profile, &order, style)?;
    sink.end_line()?;
    write_extensions(sink, profile, &order)?;
    sink.raw("totals:").counts(&totals).end_line()
}

fn write_number(sink: &mut Sink, key: &str, number: Option<u32>) -> io::Result<()> {
    number.map_or(Ok(()), |number| sink.raw(key).number(number.into()).end_line())
}

fn write_columns(sink: &mut Sink, profile: &Profile) -> io::Result<()> {
    let positions = match (profile.has_addresses, profile.has_lines) {
        (true, true) => "instr line",
        (true, false) => "instr",
        (false, _) => "line",
    };
    sink.raw("positions: ").raw(positions).end_line()?;
    for event in &profile.events {
        if let Some(long_name) = &event.long_name {
            sink.raw("event: ").text(&event.name).raw(" : ").text(long_name).end_line()?;
        }
    }
    profile.formulas.iter().try_for_each(|formula| write_formula(sink, formula))?;
    sink.raw("events:");
    for event in &profile.events {
        sink.byte(b' ').text(&event.name);
    }
    sink.end_line()
}

fn write_formula(sink: &mut Sink, formula: &Formula) -> io::Result<()> {
    let terms: Vec<_> = formula.terms.iter().map(|(factor, event)| format!("{factor} {event}")).collect();
    sink.raw("event: ").text(&formula.event.name).raw(" = ").text(&terms.join(" + "));
    if let Some(long_name) = &formula.event.long_name {
        sink.raw(" : ").text(long_name);
    }
    sink.end_line()
}
