//! How much of a large report goes onto its page. A browser is slow to open a page of many
//! megabytes, and CI systems refuse to show one.

use super::view::{Block, Body, Page};
use crate::analysis::Case;
use crate::report::table::Tone;
use crate::report::{summary, text};

pub(super) const MAX_PAGE_BYTES: usize = 5 << 20;

#[derive(Clone, Copy)]
pub(super) struct Room {
    /// The most cases that get a section of their own, and the most charts in one section.
    sections: usize,
}

impl Room {
    const ROWS_PER_SECTION: usize = 50;
    /// No section of a single case has more blocks than this.
    const LEAST_BLOCKS: usize = 48;

    pub const MOST: Self = Self { sections: 256 };

    /// Returns half of this room, unless it is the least.
    pub fn halved(self) -> Option<Self> {
        let sections = self.sections / 2;
        (sections > 0).then_some(Self { sections })
    }

    /// Returns the indices of the cases, those that went wrong before the others.
    fn worst_first(cases: &[Case]) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..cases.len()).collect();
        indices.sort_by_cached_key(|index| summary::status(&cases[*index].runs).1 != Tone::Bad);
        indices
    }

    /// Returns the indices of the cases that get a section, in rising order.
    pub fn cases_with_sections(self, cases: &[Case]) -> Vec<usize> {
        let mut indices = Self::worst_first(cases);
        indices.truncate(self.sections);
        indices.sort_unstable();
        indices
    }

    /// Cuts the page's long lists, and says on the page what it has cut. Rows with a link stay.
    pub fn trim(self, page: &mut Page) {
        let most_rows = self.sections * Self::ROWS_PER_SECTION;
        let summary = &mut page.summary;
        for notices in [
            &mut summary.failures,
            &mut summary.doubts,
            &mut summary.notes,
            &mut summary.warnings,
        ] {
            if notices.len() > most_rows {
                let omission = omission(notices.len() - most_rows, "further notice");
                notices.truncate(most_rows);
                notices.push(omission.into());
            }
            for notice in notices {
                if notice.cases.len() > most_rows {
                    notice.text += ". ";
                    notice.text += &omission(notice.cases.len() - most_rows, "further run");
                    notice.cases.truncate(most_rows);
                }
            }
        }
        let most_blocks = self.sections.max(Self::LEAST_BLOCKS);
        for section in &mut page.sections {
            if section.blocks.len() > most_blocks {
                section.note += " ";
                section.note += &omission(section.blocks.len() - most_blocks, "further chart");
                section.blocks.truncate(most_blocks);
            }
            for block in &mut section.blocks {
                trim_rows(block, most_rows);
            }
        }
    }
}

fn trim_rows(block: &mut Block, most_rows: usize) {
    let Body::Table(table) = &mut block.body else {
        return;
    };
    let all_rows = table.rows.len();
    let mut position = 0;
    table.rows.retain(|row| {
        position += 1;
        position <= most_rows || row.iter().any(|cell| cell.link.is_some())
    });
    if table.rows.len() < all_rows {
        block.note += " ";
        block.note += &omission(all_rows - table.rows.len(), "further row");
    }
}

pub(super) fn omission(count: usize, noun: &str) -> String {
    let what = text::counted(count as u64, noun);
    format!("The page has no room for {what}; results.json has all figures.")
}
