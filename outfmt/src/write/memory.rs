//! Writes the extension lines of the heap and of shared cache lines.

use super::sink::Sink;
use crate::extension::PREFIX;
use callgraph::memory::Location;
use callgraph::profile::Profile;
use rustc_hash::FxHashMap;
use std::io;

pub fn write_memory(sink: &mut Sink, profile: &Profile) -> io::Result<()> {
    let (heap, text) = (&profile.extras().heap, |name| profile.names.text(name));
    let mut numbers = FxHashMap::default();
    let mut number = |sink: &mut Sink, location: Location| -> io::Result<u64> {
        let next = numbers.len() as u64 + 1;
        let number = *numbers.entry(location).or_insert(next);
        if number == next {
            let Location { object, function, position } = location;
            sink.raw(PREFIX).raw("location").counts(&[position.address, position.line.into()]);
            [object, position.file, function].into_iter().for_each(|name| _ = sink.byte(b'\t').name(text(name)));
            sink.end_line()?;
        }
        Ok(number)
    };
    for caller in &heap.callers {
        let fields = [caller.parent.map_or(0, |parent| u64::from(parent.0) + 1), number(sink, caller.location)?];
        sink.raw(PREFIX).raw("caller").counts(&fields).end_line()?;
    }
    for stack in &heap.stacks {
        sink.raw(PREFIX).raw("blocks ").number(u64::from(stack.caller.0) + 1);
        sink.counts(stack.figures.amounts().map(|amount| [amount.bytes, amount.blocks]).as_flattened());
        sink.byte(b'\t').name(text(stack.allocator)).end_line()?;
    }
    if !heap.snapshots.is_empty() {
        sink.raw(PREFIX).raw("live ").number(heap.peak_time);
        heap.snapshots.iter().for_each(|it| _ = sink.counts(&[it.time, it.bytes, it.highest]));
        sink.end_line()?;
    }
    for it in &profile.extras().shared {
        let location = number(sink, it.location)?;
        sink.raw(PREFIX).raw("shared").counts(&[it.process.into(), it.line, it.thread.into(), location, it.bytes]);
        sink.counts(&[it.writes.into(), it.false_shares, it.true_shares]).counts(it.offset.as_slice());
        sink.byte(b'\t').name(text(it.data)).end_line()?;
    }
    Ok(())
}
