//! Assigns a group's nodes round-robin to regions, zones and racks, and labels them accordingly.

use super::shorthand::RACK;
use crate::base::limits::MAX_DOMAINS;
use crate::input::{Faults, Place, ShortOrLong};
use crate::k8s::Labels;
use crate::k8s::names::{self, REGION, ZONE};
use crate::scenario::spec::{Domains, NodesSpec};

/// The regions, zones and racks of a node group. A group need not have any of them.
pub(super) struct NodeTopology {
    regions: Vec<String>,
    zones: Vec<String>,
    /// How many racks each zone has. Without zones, this counts the racks of a region or of the
    /// whole group.
    racks: Option<usize>,
}

impl NodeTopology {
    pub fn new(spec: &NodesSpec, place: &Place, faults: &mut Faults) -> Self {
        let regions = domain_names(
            spec.regions.as_ref(),
            "region",
            &place.key("regions"),
            faults,
        );
        let zones = domain_names(spec.zones.as_ref(), "zone", &place.key("zones"), faults);
        faults.require(
            zones.is_empty() || zones.len() >= regions.len(),
            &place.key("zones"),
            "there are more regions than zones; `zones` counts those of all regions together",
        );
        faults.require(spec.racks != Some(0), &place.key("racks"), "use 1 or more");
        Self {
            regions,
            zones,
            racks: spec.racks.map(|racks| racks.max(1) as usize),
        }
    }

    /// Adds the topology labels of the node with this ordinal (its sequence number in the group).
    pub fn add_labels(&self, ordinal: usize, labels: &mut Labels) {
        let region_count = self.regions.len().max(1);
        // Nodes are assigned round-robin to the zones, or to the regions if there are no zones.
        let domain_count = if self.zones.is_empty() {
            region_count
        } else {
            self.zones.len()
        };
        let domain = ordinal % domain_count;
        let zone = self.zones.get(domain);
        let region = self.regions.get(domain % region_count);
        if let Some(zone) = zone {
            labels.insert(ZONE.to_owned(), zone.clone());
        }
        if let Some(region) = region {
            labels.insert(REGION.to_owned(), region.clone());
        }
        if let Some(racks) = self.racks {
            let number = ordinal / domain_count % racks + 1;
            let rack = match zone.or(region) {
                Some(domain_name) => format!("{domain_name}-rack-{number}"),
                None => format!("rack-{number}"),
            };
            labels.insert(RACK.to_owned(), rack);
        }
    }
}

/// Returns the names that were listed, or for a count, `prefix-1` and up.
fn domain_names(
    domains: Option<&Domains>,
    prefix: &str,
    place: &Place,
    faults: &mut Faults,
) -> Vec<String> {
    match domains {
        None => Vec::new(),
        Some(ShortOrLong::Short(count @ 1..=MAX_DOMAINS)) => {
            (1..=*count).map(|nth| format!("{prefix}-{nth}")).collect()
        }
        Some(ShortOrLong::Long(listed)) if !listed.is_empty() => {
            for (name_place, name) in place.each(listed) {
                faults.at(&name_place, names::check_label_value(name));
            }
            listed.clone()
        }
        Some(_) => {
            faults.add(
                place,
                format_args!("use 1 to {MAX_DOMAINS}, or a list of names"),
            );
            Vec::new()
        }
    }
}
