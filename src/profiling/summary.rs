//! The figures at the end of a run, laid out as Callgrind's and Cachegrind's logs have them.

use super::totals::{Totals, with_commas};
use crate::options::Tool;
use callgraph::memory::{Amount, Heap};

/// The lines of the summary.
pub fn summary(totals: &Totals, tool: Tool) -> String {
    let mut table = Table { totals, cachegrind: tool == Tool::Cachegrind, text: String::new() };
    if !table.cachegrind {
        let (names, counts): (Vec<_>, Vec<_>) = totals.iter().map(|(event, n)| (&*event.name, n.to_string())).unzip();
        table.text = format!("Events    : {}\nCollected : {}\n\n", names.join(" "), counts.join(" "));
    }
    table.count(if table.cachegrind { "I refs:" } else { "I   refs:" }, "Ir");
    if totals.has("Dr") {
        table.caches();
    }
    if totals.has("Bc") {
        table.text.push('\n');
        table.split("Branches:", ("Bc", "Bi"), BRANCHES);
        table.split("Mispredicts:", ("Bcm", "Bim"), BRANCHES);
        table.split_rate("Mispred rate:", ("Bcm", "Bim"), ("Bc", "Bi"), BRANCHES);
    }
    table.further_models();
    table.text
}

/// The lines with which DHAT's log ends.
pub fn dhat_summary(heap: &Heap) -> String {
    let blocks = |it: Amount| format!("{} bytes in {} blocks", with_commas(it.bytes), with_commas(it.blocks));
    let [total, peak, end, ..] = heap.figures().amounts().map(blocks);
    let usages = || heap.stacks.iter().map(|stack| &stack.usage);
    let [reads, writes] =
        [usages().map(|it| it.bytes_read).sum(), usages().map(|it| it.bytes_written).sum()].map(with_commas);
    format!(
        "Total:     {total}\nAt t-gmax: {peak}\nAt t-end:  {end}\nReads:     {reads} bytes\nWrites:    {writes} bytes\n"
    )
}

/// The events of the two halves of a figure, or the words for them.
type Halves<'a> = (&'a str, &'a str);

const ACCESSES: Halves<'_> = ("rd", "wr");
const BRANCHES: Halves<'_> = ("cond", "ind");

struct Table<'a> {
    totals: &'a Totals,
    cachegrind: bool,
    text: String,
}

