//! Lays out the heat maps that show how full each node is: a grid of cells for each resource and
//! zone.

use crate::report::text;
use crate::results::{Utilisation, ZoneUtilisation};

/// The number of colours in the style sheet: one for an empty node, then one for each tenth.
const LEVELS: usize = 11;
/// With more zones than this, all nodes are drawn as one grid.
const MAX_ZONES: usize = 12;
const MIN_COLUMNS: usize = 30;
/// A large heat map is about this many times as wide as it is high.
const ASPECT_RATIO: f64 = 3.0;

/// The grids of one resource.
pub(super) struct HeatMap {
    pub resource: String,
    pub mean: String,
    pub columns: usize,
    pub zones: Vec<HeatZone>,
}

/// The grid of one zone.
pub(super) struct HeatZone {
    pub name: String,
    pub nodes: String,
    pub rows: usize,
    /// Each colour level in use, with the SVG path through its cells.
    pub paths: Vec<(usize, String)>,
    /// Every cell's percentage, separated by commas, for the page's JavaScript to show on hovering.
    pub cells: String,
}

impl HeatMap {
    /// Lays out one resource. Neighbouring cells are merged until about `max_cells` are left.
    pub fn of(utilisation: &Utilisation, max_cells: usize) -> Self {
        let mut zones = utilisation.zones.clone();
        zones.retain(|zone| !zone.cells.is_empty());
        let nodes: u64 = zones.iter().map(|zone| zone.nodes).sum();
        let sum_of_percents: f64 = zones
            .iter()
            .map(|zone| mean(&zone.cells) * zone.nodes as f64)
            .sum();
        if zones.len() > MAX_ZONES {
            let cells = zones.iter().flat_map(|zone| &zone.cells).copied().collect();
            zones = vec![ZoneUtilisation {
                name: format!("{} zones", zones.len()),
                nodes,
                cells,
            }];
        }
        let stored_cells: usize = zones.iter().map(|zone| zone.cells.len()).sum();
        let merge_factor = stored_cells.div_ceil(max_cells).max(1);
        let drawn_cells = stored_cells / merge_factor;
        let columns = ((drawn_cells as f64 * ASPECT_RATIO).sqrt() as usize).max(MIN_COLUMNS);
        Self {
            resource: utilisation.resource.clone(),
            // Cells are whole percents, so a decimal would suggest more precision than there is.
            mean: format!("{:.0}%", sum_of_percents / nodes.max(1) as f64),
            columns,
            zones: zones
                .iter()
                .map(|zone| HeatZone::of(zone, merge_factor, columns))
                .collect(),
        }
    }
}

impl HeatZone {
    /// Lays out one zone, with one cell drawn for every `merge_factor` stored ones.
    fn of(zone: &ZoneUtilisation, merge_factor: usize, columns: usize) -> Self {
        let cells: Vec<u8> = zone
            .cells
            .chunks(merge_factor)
            .map(|cells| mean(cells).round() as u8)
            .collect();
        let percents: Vec<String> = cells.iter().map(u8::to_string).collect();
        Self {
            name: text::zone(&zone.name).to_owned(),
            nodes: text::counted(zone.nodes, "node"),
            rows: cells.len().div_ceil(columns),
            paths: paths_by_level(&cells, columns),
            cells: percents.join(","),
        }
    }
}

/// Returns an SVG path for each level in use. Neighbouring cells of one level become a single
/// horizontal line, which keeps the page small.
fn paths_by_level(cells: &[u8], columns: usize) -> Vec<(usize, String)> {
    let mut paths = vec![String::new(); LEVELS];
    for (row, cells) in cells.chunks(columns).enumerate() {
        let mut column = 0;
        for alike in cells.chunk_by(|a, b| level(*a) == level(*b)) {
            paths[level(alike[0])] += &format!("M{column} {row}h{}", alike.len());
            column += alike.len();
        }
    }
    let paths = paths.into_iter().enumerate();
    paths.filter(|(_, path)| !path.is_empty()).collect()
}

/// Returns the index of the colour for a node that is `percent` full.
fn level(percent: u8) -> usize {
    usize::from(percent).div_ceil(10).min(LEVELS - 1)
}

fn mean(percents: &[u8]) -> f64 {
    percents.iter().copied().map(f64::from).sum::<f64>() / percents.len() as f64
}
