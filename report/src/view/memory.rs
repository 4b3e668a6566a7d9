//! Allocation stacks, and the cache lines that threads share.

use super::Viewer;
use crate::Error;
use crate::document::{Cell, Document, TableOf, Tone, grouped};
use crate::memory::{self, Frame, LineUser, SharedLine, Stack};
use callgraph::memory::{Amount, HEAP_EVENTS, HeapFigures, SHORT_LIFE};
use std::cmp::Reverse;

/// Something that stacks are ranked by.
struct Ranking {
    /// Its name in data, which is that of its event if it has one.
    key: &'static str,
    title: &'static str,
    amount: fn(&HeapFigures) -> Amount,
    is_by_blocks: bool,
}

const RANKINGS: [Ranking; 6] = [
    Ranking { key: "Allocs", title: "Most allocations", amount: |it| it.total, is_by_blocks: true },
    Ranking { key: "AllocBytes", title: "Most bytes allocated", amount: |it| it.total, is_by_blocks: false },
    Ranking { key: "PeakBytes", title: "Live at the peak", amount: |it| it.at_peak, is_by_blocks: false },
    Ranking { key: "EndBytes", title: "Never freed", amount: |it| it.at_end, is_by_blocks: false },
    Ranking { key: "short_lived", title: "Short-lived blocks", amount: |it| it.short_lived, is_by_blocks: true },
    Ranking { key: "grown", title: "Grown by realloc, at their old sizes", amount: |it| it.grown, is_by_blocks: true },
];

impl Ranking {
    fn figure(&self, figures: &HeapFigures) -> u64 {
        let amount = (self.amount)(figures);
        if self.is_by_blocks { amount.blocks } else { amount.bytes }
    }
}

