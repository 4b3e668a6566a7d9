//! Tables whose cells are computed as they are written, so that a million rows cost little memory.

use super::Cell;
use std::rc::Rc;

pub struct Column<'a> {
    /// Its heading for people, or its key for programs. A key `a.b` is `b` inside `a` in JSON.
    pub name: String,
    pub cell: Rc<dyn Fn(usize) -> Cell<'a> + 'a>,
}

pub struct Table<'a> {
    /// Its name in CSV and JSON, unless it is for people only.
    pub key: Option<&'static str>,
    pub rows: usize,
    pub shown: Vec<Column<'a>>,
    pub data: Vec<Column<'a>>,
}

impl<'a> Table<'a> {
    /// The columns for people that have something in them, and whether each holds text.
    pub fn filled(&self) -> Vec<(&Column<'a>, bool)> {
        let first_cell = |column: &Column<'a>| (0..self.rows).map(&*column.cell).find(|cell| *cell != Cell::Empty);
        self.shown.iter().filter_map(|column| Some((column, first_cell(column)?.is_text()))).collect()
    }
}

/// A [`Table`] under construction, over rows of type `R`.
pub struct TableOf<'a, R> {
    rows: Rc<Vec<R>>,
    table: Table<'a>,
}

impl<'a, R> TableOf<'a, R> {
    pub fn into_table(self) -> Table<'a> {
        self.table
    }
}

impl<'a, R: 'a> TableOf<'a, R> {
    pub fn new(key: impl Into<Option<&'static str>>, rows: Vec<R>) -> Self {
        let table = Table { key: key.into(), rows: rows.len(), shown: Vec::new(), data: Vec::new() };
        Self { rows: Rc::new(rows), table }
    }

    /// Adds a column for people.
    pub fn shown<C: Into<Cell<'a>>>(&mut self, heading: impl Into<String>, cell: impl Fn(&R) -> C + 'a) -> &mut Self {
        self.table.shown.push(self.column(heading.into(), cell));
        self
    }

    /// Adds a column for programs.
    pub fn data<C: Into<Cell<'a>>>(&mut self, key: impl Into<String>, cell: impl Fn(&R) -> C + 'a) -> &mut Self {
        self.table.data.push(self.column(key.into(), cell));
        self
    }

    /// Adds a column for both.
    pub fn both<C: Into<Cell<'a>>>(
        &mut self,
        heading: impl Into<String>,
        key: impl Into<String>,
        cell: impl Fn(&R) -> C + 'a,
    ) -> &mut Self {
        let column = self.column(key.into(), cell);
        self.table.shown.push(Column { name: heading.into(), cell: column.cell.clone() });
        self.table.data.push(column);
        self
    }

    fn column<C: Into<Cell<'a>>>(&self, name: String, cell: impl Fn(&R) -> C + 'a) -> Column<'a> {
        let rows = self.rows.clone();
        Column { name, cell: Rc::new(move |row| cell(&rows[row]).into()) }
    }
}
