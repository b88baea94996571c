//! The blocks (cards on the HTML page) that show where a run's pods went, and how well they fill
//! the cluster.

use indexmap::IndexSet;

use super::detail::Detail;
use super::heat::HeatMap;
use super::view::{Block, Body};
use crate::analysis::{Unit, zone_skew};
use crate::report::table::{Cell, Table, Tone};
use crate::report::{text, workloads};
use crate::results::RunRecord;
use crate::results::placement::PlacementRecord;

const MAX_ZONE_COLUMNS: usize = 6;

pub(super) fn blocks(run: &RunRecord, detail: Detail) -> [Block; 3] {
    let maps = run
        .utilisation
        .iter()
        .map(|resource| HeatMap::of(resource, detail.heat_cells));
    let heat = Body::Heat(maps.filter(|map| !map.zones.is_empty()).collect());
    let heat_note = "The share of each node that is requested at the end. In a large cluster a \
                     cell is several nodes.";
    let stranded = "Stranded is free, but of no use for want of another resource.";
    let mut resources_note = format!("{}. {stranded}", text::placement(&run.placement));
    if let Some(lost) = run.lost_pods.filter(|lost| lost.total > 0) {
        resources_note += &format!(" The run lost {}.", workloads::lost_pods(&lost));
    }
    let zones_note = "Measured binds. Skew is the fullest zone's less the emptiest's.";
    [
        Block::new("Node utilisation", heat)
            .full_width()
            .with_note(heat_note),
        Block::table(resources(&run.placement)).with_note(resources_note),
        Block::table(zones(run)).with_note(zones_note),
    ]
}

/// Returns a row for each resource, with how much of it is allocated, stranded and pending. A
/// resource is stranded if it is free but its node has run out of another.
fn resources(placement: &PlacementRecord) -> Table {
    let resources: IndexSet<&String> = placement
        .allocation
        .keys()
        .chain(placement.pending_demand.keys())
        .collect();
    let row = |resource: &String| {
        let demand = |amount| Unit::of_resource(resource).show(amount);
        vec![
            Cell::text(resource),
            Cell::figure(placement.allocation.get(resource).copied(), text::share),
            Cell::figure(placement.stranded.get(resource).copied(), text::share),
            Cell::figure(placement.pending_demand.get(resource).copied(), demand),
        ]
    };
    let header = ["Resource", "Allocated", "Stranded", "Pending"];
    let rows = resources.into_iter().map(row);
    Table::new("Placement at the end", &header, rows).without_empty_columns()
}

/// Returns each group's binds in each zone. The table is empty unless there are several zones.
fn zones(run: &RunRecord) -> Table {
    let shown = &run.zones[..run.zones.len().min(MAX_ZONE_COLUMNS)];
    let mut rows = Vec::new();
    if run.zones.len() > 1 {
        let groups: IndexSet<&String> = run
            .zones
            .iter()
            .flat_map(|zone| zone.binds.keys())
            .collect();
        for group in groups {
            let mut row = vec![Cell::text(group)];
            for zone in shown {
                row.push(Cell::count(zone.binds.get(group).copied().unwrap_or(0)));
            }
            let skew = zone_skew(&run.zones, group);
            row.push(Cell::number(skew.map(|skew| skew as f64)));
            rows.push(row);
        }
        let mut node_counts = vec![Cell::text("(nodes)").with_tone(Tone::Quiet)];
        for zone in shown {
            node_counts.push(Cell::count(zone.nodes).with_tone(Tone::Quiet));
        }
        node_counts.push(Cell::text(""));
        rows.push(node_counts);
    }

    let mut header = vec!["Group"];
    header.extend(shown.iter().map(|zone| text::zone(&zone.name)));
    header.push("Skew");
    let mut title = "Placement by zone".to_owned();
    if shown.len() < run.zones.len() {
        title += &format!(" ({} of {})", shown.len(), run.zones.len());
    }
    Table::new(title, &header, rows)
}
