//! Documents as JSON, with a table's row on each line.

use super::table::Column;
use super::{Document, Table};
use std::io::{self, Write};

/// Raised when a key is removed or changes its meaning.
const VERSION: u32 = 1;

pub fn write(out: &mut dyn Write, document: &Document) -> io::Result<()> {
    write!(out, "{{\n  \"version\": {VERSION},\n  \"warnings\": {}", serde_json::to_string(&document.warnings)?)?;
    for (key, value) in &document.facts {
        write!(out, ",\n  \"{key}\": {value}")?;
    }
    for (key, tables) in document.data() {
        write!(out, ",\n  \"{key}\": [")?;
        let mut separator = "";
        for table in tables {
            let members = members(table);
            for row in 0..table.rows {
                write!(out, "{}\n    ", std::mem::replace(&mut separator, ","))?;
                write_row(out, &members, row)?;
            }
        }
        write!(out, "\n  ]")?;
    }
    writeln!(out, "\n}}")
}

/// The columns of a table, gathered by the object that they are in, if any.
type Members<'t, 'a> = Vec<(Option<&'t str>, Vec<(&'t str, &'t Column<'a>)>)>;

fn members<'t, 'a>(table: &'t Table<'a>) -> Members<'t, 'a> {
    let mut members = Members::new();
    for column in &table.data {
        let (group, key) = column.name.split_once('.').map_or((None, &*column.name), |(group, key)| (Some(group), key));
        match members.iter_mut().find(|(known, _)| group.is_some() && *known == group) {
            Some((_, columns)) => columns.push((key, column)),
            None => members.push((group, vec![(key, column)])),
        }
    }
    members
}

fn write_row(out: &mut dyn Write, members: &Members, row: usize) -> io::Result<()> {
    for (place, (group, columns)) in members.iter().enumerate() {
        out.write_all(if place == 0 { b"{" } else { b"," })?;
        if let Some(group) = group {
            write!(out, "\"{group}\":{{")?;
        }
        for (place, (key, column)) in columns.iter().enumerate() {
            out.write_all(if place == 0 { b"" } else { b"," })?;
            serde_json::to_writer(&mut *out, key)?;
            out.write_all(b":")?;
            let cell = (column.cell)(row);
            match cell.literal() {
                Some(literal) => out.write_all(literal.as_bytes())?,
                None => serde_json::to_writer(&mut *out, &cell.text())?,
            }
        }
        out.write_all(if group.is_some() { b"}" } else { b"" })?;
    }
    out.write_all(b"}")
}