impl Table<'_> {
    fn caches(&mut self) {
        self.count("I1  misses:", "I1mr");
        self.count("LLi misses:", "ILmr");
        self.rate("I1  miss rate:", "I1mr");
        self.rate("LLi miss rate:", "ILmr");
        self.text.push('\n');
        self.split(if self.cachegrind { "D refs:" } else { "D   refs:" }, ("Dr", "Dw"), ACCESSES);
        self.split("D1  misses:", ("D1mr", "D1mw"), ACCESSES);
        self.split("LLd misses:", ("DLmr", "DLmw"), ACCESSES);
        self.split_rate("D1  miss rate:", ("D1mr", "D1mw"), ("Dr", "Dw"), ACCESSES);
        self.split_rate("LLd miss rate:", ("DLmr", "DLmw"), ("Dr", "Dw"), ACCESSES);
        self.text.push('\n');
        self.split("LL refs:", self.totals.reaching_last_level(), ACCESSES);
        self.split("LL misses:", ("ILmr DLmr", "DLmw"), ACCESSES);
        self.split_rate("LL miss rate:", ("ILmr DLmr", "DLmw"), ("Ir Dr", "Dw"), ACCESSES);
    }

    fn further_models(&mut self) {
        let groups: [&[(&str, &str)]; 4] = [
            &[("Cycles:", "Cy")],
            &[
                ("Allocations:", "Allocs"),
                ("Bytes:", "AllocBytes"),
                ("  at the peak:", "PeakBytes"),
                ("  never freed:", "EndBytes"),
            ],
            &[("Pages touched:", "Pages")],
            &[("False sharing:", "FalseShare"), ("True sharing:", "TrueShare")],
        ];
        for group in groups.into_iter().filter(|group| self.totals.has(group[0].1)) {
            self.text.push('\n');
            group.iter().for_each(|(label, event)| self.count(label, event));
            for part in report::CYCLE_PARTS.into_iter().filter(|_| group[0].1 == "Cy") {
                let share = format!("  ({:4.1}%)", self.totals.percent(part, "Cy"));
                self.row(&format!("  {part}:"), &with_commas(self.totals.sum(part)), &share);
            }
        }
    }

    fn count(&mut self, label: &str, event: &str) {
        self.row(label, &with_commas(self.totals.sum(event)), "");
    }

    fn rate(&mut self, label: &str, event: &str) {
        self.row(label, &format!("{:.2}", self.totals.percent(event, "Ir")), "%");
    }

    fn split(&mut self, label: &str, (first, second): Halves<'_>, words: Halves<'_>) {
        let figure = |events: &str| with_commas(self.totals.sum(events));
        let (left, right, width) = self.half_widths(words);
        let halves =
            format!("  ({:>left$} {:width$} + {:>right$} {})", figure(first), words.0, figure(second), words.1);
        self.row(label, &figure(&format!("{first} {second}")), &halves);
    }

    fn split_rate(&mut self, label: &str, part: Halves<'_>, whole: Halves<'_>, words: Halves<'_>) {
        let (left, right, width) = self.half_widths(words);
        let (first, second) = (self.totals.percent(part.0, whole.0), self.totals.percent(part.1, whole.1));
        let halves = format!("% ({first:left$.1}%{:width$} + {second:right$.1}%{:2$})", "", "", words.1.len());
        let both = |halves: Halves<'_>| format!("{} {}", halves.0, halves.1);
        self.row(label, &format!("{:.1}", self.totals.percent(&both(part), &both(whole))), &halves);
    }

    /// The widths of the two figures in brackets, and of the word after the first.
    fn half_widths(&self, words: Halves<'_>) -> (usize, usize, usize) {
        let (first, second) = if self.totals.has("Dr") { ("Dr", "Dw") } else { ("Bc", "Bi") };
        (self.width(first), self.width(second), if self.cachegrind { BRANCHES.0.len() } else { words.0.len() })
    }

    fn width(&self, event: &str) -> usize {
        with_commas(self.totals.sum(event)).len()
    }

    fn row(&mut self, label: &str, figure: &str, rest: &str) {
        let width = ["Ir", "Cy", "AllocBytes"].map(|event| self.width(event)).into_iter().fold(0, usize::max);
        self.text += &format!("{label:15}{figure:>width$}{rest}\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use callgraph::profile::Event;

    fn totals(names: &str, counts: &[u64]) -> Totals {
        let events: Vec<_> = names.split(' ').map(|name| Event { name: name.into(), long_name: None }).collect();
        Totals::new(&events, counts)
    }

    #[test]
    fn is_laid_out_as_callgrinds() {
        let names = "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim";
        let totals = totals(names, &[15784, 3885, 2537, 113, 29, 10, 97, 9, 8, 2247, 162, 799, 104]);
        let expected = "\
Events    : Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim
Collected : 15784 3885 2537 113 29 10 97 9 8 2247 162 799 104

I   refs:      15,784
I1  misses:       113
LLi misses:        97
I1  miss rate:   0.72%
LLi miss rate:   0.61%

D   refs:       6,422  (3,885 rd + 2,537 wr)
D1  misses:        39  (   29 rd +    10 wr)
LLd misses:        17  (    9 rd +     8 wr)
D1  miss rate:    0.6% (  0.7%   +   0.4%  )
LLd miss rate:    0.3% (  0.2%   +   0.3%  )

LL refs:          152  (  142 rd +    10 wr)
LL misses:        114  (  106 rd +     8 wr)
LL miss rate:     0.5% (  0.5%   +   0.3%  )

Branches:       3,046  (2,247 cond +   799 ind)
Mispredicts:      266  (  162 cond +   104 ind)
Mispred rate:     8.7% (  7.2%     +  13.0%   )
";
        assert_eq!(summary(&totals, Tool::Callgrind), expected);
    }

    #[test]
    fn cachegrinds_has_no_list_of_events() {
        assert_eq!(summary(&totals("Ir", &[129_314]), Tool::Cachegrind), "I refs:        129,314\n");
    }
}
