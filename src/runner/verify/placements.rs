//! Compares where the pods stand at the end of a real run and of a simulated one.

use std::collections::{BTreeMap, BTreeSet};

use super::agreement::{Agreement, Difference, Standing, Tally};
use crate::scenario::Script;

pub(super) fn compare(real: &Script<'_>, simulated: &Script<'_>, agreement: &mut Agreement) {
    let real = places_of_pods(real);
    let simulated = places_of_pods(simulated);
    let pods: BTreeSet<&String> = real.keys().chain(simulated.keys()).collect();
    let mut tally = Tally::default();
    for pod in pods {
        let place_in = |places: &BTreeMap<String, String>| match places.get(pod) {
            Some(place) => place.clone(),
            None => "gone".to_owned(),
        };
        let standing = Standing {
            pod: pod.clone(),
            real: place_in(&real),
            simulated: place_in(&simulated),
        };
        let agrees = standing.real == standing.simulated;
        tally.count(agrees);
        if !agrees {
            let difference = Difference::Placement(standing);
            agreement.first_difference.get_or_insert(difference);
        }
    }
    agreement.placements = Some(tally);
}

/// Says of each pod, by its namespace and name, where it is.
fn places_of_pods(script: &Script<'_>) -> BTreeMap<String, String> {
    let mut places = BTreeMap::new();
    for (_, pod, node) in script.pods() {
        let place = match node {
            Some(node) => format!("on {}", script.node_name(node)),
            None => "pending".to_owned(),
        };
        places.insert(format!("{}/{}", pod.namespace(), pod.name()), place);
    }
    places
}
