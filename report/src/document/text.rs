//! Documents for a terminal.

use super::table::Column;
use super::{Block, Cell, Document, Table, Tone, printable};
use crate::labels::{Labeller, cut};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;
/// A name is not shortened below this; the line wraps instead.
const NARROWEST: usize = 12;
/// One long name does not push every other row's next column further out than this.
const WIDEST_PADDING: usize = 72;

pub fn write(out: &mut dyn Write, document: &Document, colour: bool, width: Option<usize>) -> io::Result<()> {
    let mut page = Page { out, colour };
    let mut previous: Option<&Block> = None;
    for block in document
        .blocks
        .iter()
        .filter(|block| !matches!(block, Block::Table(table) if table.rows == 0 || table.shown.is_empty()))
    {
        let is_joined = matches!(
            (previous, block),
            (None | Some(Block::Heading(_)), _) | (Some(Block::Sentence(..)), Block::Sentence(..) | Block::Verbatim(_))
        );
        if !is_joined {
            writeln!(page.out)?;
        }
        match block {
            Block::Unfold => {}
            Block::Heading(text) | Block::Fold(text) => page.line(text, Tone::Strong)?,
            Block::Sentence(text, tone) => page.line(text, *tone)?,
            Block::Verbatim(text) => {
                text.lines().try_for_each(|line| page.line(&format!("    {line}"), Tone::Faint))?
            }
            Block::Table(table) => page.table(table, width)?,
        }
        previous = Some(block);
    }
    Ok(())
}

struct Page<'a> {
    out: &'a mut dyn Write,
    colour: bool,
}

#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    is_text: bool,
    is_shortened: bool,
}

impl Page<'_> {
    fn line(&mut self, text: &str, tone: Tone) -> io::Result<()> {
        self.paint(&printable(text), tone)?;
        writeln!(self.out)
    }

    fn paint(&mut self, text: &str, tone: Tone) -> io::Result<()> {
        let code = match tone {
            Tone::Faint => "2",
            Tone::Strong => "1",
            Tone::Good => "32",
            Tone::Notable => "33",
            Tone::Bad => "31",
            Tone::Plain => "",
        };
        if self.colour && !code.is_empty() {
            write!(self.out, "\x1b[{code}m{text}\x1b[0m")
        } else {
            self.out.write_all(text.as_bytes())
        }
    }

    fn table<'a>(&mut self, table: &Table<'a>, width: Option<usize>) -> io::Result<()> {
        let columns = table.filled();
        let layouts = columns.iter().map(|&(column, is_text)| {
            let widest = (0..table.rows).map(|row| (column.cell)(row).show().width()).max().unwrap_or(0);
            Layout { width: widest.max(printable(&column.name).width()), is_text, is_shortened: false }
        });
        let mut layouts: Vec<Layout> = layouts.collect();
        if let Some(width) = width {
            fit(&mut layouts, width);
        }
        self.row(&layouts, columns.iter().map(|(column, _)| Cell::Word(column.name.as_str().into(), Tone::Strong)))?;
        let cells = columns.iter().zip(&layouts).map(|((column, _), layout)| {
            layout.is_shortened.then(|| with_labels((0..table.rows).map(&*column.cell).collect(), layout.width))
        });
        let cells: Vec<_> = cells.collect();
        (0..table.rows).try_for_each(|row| {
            let cell = |(&(column, _), cells): (&(&Column<'a>, bool), &Option<Vec<Cell<'a>>>)| {
                cells.as_ref().map_or_else(|| (column.cell)(row), |cells| cells[row].clone())
            };
            self.row(&layouts, columns.iter().zip(&cells).map(cell))
        })
    }

    fn row<'c>(&mut self, layouts: &[Layout], cells: impl Iterator<Item = Cell<'c>>) -> io::Result<()> {
        // Spaces are owed until there is something after them.
        let mut owed = 0;
        for (layout, cell) in layouts.iter().zip(cells) {
            let text = cell.show();
            // A phrase may run over, rather than lose its name.
            let is_cut = layout.is_shortened && !matches!(cell, Cell::Phrase(..));
            let text = if is_cut { cut(&text, layout.width, false) } else { text.as_ref().into() };
            let padding = layout.width.min(WIDEST_PADDING).saturating_sub(text.width());
            let (before, after) = if layout.is_text { (0, padding) } else { (padding, 0) };
            owed += before;
            if !text.is_empty() {
                self.out.write_all(" ".repeat(std::mem::take(&mut owed)).as_bytes())?;
                self.paint(&text, cell.tone())?;
            }
            owed += after + GAP;
        }
        writeln!(self.out)
    }
}

/// Narrows columns of text until the row fits. The first of them matters most, so it keeps twice the room.
fn fit(layouts: &mut [Layout], width: usize) {
    // Nothing is wider than the terminal, which also bounds the loop below.
    for layout in layouts.iter_mut().filter(|layout| layout.is_text && layout.width > width) {
        (layout.width, layout.is_shortened) = (width.max(NARROWEST), true);
    }
    let excess = layouts.iter().map(|layout| layout.width + GAP).sum::<usize>().saturating_sub(width + GAP);
    let first = layouts.iter().position(|layout| layout.is_text && layout.width > NARROWEST);
    for _ in 0..excess {
        let roomy = layouts.iter_mut().enumerate().filter(|(_, layout)| layout.is_text && layout.width > NARROWEST);
        let widest =
            roomy.max_by_key(|(place, layout)| if Some(*place) == first { layout.width } else { 2 * layout.width });
        let Some((_, layout)) = widest else { return };
        (layout.width, layout.is_shortened) = (layout.width - 1, true);
    }
}

/// The cells of a column, with labels for their names.
fn with_labels(cells: Vec<Cell<'_>>, width: usize) -> Vec<Cell<'_>> {
    let (names, rooms): (Vec<_>, Vec<_>) = (cells.iter().map(|cell| match cell {
        Cell::Name(name) => (printable(name), width),
        Cell::Phrase(before, name, after, _) => {
            (printable(name), width.saturating_sub(before.width() + after.width()).max(2 * NARROWEST))
        }
        _ => ("".into(), width),
    }))
    .unzip();
    let labels = Labeller::new(names.iter().map(|name| &**name)).labels(|row| rooms[row]);
    let relabel = |(cell, label): (_, String)| match cell {
        Cell::Name(_) => Cell::name(label),
        Cell::Phrase(before, _, after, tone) => Cell::Phrase(before + &label, "", after, tone),
        other => other,
    };
    cells.into_iter().zip(labels).map(relabel).collect()
}
