//! A table that the terminal, Markdown and HTML each draw in their own way.

use super::text;
use crate::analysis::show_number;

pub(super) struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub text: String,
    /// Whether a page may break a figure's text into lines, because a remark follows the number.
    pub may_wrap: bool,
    /// Whether the cell holds a number, and so is aligned to the right.
    pub is_figure: bool,
    /// The number by which the HTML page sorts the cell.
    pub value: Option<f64>,
    pub tone: Tone,
    /// The id of the section of the HTML page that the cell links to.
    pub link: Option<String>,
    /// Whether the text names a figure, so that the HTML page can link to its explanation.
    pub is_term: bool,
    pub interval: Option<IntervalMark>,
}

/// The small drawing of a change and its confidence interval beside the tolerance. Each position is
/// a percentage of the drawing's width, with no change at 50.
#[derive(Clone, Copy)]
pub(super) struct IntervalMark {
    pub low: i32,
    pub estimate: i32,
    pub high: i32,
    /// How far the tolerance reaches to either side of the middle.
    pub tolerance: i32,
    pub tone: Tone,
}

/// How good or bad a piece of text is, which decides its colour or emphasis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    #[default]
    Plain,
    /// Of less interest than plain text.
    Quiet,
    Good,
    Doubtful,
    Bad,
}

impl Tone {
    /// Returns the CSS class of the tone.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Quiet => "quiet",
            Self::Good => "good",
            Self::Doubtful => "doubtful",
            Self::Bad => "bad",
        }
    }
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        Self {
            title: title.into(),
            header,
            rows: rows.into_iter().collect(),
        }
    }

    /// Whether any cell of the column is a figure.
    pub fn holds_figures(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].is_figure)
    }

    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            let is_empty =
                |row: &Vec<Cell>| ["", text::NO_VALUE].contains(&row[column].text.as_str());
            if self.rows.iter().all(is_empty) {
                self.header.remove(column);
                for row in &mut self.rows {
                    row.remove(column);
                }
            }
        }
        self
    }
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self {
            text: text::one_line(text.as_ref()),
            ..Self::default()
        }
    }

    pub fn term(name: impl AsRef<str>) -> Self {
        Self {
            is_term: true,
            ..Self::text(name)
        }
    }

    /// Returns a cell that shows `value` through `show`, or a dash if there is no value.
    pub fn figure(value: Option<f64>, show: impl Fn(f64) -> String) -> Self {
        Self {
            text: text::or_no_value(value, show),
            is_figure: true,
            value,
            ..Self::default()
        }
    }

    pub fn number(value: Option<f64>) -> Self {
        Self::figure(value, show_number)
    }

    pub fn count(count: u64) -> Self {
        Self::number(Some(count as f64))
    }

    pub fn time(seconds: Option<f64>) -> Self {
        Self::figure(seconds, text::time)
    }

    pub fn with_tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// Makes the cell stand out if its value is above zero, as suits a count of errors.
    pub fn highlight_if_positive(self) -> Self {
        if self.value.is_some_and(|value| value > 0.0) {
            self.with_tone(Tone::Doubtful)
        } else {
            self
        }
    }
}
