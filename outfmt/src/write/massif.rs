//! The file of Valgrind's Massif.

use super::frames::{describe, down_to_main};
use super::sink::Sink;
use callgraph::Pattern;
use callgraph::memory::Location;
use callgraph::profile::Profile;
use std::cmp::Reverse;
use std::io::{self, Write};

const ROOT: &str = "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.";

/// Massif's options for its file.
#[derive(Clone, Debug)]
pub struct MassifStyle {
    /// What the file says of the options.
    pub description: String,
    /// `i`, `ms` or `B`.
    pub time_unit: &'static str,
    /// The most calls that are shown of a stack.
    pub depth: usize,
    /// Calls with less than this percentage of a snapshot are summed.
    pub threshold: f64,
    /// The functions that are left off the top of a stack.
    pub wrappers: Vec<String>,
}

/// Writes the snapshots of `profile`.
pub fn write_massif(mut out: impl Write, profile: &Profile, style: &MassifStyle) -> io::Result<()> {
    let (heap, mut sink) = (&profile.extras().heap, Sink::new(&mut out));
    let wrappers: Vec<_> = style.wrappers.iter().map(|name| Pattern::new(name)).collect();
    let is_wrapper =
        |it: &Location| wrappers.iter().any(|name| name.matches(profile.names.text(it.function)).is_some());
    let shown = |stack| down_to_main(profile, stack).into_iter().skip_while(is_wrapper).take(style.depth).collect();
    let stacks: Vec<Vec<_>> = heap.stacks.iter().map(shown).collect();
    sink.raw("desc: ").text(&style.description).end_line()?;
    sink.raw("cmd: ").command(profile.header.command.as_deref().unwrap_or_default()).end_line()?;
    sink.raw("time_unit: ").raw(style.time_unit).end_line()?;
    let detailed = heap.snapshots.iter().enumerate().filter(|(_, it)| it.by_stack.is_some() && it.bytes > 0);
    let peak = detailed.max_by_key(|(_, it)| it.bytes).map(|(number, _)| number);
    for (number, snapshot) in heap.snapshots.iter().enumerate() {
        sink.raw("#-----------\nsnapshot=").number(number as u64).raw("\n#-----------\ntime=").number(snapshot.time);
        sink.raw("\nmem_heap_B=").number(snapshot.bytes).raw("\nmem_heap_extra_B=").number(snapshot.overhead);
        sink.raw("\nmem_stacks_B=0\nheap_tree=");
        let Some(by_stack) = &snapshot.by_stack else {
            sink.raw("empty").end_line()?;
            continue;
        };
        sink.raw(if peak == Some(number) { "peak" } else { "detailed" }).end_line()?;
        let mut live: Vec<_> = by_stack.iter().map(|&(stack, bytes)| (&stacks[stack as usize][..], bytes)).collect();
        live.sort();
        let least = (snapshot.bytes + snapshot.overhead) as f64 * style.threshold / 100.0;
        Tree { sink: &mut sink, profile, least, threshold: style.threshold }.node(ROOT, &live, 0)?;
    }
    sink.finish()
}

/// The calls of a stack, and its live bytes.
type Live<'a> = (&'a [Location], u64);

struct Tree<'a, 'out> {
    sink: &'a mut Sink<'out>,
    profile: &'a Profile,
    least: f64,
    threshold: f64,
}

impl Tree<'_, '_> {
    /// Writes the sorted stacks that agree in their first `depth` calls.
    fn node(&mut self, label: &str, stacks: &[Live], depth: usize) -> io::Result<()> {
        let bytes = |stacks: &[Live]| stacks.iter().map(|it| it.1).sum::<u64>();
        let children = stacks.chunk_by(|a, b| a.0.get(depth) == b.0.get(depth)).filter(|it| it[0].0.len() > depth);
        let (mut large, small): (Vec<_>, Vec<_>) = children.partition(|child| bytes(child) as f64 >= self.least);
        large.sort_by_key(|child| Reverse(bytes(child)));
        self.line(depth, large.len() + usize::from(!small.is_empty()), bytes(stacks), label)?;
        for child in large {
            self.node(&describe(self.profile, child[0].0[depth]), child, depth + 1)?;
        }
        let places = match small.len() {
            0 => return Ok(()),
            1 => "1 place,".into(),
            count => format!("{count} places, all"),
        };
        let label = format!("in {places} below massif's threshold ({:.2}%)", self.threshold);
        self.line(depth + 1, 0, small.into_iter().map(bytes).sum(), &label)
    }

    fn line(&mut self, depth: usize, children: usize, bytes: u64, label: &str) -> io::Result<()> {
        self.sink.raw(&format!("{:depth$}n{children}: {bytes} ", "")).text(label).end_line()
    }
}