/// A line of a table of stacks: a call, which has the stack's figures if it is the first.
type StackRow<'a> = (Frame<'a>, Option<(&'a str, HeapFigures)>);

impl<'a> Viewer<'a> {
    /// The allocation stacks with the most of each figure, in at most `depth` calls each.
    pub fn heap(&'a mut self, depth: Option<usize>) -> Result<Document<'a>, Error> {
        let (run, chosen) = (self.run, self.choose_among(&HEAP_EVENTS, "--heap")?);
        let mut stacks = memory::stacks(&run.profile, depth.unwrap_or(usize::MAX));
        if let Some(why) = run.unseen_heap().filter(|_| stacks.is_empty()) {
            return Err(Error::Refused(why));
        }
        let rankings = RANKINGS.iter().filter(|it| chosen.is_empty() || chosen.iter().any(|event| event == it.key));
        let (mut document, totals) = (self.document(), run.profile.extras().heap.figures());
        if run.parts.iter().filter(|part| part.header.thread.is_none_or(|thread| thread == 1)).count() > 1 {
            document.sentence("Each part has its own peak and its own end, and these are their sums.", Tone::Faint);
        }
        for ranking in rankings.take(if self.options.is_data { 1 } else { usize::MAX }) {
            stacks.sort_by_key(|stack| Reverse(ranking.figure(&stack.figures)));
            if self.options.is_data {
                self.cut(&mut stacks);
                document.table(stacks_as_data(stacks));
                break;
            }
            let mut rows: Vec<_> = stacks.iter().filter(|stack| ranking.figure(&stack.figures) > 0).collect();
            let rest = self.cut(&mut rows);
            let limit = if ranking.key == "short_lived" {
                format!(", freed within {SHORT_LIFE} instructions")
            } else {
                String::new()
            };
            document.heading(format!("{}{limit}{}", ranking.title, if rows.is_empty() { ": none" } else { "" }));
            document.table(stack_table(&rows, ranking, ranking.figure(&totals)));
            rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        }
        Ok(document)
    }

    /// The cache lines that would move between cores most often, with who touches them.
    pub fn sharing(&'a mut self) -> Result<Document<'a>, Error> {
        let chosen = self.choose_among(&["FalseShare", "TrueShare"], "--sharing")?;
        let (mut lines, mut document) = (memory::shared_lines(&self.run.profile), self.document());
        if let Some(event) = chosen.first() {
            lines.sort_by_key(|line| Reverse(line.moves[usize::from(event == "TrueShare")]));
        }
        let rest = self.cut(&mut lines);
        if lines.is_empty() {
            document.sentence("No thread wrote to a line that another was using.", Tone::Plain);
            document.table(user_table(0, 0, Vec::new()));
        }
        let has_several = lines.iter().any(|line| line.process != lines[0].process);
        for SharedLine { process, address, moves, users } in lines {
            let [falsely, truly] = moves.map(|count| grouped(count.into()));
            let whose = if has_several { format!(" of process {process}") } else { String::new() };
            document.heading(format!("Cache line {address:#x}{whose}: {falsely} false, {truly} true"));
            document.table(user_table(process, address, users));
        }
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        Ok(document)
    }

    /// Shows the totals of `events`, which `option` brings. Returns those of them that the user has named.
    fn choose_among(&mut self, events: &[&str], option: &str) -> Result<Vec<String>, Error> {
        let all: Option<_> = events.iter().map(|event| self.all_metrics.get(event).cloned()).collect();
        let all =
            all.ok_or_else(|| Error::Refused(format!("the profile has no {}; profile with {option}", events[0])))?;
        let named = std::mem::replace(&mut self.metrics, all).into_iter().filter(|_| !self.options.events.is_empty());
        let named: Vec<_> = named.map(|metric| metric.name).collect();
        match named.iter().find(|name| !events.contains(&name.as_str())) {
            Some(other) => Err(Error::Refused(format!("{option} shows no {other}, only {}", events.join(" ")))),
            None => Ok(named),
        }
    }
}

fn stack_table<'a>(stacks: &[&Stack<'a>], ranking: &'static Ranking, total: u64) -> TableOf<'a, StackRow<'a>> {
    let rows = stacks.iter().flat_map(|stack| {
        let first = [Some((stack.allocator, stack.figures))].into_iter().chain(std::iter::repeat(None));
        stack.frames.iter().copied().zip(first)
    });
    let mut table = TableOf::<StackRow>::new(None, rows.collect());
    let amount = |row: &StackRow| row.1.map(|(_, figures)| (ranking.amount)(&figures));
    table.shown("%", move |row| row.1.map(|(_, figures)| Cell::share(ranking.figure(&figures), total)));
    table.shown("Blocks", move |row| amount(row).map(|it| Cell::Count(it.blocks)));
    table.shown("Bytes", move |row| amount(row).map(|it| Cell::Count(it.bytes)));
    table.shown("Allocator", |row| row.1.map(|(allocator, _)| Cell::name(short_allocator(allocator))));
    table.shown("Function", |&(frame, first)| match first {
        Some(_) => Cell::name(frame.function),
        None => Cell::Phrase("← ".into(), frame.function, String::new(), Tone::Faint),
    });
    table.shown("Where", |(frame, _)| Cell::name(frame.place()));
    table
}

/// `operator new` or `__rust_alloc`.
fn short_allocator(name: &str) -> &str {
    name.split('(').next().filter(|it| !it.is_empty()).map_or(name, |it| it.rsplit("::").next().unwrap_or(it))
}

fn stacks_as_data(stacks: Vec<Stack<'_>>) -> TableOf<'_, Stack<'_>> {
    let mut table = TableOf::new("allocations", stacks);
    for ranking in &RANKINGS[..HEAP_EVENTS.len()] {
        table.data(format!("self.{}", ranking.key), |stack| Cell::Count(ranking.figure(&stack.figures)));
    }
    for ranking in &RANKINGS[HEAP_EVENTS.len()..] {
        table.data(format!("{}.blocks", ranking.key), |stack| Cell::Count((ranking.amount)(&stack.figures).blocks));
        table.data(format!("{}.bytes", ranking.key), |stack| Cell::Count((ranking.amount)(&stack.figures).bytes));
    }
    table.data("allocator", |stack| Cell::name(stack.allocator));
    table.data("function", |stack| stack.frames.first().map(|frame| Cell::name(frame.function)));
    table.data("file", |stack| stack.frames.first().map(|frame| Cell::name(frame.file)));
    table.data("line", |stack| stack.frames.first().map(|frame| Cell::Number(frame.line.into())));
    table.data("stack", |stack| {
        let frames = stack.frames.iter().map(|frame| format!("{} ({})", frame.function, frame.place()));
        Cell::name(frames.collect::<Vec<_>>().join(" ← "))
    });
    table
}

fn user_table(process: u32, address: u64, users: Vec<LineUser<'_>>) -> TableOf<'_, LineUser<'_>> {
    let mut table = TableOf::new("sharing", users);
    table
        .data("pid", move |_| Cell::Number(process.into()))
        .data("address", move |_| Cell::word(format!("{address:#x}")));
    table.both("False", "self.FalseShare", |user| Cell::Count(user.moves[0]));
    table.both("True", "self.TrueShare", |user| Cell::Count(user.moves[1]));
    table.both("Thread", "thread", |user| Cell::Number(user.thread.into()));
    table
        .both("Bytes", "bytes", |user| Cell::word(user.ranges()))
        .both("Access", "access", |user| Cell::word(user.access()));
    table.shown("Data", |user| Cell::name(user.data_with_offset()));
    table.data("data", |user| Cell::name(user.data)).data("offset", |user| user.offset.map(Cell::Number));
    table.both("Function", "function", |user| Cell::name(user.frame.function));
    table.shown("Where", |user| Cell::name(user.frame.place()));
    table.data("file", |user| Cell::name(user.frame.file)).data("line", |user| Cell::Number(user.frame.line.into()));
    table
}
