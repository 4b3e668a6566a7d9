//! The JSON file of Valgrind's DHAT, in its version 2.

use super::frames::{describe, down_to_main};
use callgraph::memory::{AllocationStack, HeapFigures, SHORT_LIFE};
use callgraph::profile::Profile;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

/// DHAT counts the accesses to an offset no further, and its viewer shows this as infinite.
const MOST_ACCESSES: u64 = 0xffff;

/// Writes the allocation stacks of `profile`.
pub fn write_dhat(out: impl Write, profile: &Profile) -> io::Result<()> {
    let (heap, mut frames) = (&profile.extras().heap, vec!["[root]".to_owned()]);
    let (mut by_text, mut by_location) = (FxHashMap::default(), FxHashMap::default());
    let mut number = |text: String| {
        *by_text.entry(text).or_insert_with_key(|text| {
            frames.push(text.clone());
            frames.len() - 1
        })
    };
    // The viewer refuses a stack that comes twice.
    let mut points = BTreeMap::<Vec<usize>, AllocationStack>::new();
    for stack in &heap.stacks {
        let mut numbers = vec![number(format!("0x0: {} (in the allocator)", profile.names.text(stack.allocator)))];
        for location in down_to_main(profile, stack) {
            numbers.push(*by_location.entry(location).or_insert_with(|| number(describe(profile, location))));
        }
        points.entry(numbers).and_modify(|sum| add(sum, stack)).or_insert_with(|| stack.clone());
    }
    // The viewer also wants no stack to be the start of another.
    let ends_early: Vec<_> = points.keys().zip(points.keys().skip(1)).map(|(a, b)| b.starts_with(a)).collect();
    let end = ends_early.contains(&true).then(|| number("0x0: (no caller) (in the kernel)".into()));
    let points =
        points.into_iter().zip(ends_early.into_iter().chain([false])).map(|((mut frames, stack), is_early)| {
            frames.extend(end.filter(|_| is_early));
            point(&stack, frames)
        });
    let file = json!({
        "dhatFileVersion": 2, "mode": "heap", "verb": "Allocated", "bklt": true, "bkacc": true,
        "tu": "instrs", "Mtu": "Minstr", "tuth": SHORT_LIFE,
        "cmd": profile.header.command, "pid": profile.header.pid,
        "te": heap.snapshots.last().map_or(0, |last| last.time), "tg": heap.peak_time,
        "pps": points.collect::<Vec<_>>(), "ftbl": frames,
    });
    let mut out = BufWriter::new(out);
    writeln!(out, "{file}")?;
    out.flush()
}

fn add(sum: &mut AllocationStack, AllocationStack { figures, usage, .. }: &AllocationStack) {
    sum.figures += *figures;
    sum.usage.lifetimes = sum.usage.lifetimes.saturating_add(usage.lifetimes);
    sum.usage.bytes_read += usage.bytes_read;
    sum.usage.bytes_written += usage.bytes_written;
    if sum.usage.by_offset.len() != usage.by_offset.len() {
        sum.usage.by_offset.clear();
    }
    sum.usage.by_offset.iter_mut().zip(&usage.by_offset).for_each(|(sum, count)| *sum += count);
}

fn point(AllocationStack { figures, usage, .. }: &AllocationStack, frames: Vec<usize>) -> Value {
    let HeapFigures { total, most, at_peak, at_end, .. } = figures;
    let mut point = json!({
        "tb": total.bytes, "tbk": total.blocks, "tl": usage.lifetimes, "mb": most.bytes, "mbk": most.blocks,
        "gb": at_peak.bytes, "gbk": at_peak.blocks, "eb": at_end.bytes, "ebk": at_end.blocks,
        "rb": usage.bytes_read, "wb": usage.bytes_written, "fs": frames,
    });
    if !usage.by_offset.is_empty() {
        // A negative number says how often the next one repeats.
        let counts: Vec<_> = usage.by_offset.iter().map(|&count| count.min(MOST_ACCESSES) as i64).collect();
        let run = |same: &[i64]| (same.len() > 1).then_some(-(same.len() as i64)).into_iter().chain([same[0]]);
        point["acc"] = counts.chunk_by(|a, b| a == b).flat_map(run).collect();
    }
    point
}
