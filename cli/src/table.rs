//! Columns of text, each as wide as its widest cell.

use std::{fmt, iter};

use tercet::monitor::printable;
use unicode_width::UnicodeWidthStr;

use crate::text::{BOLD, paint};

#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

impl Column {
    pub fn title(self) -> &'static str {
        let (Self::Left(title) | Self::Right(title)) = self;
        title
    }
}

pub struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    /// Cells may hold anything: they are shown as plain text.
    pub fn new(columns: [Column; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self { columns, rows: rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect() }
    }

    /// The titles, and then each row.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let titles = self.columns.map(Column::title);
        let rows = || self.rows.iter().map(|row| row.each_ref().map(String::as_str));
        let widths: [usize; N] =
            std::array::from_fn(|index| rows().map(|row| row[index].width()).fold(titles[index].len(), usize::max));
        iter::once(titles).chain(rows()).map(move |row| {
            let cells = iter::zip(row, widths).zip(self.columns).map(|((cell, width), column)| {
                let padding = " ".repeat(width - cell.width());
                if let Column::Left(_) = column { format!("{cell}{padding}") } else { padding + cell }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        })
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().enumerate().try_for_each(|(index, line)| match index {
            0 => f.write_str(&paint(BOLD, line)),
            _ => write!(f, "\n{line}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_escaped_characters_keep_the_columns_straight() {
        let rows = [["映像", "1"], ["\n", "1000"]].map(|row| row.map(String::from));
        let table = Table::new([Column::Left("A"), Column::Right("B")], rows);
        assert_eq!(table.lines().collect::<Vec<_>>(), ["A        B", "映像     1", r"\n    1000"]);
    }
}
