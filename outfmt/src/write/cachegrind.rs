//! Cachegrind's format: self cost by file, function and line, and nothing else.

use super::order::Order;
use super::sink::{Sink, looks_like_id};
use callgraph::profile::{CostLine, Costs, Name, Profile};
use std::io::{self, Write};

const EVENT_ORDER: [&str; 13] =
    ["Ir", "I1mr", "ILmr", "Dr", "D1mr", "DLmr", "Dw", "D1mw", "DLmw", "Bc", "Bcm", "Bi", "Bim"];

/// Writes the self costs of `profile` as Cachegrind does, with the events in its order.
///
/// Objects, addresses, calls and jumps have no place in this format. `out` needs no buffer of its own.
pub fn write_cachegrind(mut out: impl Write, profile: &Profile) -> io::Result<()> {
    let mut columns: Vec<usize> = (0..profile.events.len()).collect();
    columns.sort_by_key(|&column| {
        EVENT_ORDER.iter().position(|&name| name == profile.events[column].name).unwrap_or(usize::MAX)
    });

    let mut sink = Sink::new(&mut out);
    for (key, value) in &profile.header.descriptions {
        sink.description(key, value)?;
    }
    sink.raw("cmd: ").command(profile.header.command.as_deref().unwrap_or("???")).end_line()?;
    sink.raw("events:");
    for &column in &columns {
        sink.byte(b' ').text(&profile.events[column].name);
    }
    sink.end_line()?;
    write_lines(&mut sink, profile, &columns)?;
    write_counts(sink.raw("summary:"), &crate::totals(profile), &columns)?;
    sink.finish()
}

fn write_lines(sink: &mut Sink, profile: &Profile, columns: &[usize]) -> io::Result<()> {
    let order = Order::new(profile);
    let mut lines: Vec<([u32; 3], Name, &CostLine)> = Vec::new();
    for function in &profile.functions {
        lines.extend(function.lines.iter().map(|line| {
            let key = [order.of_name(line.position.file), order.of_name(function.name), line.position.line];
            (key, function.name, line)
        }));
    }
    lines.sort_unstable_by_key(|&(key, ..)| key);

    let mut sum = Costs::from_elem(0, columns.len());
    for in_file in lines.chunk_by(|a, b| a.0[0] == b.0[0]) {
        write_name(sink.raw("fl="), profile.names.text(in_file[0].2.position.file))?;
        for in_function in in_file.chunk_by(|a, b| a.1 == b.1) {
            write_name(sink.raw("fn="), profile.names.text(in_function[0].1))?;
            for on_line in in_function.chunk_by(|a, b| a.0 == b.0) {
                sum.fill(0);
                on_line.iter().for_each(|(.., line)| crate::add_costs(&mut sum, &line.costs));
                write_counts(sink.number(on_line[0].2.position.line.into()), &sum, columns)?;
            }
        }
    }
    Ok(())
}

/// This format has no ids, but viewers that also read Callgrind's would see one in `(1) x`.
fn write_name(sink: &mut Sink, name: &str) -> io::Result<()> {
    if looks_like_id(name) { sink.raw("（").name(&name[1..]).end_line() } else { sink.name(name).end_line() }
}

fn write_counts(sink: &mut Sink, counts: &[u64], columns: &[usize]) -> io::Result<()> {
    for &column in columns {
        sink.byte(b' ').number(counts[column]);
    }
    sink.end_line()
}
