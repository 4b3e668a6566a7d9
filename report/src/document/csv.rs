//! Documents as one CSV table. Where there are several, a first column says which a row is from.

use super::{Cell, Document};
use std::io::{self, Write};

pub fn write(out: &mut dyn Write, document: &Document) -> io::Result<()> {
    let sections = document.data();
    let mut keys: Vec<&str> = Vec::new();
    for column in sections.iter().flat_map(|(_, tables)| &tables[0].data) {
        if !keys.contains(&column.name.as_str()) {
            keys.push(&column.name);
        }
    }
    let mut write_row = |first: &str, fields: &mut dyn Iterator<Item = String>| {
        let fields: Vec<String> = (sections.len() > 1).then(|| first.into()).into_iter().chain(fields).collect();
        writeln!(out, "{}", fields.join(","))
    };
    write_row("table", &mut keys.iter().map(|key| quote(key)))?;
    for (section, tables) in &sections {
        for table in tables {
            let columns: Vec<_> = keys.iter().map(|key| table.data.iter().find(|column| column.name == *key)).collect();
            for row in 0..table.rows {
                let cells = columns.iter().map(|column| column.map_or(Cell::Empty, |column| (column.cell)(row)));
                write_row(
                    section,
                    &mut cells.map(|cell| cell.text().map(quote).or(cell.literal()).unwrap_or_default()),
                )?;
            }
        }
    }
    Ok(())
}

fn quote(text: &str) -> String {
    // A spreadsheet would run text that starts like a formula.
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
