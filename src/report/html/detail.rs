//! How finely charts are drawn. A report with many cases (sets of repeated runs) is drawn more
//! coarsely, to keep its file small.

/// A report with more cases than this is drawn coarsely.
const MAX_CASES_IN_FULL: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The most points in a curve over time. Other curves and histograms scale with it.
    pub points: usize,
    /// About the most cells in one resource's heat map.
    pub heat_cells: usize,
}

impl Detail {
    pub const FULL: Self = Self {
        points: 160,
        heat_cells: 2400,
    };
    const COARSE: Self = Self {
        points: 40,
        heat_cells: 150,
    };

    pub fn for_cases(cases: usize) -> Self {
        if cases <= MAX_CASES_IN_FULL {
            Self::FULL
        } else {
            Self::COARSE
        }
    }
}
