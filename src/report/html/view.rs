//! The data that the templates in `templates/` are filled from: a page has sections, and a section
//! has tiles and blocks. The templates escape all of it except the charts' SVG, which holds no
//! text.

use askama::Template;

use super::axis::Tick;
use super::glossary;
use super::heat::HeatMap;
use crate::report::notices::Notice;
use crate::report::summary::Summary;
use crate::report::table::{Table, Tone};

const MAX_BARS: usize = 12;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
pub(super) struct Page {
    pub title: String,
    pub subtitle: String,
    pub summary: Summary,
    pub sections: Vec<Section>,
    /// The indices of the cases that have a folded section, in rising order.
    pub cases_with_sections: Vec<usize>,
}

impl Page {
    const STYLE: &str = include_str!("assets/style.css");
    const SCRIPT: &str = include_str!("assets/script.js");
    /// How many failures, or warnings, are shown before the rest are folded away.
    const NOTICES_SHOWN: usize = 5;
    pub const INDEX_ID: &str = "index";

    pub fn id_of_case(index: usize) -> String {
        format!("run-{}", index + 1)
    }

    /// Returns the id of a case's section, if the page has room for it.
    fn link_to_case(&self, index: &usize) -> Option<String> {
        let has_section = self.cases_with_sections.binary_search(index).is_ok();
        has_section.then(|| Self::id_of_case(*index))
    }
}

#[derive(Default)]
pub(super) struct Section {
    pub id: String,
    pub title: String,
    /// The status of the section's runs, if the page has several such sections. A section that has
    /// a status starts folded.
    pub status: Option<(&'static str, Tone)>,
    pub note: String,
    /// The failures and the warnings of the section's runs, if the page has other runs too.
    pub failures: Vec<Notice>,
    pub warnings: Vec<Notice>,
    pub tiles: Vec<Tile>,
    pub blocks: Vec<Block>,
}

impl Section {
    pub fn new(title: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self {
            title: title.into(),
            blocks,
            ..Self::default()
        }
    }
}

/// One large figure at the top of a section.
pub(super) struct Tile {
    pub label: &'static str,
    pub value: String,
    pub unit: String,
    pub note: String,
    pub tone: Tone,
}

/// A card with a title, which holds a chart, a table or the like.
pub(super) struct Block {
    pub title: String,
    pub note: String,
    /// The anchor of the block's explanation in the glossary.
    pub term: Option<&'static str>,
    /// Whether the block takes a whole row, instead of sharing it with another.
    pub wide: bool,
    pub body: Body,
}

pub(super) enum Body {
    Chart(Box<Chart>),
    Table(Table),
    Bars(Vec<Bar>),
    Heat(Vec<HeatMap>),
    /// A shell command, if there is one, and a list of labelled values.
    Facts {
        command: Option<String>,
        facts: Vec<(&'static str, String)>,
    },
}

/// A chart that is ready for the template.
pub(super) struct Chart {
    /// The lines, areas and columns, without any text.
    pub svg: String,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    pub x_title: String,
    /// The start and the width of each shaded band, in percent of the chart's width.
    pub bands: Vec<(f64, f64)>,
    /// The same for the periods in which calls to an extender failed.
    pub failing: Vec<(f64, f64)>,
    /// The position of each dashed vertical line, in percent of the chart's width.
    pub markers: Vec<f64>,
    /// The index of each cross's series, and its position in percent of the width and the height.
    pub crosses: Vec<(usize, f64, f64)>,
    /// The name of each series.
    pub legend: Vec<String>,
    /// Whether the chart was to have several series. Some may have been left out for lack of data.
    pub shows_legend: bool,
    /// The values that the page's JavaScript shows on hovering. There is a line for each x, with
    /// its position in percent, its label and each series' value, separated by tabs.
    pub hover: String,
}

impl Chart {
    /// The style sheet has a colour for this many series. Further ones reuse the colours.
    pub const MAX_SERIES: usize = 6;
}

pub(super) struct Bar {
    pub label: String,
    pub value: String,
    /// The bar's length, in percent of the full length.
    pub percent: f64,
}

impl Block {
    pub fn new(title: impl Into<String>, body: Body) -> Self {
        let title = title.into();
        Self {
            term: glossary::anchor_for(&title),
            title,
            note: String::new(),
            wide: false,
            body,
        }
    }

    pub fn table(table: Table) -> Self {
        Self::new(table.title.clone(), Body::Table(table))
    }

    pub fn wide_table(table: Table) -> Self {
        Self::table(table).full_width()
    }

    /// Returns a bar for each labelled value in `items`. A value of `full_length` fills the width.
    pub fn bars(
        title: impl Into<String>,
        items: Vec<(String, f64)>,
        full_length: f64,
        show: impl Fn(f64) -> String,
    ) -> Self {
        let bar = |(label, value)| Bar {
            label,
            value: show(value),
            percent: (value / full_length * 1e3).round().min(1e3) / 10.0,
        };
        let bars = largest_first(items).into_iter().map(bar).collect();
        Self::new(title, Body::Bars(bars))
    }

    pub fn full_width(self) -> Self {
        Self { wide: true, ..self }
    }

    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.body {
            Body::Chart(chart) => chart.hover.is_empty(),
            Body::Table(table) => table.rows.is_empty(),
            Body::Bars(bars) => bars.is_empty(),
            Body::Heat(maps) => maps.is_empty(),
            Body::Facts { facts, .. } => facts.is_empty(),
        }
    }
}

/// Sorts items from the largest down. If there are too many, the smallest are summed as one item.
fn largest_first(mut items: Vec<(String, f64)>) -> Vec<(String, f64)> {
    items.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    if items.len() > MAX_BARS {
        let rest = items.split_off(MAX_BARS - 1);
        let total = rest.iter().map(|(_, value)| value).sum();
        items.push((format!("{} others", rest.len()), total));
    }
    items
}
