//! Puts the HTML page together: the comparisons, the sweeps, an index, and a section for each case.
//! A case is a set of runs that differ only in their repeat, and a sweep runs a scenario at several
//! values of its params.

use askama::Template;
use indexmap::IndexSet;

use super::detail::Detail;
use super::room::{MAX_PAGE_BYTES, Room, omission};
use super::trends::History;
use super::view::{Block, Page, Section};
use super::{case, glossary, plots, sweeps, tiles};
use crate::analysis::{Case, CaseComparison, Comparison, cases};
use crate::base::{Error, Result};
use crate::report::contents::Report;
use crate::report::summary::{self, Summary};
use crate::report::table::{Cell, Table};
use crate::report::{benchmarks, comparison, notices, run_tables, text};

/// A comparison with more cases than this does not show the charts that overlay baseline and
/// candidate. Each case's own section shows them instead.
const MAX_CASES_WITH_OVERLAYS: usize = 2;

impl Report<'_> {
    /// Renders the report as one HTML file.
    pub fn html(&self) -> Result<String> {
        let cases = cases(&self.results.runs);
        let mut room = Room::MOST;
        loop {
            let mut page = self.page(&cases, room)?;
            room.trim(&mut page);
            let html = page
                .render()
                .map_err(|error| Error::run(format!("cannot draw the report: {error}")))?;
            match room.halved() {
                Some(less) if html.len() > MAX_PAGE_BYTES => room = less,
                _ => return Ok(html),
            }
        }
    }

    fn page<'a>(&self, cases: &'a [Case<'a>], room: Room) -> Result<Page> {
        let with_sections = room.cases_with_sections(cases);
        let has_several_cases = cases.len() > 1;
        let detail = Detail::for_cases(cases.len());
        let mut sections = Vec::new();
        for comparison in self.comparisons {
            if !comparison.cases.is_empty() {
                sections.push(comparison_section(comparison, detail)?);
            }
        }
        sections.extend(benchmarks_section(self, cases, &with_sections));
        sections.extend(sweeps::sections(cases)?);
        if has_several_cases {
            sections.push(Section {
                id: Page::INDEX_ID.to_owned(),
                ..Section::new("", vec![index(cases, &with_sections)])
            });
        }

        let history = History::of(self);
        for &index in &with_sections {
            let case = &cases[index];
            let mut blocks = Vec::new();
            for compared in self.comparisons_overlaid_in(case) {
                blocks.extend(plots::overlays(compared, detail)?);
            }
            blocks.extend(history.trend(case)?);
            blocks.extend(case::blocks(case, detail)?);
            // The page's own title is enough for its only section.
            let is_only_section = !has_several_cases && sections.is_empty();
            let title = if is_only_section {
                String::new()
            } else {
                case.title()
            };
            // A lone case's notices are those at the top of the page.
            let own_notices = if has_several_cases {
                std::slice::from_ref(case)
            } else {
                &[]
            };
            sections.push(Section {
                id: Page::id_of_case(index),
                failures: notices::failures(own_notices),
                warnings: notices::warnings(own_notices),
                title,
                status: has_several_cases.then(|| summary::status(&case.runs)),
                note: case::note(case),
                tiles: tiles::of_case(case),
                blocks,
            });
        }

        Ok(Page {
            title: title(cases),
            subtitle: subtitle(self),
            summary: Summary::of(self),
            sections,
            cases_with_sections: if has_several_cases {
                with_sections
            } else {
                Vec::new()
            },
        })
    }

    /// Returns the comparisons whose overlays go in the section of `case`, which is their
    /// candidate.
    fn comparisons_overlaid_in(&self, case: &Case) -> impl Iterator<Item = &CaseComparison<'_>> {
        let has_case_as_candidate = |compared: &&CaseComparison| {
            let candidate = compared.candidate.first();
            case.runs.iter().any(|run| std::ptr::eq(*run, candidate))
        };
        self.comparisons
            .iter()
            .filter(|comparison| comparison.cases.len() > MAX_CASES_WITH_OVERLAYS)
            .flat_map(|comparison| &comparison.cases)
            .filter(has_case_as_candidate)
    }
}

