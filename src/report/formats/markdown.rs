//! Writes a summary in Markdown, for a comment on a pull request or a job summary.

use super::format::Format;
use crate::analysis::cases;
use crate::report::contents::Report;
use crate::report::notices::Notice;
use crate::report::output::{NewFile, Output};
use crate::report::summary::Summary;
use crate::report::table::{Cell, Table, Tone};
use crate::report::{comparison, run_tables, text};

pub(super) const FORMAT: Format = Format {
    name: "markdown",
    help: "summary.md, for a pull request or a job summary",
    output: Output::File {
        name: "summary.md",
        is_ours: |text| text.starts_with("## schedbench: "),
        blank: None,
    },
    render: |report| Ok(vec![NewFile::new(FORMAT.output, page(report))]),
};

// Tables and lists are cut short, because GitHub allows 65,536 characters in a comment.
const MAX_ROWS: usize = 100;
const MAX_ITEMS: usize = 20;

fn page(report: &Report) -> String {
    let summary = Summary::of(report);
    let mut page = format!("## schedbench: {}\n\n", summary.verdict);
    if let Some(headline) = &summary.headline {
        page += &format!("**{}.**\n\n", escape(headline));
    }
    page += &format!("{}.\n\n", summary.detail);
    page += &list("Failures", &summary.failures);
    page += &list("In doubt", &summary.doubts);
    page += &list("Not judged", &summary.notes);
    for compared in report.comparisons {
        page += &table(&comparison::table(compared));
        page += &(comparison::method_notes(compared).join(" ") + "\n\n");
    }
    page += &table(&run_tables::overview(&cases(&report.results.runs)));
    if let [run] = report.results.runs.as_slice() {
        page += &table(&run_tables::gates(run));
        page += &table(&run_tables::extenders(run));
        page += &table(&run_tables::pending(run));
    }
    page + &list("Warnings", &summary.warnings)
}

fn list(title: &str, items: &[Notice]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let lines: String = items
        .iter()
        .take(MAX_ITEMS)
        .map(|item| format!("- {}\n", escape(&item.text)))
        .collect();
    format!(
        "### {title}\n\n{lines}\n{}",
        left_out(items.len(), MAX_ITEMS)
    )
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let alignment = |column| {
        let is_right_aligned = table.holds_figures(column);
        String::from(if is_right_aligned { "--:" } else { "---" })
    };
    let mut drawn = format!("### {}\n\n", escape(&table.title));
    drawn += &line(table.header.iter().map(|name| escape(name)).collect());
    drawn += &line((0..table.header.len()).map(alignment).collect());
    for row in table.rows.iter().take(MAX_ROWS) {
        drawn += &line(row.iter().map(cell).collect());
    }
    drawn + "\n" + &left_out(table.rows.len(), MAX_ROWS)
}

fn cell(cell: &Cell) -> String {
    match cell.tone {
        Tone::Bad => format!("**{}**", escape(&cell.text)),
        _ => escape(&cell.text),
    }
}

/// Returns a note on how many entries were cut, if any were.
fn left_out(all: usize, shown: usize) -> String {
    if all > shown {
        format!("The HTML report has {} more.\n\n", all - shown)
    } else {
        String::new()
    }
}

/// Escapes text so that it cannot become markup, a link or a mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text::one_line(text).trim().chars() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // GitHub looks for mentions and issue references after it has removed the escapes, so
            // an invisible word joiner is needed to break them.
            '@' | '#' => escaped.extend(['\\', character, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
        .replace("://", ":\u{2060}//")
        .replace("www.", "www\u{2060}.")
}
