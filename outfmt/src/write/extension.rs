//! Writes the lines that [`crate::extension`] describes.

use super::order::Order;
use super::sink::Sink;
use crate::extension::{PREFIX, data_kind_name};
use callgraph::profile::Profile;
use std::io;

pub fn write_extensions(sink: &mut Sink, profile: &Profile, order: &Order) -> io::Result<()> {
    write_builds(sink, profile, order)?;
    write_sources(sink, profile, order)?;
    super::memory::write_memory(sink, profile)?;
    let numbers = write_functions(sink, profile, order)?;
    for node in &profile.stacks {
        let parent = node.parent.map_or(0, |parent| u64::from(parent.0) + 1);
        sink.raw(PREFIX).raw("stack").counts(&[parent, numbers[node.function.0 as usize]]);
        sink.costs(&node.costs).end_line()?;
    }
    if let Some(timeline) = &profile.timeline {
        sink.raw(PREFIX).raw("timeline ").number(timeline.interval).end_line()?;
        for sample in &timeline.samples {
            sink.raw(PREFIX).raw("sample").counts(&[sample.end, numbers[sample.function.0 as usize]]);
            sink.costs(&sample.costs).end_line()?;
        }
    }
    let mut data: Vec<_> = profile.data.iter().collect();
    data.sort_by_key(|piece| (piece.kind, &piece.name));
    for piece in data {
        sink.raw(PREFIX).raw("data").counts(&[piece.bytes, piece.blocks]).costs(&piece.costs);
        sink.byte(b'\t').raw(data_kind_name(piece.kind)).byte(b'\t').name(&piece.name).end_line()?;
    }
    Ok(())
}

fn write_builds(sink: &mut Sink, profile: &Profile, order: &Order) -> io::Result<()> {
    let mut builds: Vec<_> = profile.builds.iter().collect();
    builds.sort_by_key(|build| order.of_name(build.object));
    for build in builds {
        sink.raw(PREFIX).raw("build").counts(&[build.size, build.modified.cast_unsigned()]);
        sink.byte(b'\t').text(build.id.as_deref().unwrap_or_default());
        sink.byte(b'\t').name(profile.names.text(build.object)).end_line()?;
    }
    Ok(())
}

fn write_sources(sink: &mut Sink, profile: &Profile, order: &Order) -> io::Result<()> {
    let mut files: Vec<_> = profile.extras().line_hashes.iter().collect();
    files.sort_by_key(|&(&file, _)| order.of_name(file));
    for (&file, hashes) in files {
        sink.raw(PREFIX).raw("lines");
        hashes.iter().for_each(|(&line, hash)| _ = sink.counts(&[line.into(), hash.0.into()]));
        sink.byte(b'\t').name(profile.names.text(file)).end_line()?;
    }
    let inlined = profile.extras().inlined_at.iter();
    let mut inlined: Vec<_> =
        inlined.map(|(&(object, at), it)| (([object, it.file, it.function], it.line), at)).collect();
    inlined.sort_by_key(|&((names, line), address)| (names.map(|name| order.of_name(name)), line, address));
    for site in inlined.chunk_by(|a, b| a.0 == b.0) {
        let ((names, line), first) = site[0];
        sink.raw(PREFIX).raw("inlined").counts(&[line.into(), first]);
        site.array_windows().for_each(|[(_, before), (_, address)]| _ = sink.counts(&[address - before]));
        names.into_iter().for_each(|name| _ = sink.byte(b'\t').name(profile.names.text(name)));
        sink.end_line()?;
    }
    Ok(())
}

/// Lists the functions that stacks and samples name, and returns the number of each.
fn write_functions(sink: &mut Sink, profile: &Profile, order: &Order) -> io::Result<Vec<u64>> {
    let mut is_named = vec![false; profile.functions.len()];
    let sampled = profile.timeline.iter().flat_map(|timeline| &timeline.samples).map(|sample| sample.function);
    for function in profile.stacks.iter().map(|node| node.function).chain(sampled) {
        is_named[function.0 as usize] = true;
    }
    let mut numbers = vec![0; profile.functions.len()];
    for (index, number) in order.functions.iter().map(|index| index.0 as usize).filter(|&i| is_named[i]).zip(1..) {
        numbers[index] = number;
        let function = &profile.functions[index];
        sink.raw(PREFIX).raw("function");
        for name in [function.object, function.file, function.name] {
            sink.byte(b'\t').name(profile.names.text(name));
        }
        sink.end_line()?;
    }
    Ok(numbers)
}