fn comparison_section(compared: &Comparison, detail: Detail) -> Result<Section> {
    let mut blocks = Vec::new();
    if compared.cases.len() > 1 {
        blocks.push(Block::wide_table(headlines(compared)));
    }
    let note = comparison::method_notes(compared).join(" ");
    blocks.push(Block {
        term: Some(glossary::COMPARISON),
        ..Block::wide_table(comparison::table(compared)).with_note(note)
    });
    if compared.cases.len() <= MAX_CASES_WITH_OVERLAYS {
        for case in &compared.cases {
            blocks.extend(plots::overlays(case, detail)?);
        }
    }
    Ok(Section::new("Comparison", blocks))
}

/// Returns a table with the verdict and the headline of each case.
fn headlines(compared: &Comparison) -> Table {
    let mut rows = Vec::new();
    for case in comparison::worst_first(&compared.cases) {
        let (verdict, tone) = comparison::case_verdict(case.verdict);
        rows.push(vec![
            Cell::text(&case.name),
            Cell::text(verdict).with_tone(tone),
            Cell::text(comparison::case_headline(case)),
        ]);
    }
    Table::new("What changed", &["Run", "Verdict", "Headline"], rows)
}

/// Returns the table of decision times, if the results are those of benchmarks.
fn benchmarks_section(report: &Report, cases: &[Case], with_sections: &[usize]) -> Option<Section> {
    let mut table = benchmarks::table(report);
    let runs = &report.results.runs;
    // Merged results may have repeats or other runs, and then a row's index is not its case's.
    if table.rows.len() == runs.len() && cases.len() == runs.len() {
        for &index in with_sections {
            table.rows[index][0].link = Some(Page::id_of_case(index));
        }
    }
    let note = benchmarks::note(&table);
    let block = Block::wide_table(table).with_note(note);
    (!block.is_empty()).then(|| Section::new("", vec![block]))
}

/// Returns the overview of the cases. The name of one that has a section is a link to it.
fn index(cases: &[Case], with_sections: &[usize]) -> Block {
    let mut table = run_tables::overview(cases);
    for &index in with_sections {
        table.rows[index][0].link = Some(Page::id_of_case(index));
    }
    let block = Block::wide_table(table);
    match cases.len() - with_sections.len() {
        0 => block,
        others => block.with_note(omission(others, "further section")),
    }
}

fn title(cases: &[Case]) -> String {
    let names: IndexSet<&String> = cases.iter().map(|case| &case.first().name).collect();
    if names.len() == 1 {
        names[0].clone()
    } else {
        text::counted(names.len() as u64, "scenario")
    }
}

fn subtitle(report: &Report) -> String {
    let runs = &report.results.runs;
    let Some(earliest) = runs.iter().min_by_key(|run| &run.provenance.started_at) else {
        return String::new();
    };
    let targets: IndexSet<String> = runs.iter().map(|run| run.target_label()).collect();
    let targets = Vec::from_iter(targets).join(", ");
    let started = text::date_and_minute(&earliest.provenance.started_at);
    let version = &earliest.provenance.tool_version;
    format!("Target {targets} · {started} UTC · schedbench {version}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Warning, WarningCode};
    use crate::results::{ResultsFile, RunRecord, RunStatus};

    #[test]
    fn a_page_without_room_keeps_the_failed_run_and_says_what_it_has_cut() {
        let run = |number: u32| RunRecord {
            name: format!("run {number}"),
            status: match number {
                70 => RunStatus::Failed,
                _ => RunStatus::Completed,
            },
            warnings: ["shared".to_owned(), "own".repeat(number as usize)]
                .map(|message| Warning {
                    code: WarningCode::NoEffect,
                    message,
                })
                .into(),
            ..RunRecord::default()
        };
        let results = ResultsFile {
            runs: (1..=80).map(run).collect(),
            ..ResultsFile::default()
        };
        let rooms = std::iter::successors(Some(Room::MOST), |room| room.halved());
        let least = rooms.last().unwrap();
        let cases = cases(&results.runs);
        let mut page = Report::of(&results).page(&cases, least).unwrap();
        least.trim(&mut page);
        let html = page.render().unwrap();
        for cut in [
            "79 further sections",
            "29 further rows",
            "31 further notices",
            "30 further runs",
        ] {
            assert!(html.contains(&format!("no room for {cut}")), "{cut}");
        }
        assert!(html.contains("id=\"run-70\"") && html.contains("href=\"#run-70\""));
        assert!(!html.contains("href=\"#run-1\""));
    }
}
