//! Documents for a terminal.

use super::{Block, Cell, Document, Table, Tone, printable};
use std::borrow::Cow;
use std::io::{self, Write};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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

    fn table(&mut self, table: &Table, width: Option<usize>) -> io::Result<()> {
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
        (0..table.rows).try_for_each(|row| self.row(&layouts, columns.iter().map(|(column, _)| (column.cell)(row))))
    }

    fn row<'c>(&mut self, layouts: &[Layout], cells: impl Iterator<Item = Cell<'c>>) -> io::Result<()> {
        // Spaces are owed until there is something after them.
        let mut owed = 0;
        for (layout, cell) in layouts.iter().zip(cells) {
            let text = cell.show();
            let text = if layout.is_shortened {
                shorten(&text, layout.width, matches!(cell, Cell::Name(_)))
            } else {
                text.as_ref().into()
            };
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

fn shorten(text: &str, width: usize, keeps_end: bool) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let take = |characters: &mut dyn Iterator<Item = char>, mut room: usize| -> usize {
        let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        characters.take_while(fits).map(char::len_utf8).sum()
    };
    let end = if keeps_end { (width - 1) / 2 } else { 0 };
    let (start, end) = (take(&mut text.chars(), width - 1 - end), take(&mut text.chars().rev(), end));
    format!("{}…{}", &text[..start], &text[text.len() - end..]).into()
}
