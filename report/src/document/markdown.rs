//! Documents as Markdown, in which a name from the program can never become markup.

use super::{Block, Cell, Document, Table, Tone, printable};
use std::io::{self, Write};

pub fn write(out: &mut dyn Write, document: &Document) -> io::Result<()> {
    for block in &document.blocks {
        match block {
            Block::Heading(text) => writeln!(out, "### {}\n", escape(text))?,
            Block::Sentence(text, tone) => writeln!(out, "{}\n", words(text, *tone))?,
            Block::Verbatim(text) => {
                let fence = "`".repeat(3.max(longest_backticks(text) + 1));
                let lines: Vec<_> = text.lines().map(printable).collect();
                writeln!(out, "{fence}text\n{}\n{fence}\n", lines.join("\n"))?;
            }
            Block::Fold(summary) => writeln!(out, "<details><summary>{}</summary>\n", escape(summary))?,
            Block::Unfold => writeln!(out, "</details>\n")?,
            Block::Table(table) => write_table(out, table)?,
        }
    }
    document.warnings.iter().try_for_each(|warning| writeln!(out, "Warning: {}\n", escape(warning)))
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let columns = table.filled();
    if columns.is_empty() {
        return Ok(());
    }
    let mut write_row = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    write_row(columns.iter().map(|(column, _)| escape(&column.name)).collect())?;
    write_row(columns.iter().map(|&(_, is_text)| if is_text { ":--" } else { "--:" }.into()).collect())?;
    for row in 0..table.rows {
        write_row(columns.iter().map(|(column, _)| cell(&(column.cell)(row))).collect())?;
    }
    writeln!(out)
}

fn cell(cell: &Cell) -> String {
    let text = cell.show();
    match cell {
        Cell::Word(_, tone) => words(&text, *tone),
        Cell::Name(_) | Cell::Phrase(..) | Cell::Code(..) if !text.trim().is_empty() => {
            let ticks = "`".repeat(longest_backticks(&text) + 1);
            let space = if ticks.len() > 1 { " " } else { "" };
            // A backslash before a bar would cancel the bar's escape, and HTML drops plain indentation.
            let text = text.replace(r"\|", "\\\u{200b}|").replace('|', r"\|").replace("  ", "\u{a0}\u{a0}");
            format!("{ticks}{space}{text}{space}{ticks}")
        }
        _ => text.into_owned(),
    }
}

fn words(text: &str, tone: Tone) -> String {
    if tone == Tone::Bad { format!("**{}**", escape(text.trim())) } else { escape(text) }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in printable(text).trim_start().char_indices() {
        if r"\`*_[]<>|#&~$@!".contains(character) || (at == 0 && "-+=".contains(character)) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
