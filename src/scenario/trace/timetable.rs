//! Decides which of a trace's pods arrive, and when: either as the trace recorded them, or all at
//! once until they fill the cluster.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::pods::TracedPod;
use crate::base::Span;
use crate::base::limits::MAX_LISTED_PODS;
use crate::input::Place;
use crate::k8s::PodInstance;
use crate::scenario::footprint::Footprint;
use crate::scenario::plan::{NewJob, NewPod, Timetable};

/// Lets each pod arrive at its own time, with the trace played `speed` times faster.
pub(crate) fn replayed(mut pods: Vec<TracedPod>, speed: f64) -> Timetable {
    pods.sort_by_key(|pod| pod.arrival);
    let scaled = move |span: Span| Span::from_secs_f64(span.seconds() / speed);
    Arc::new(move |_, _| {
        let entry = |pod: &TracedPod| {
            let new_pod = NewPod {
                lifetime: pod.lifetime.map(scaled),
                labels: pod.labels.clone(),
                ..pod.instance.clone().into()
            };
            (scaled(pod.arrival.unwrap_or(Span::ZERO)), new_pod)
        };
        Ok(pods.iter().map(entry).collect())
    })
}

/// Makes a job of each row's pods, with the trace played `speed` times faster. Returns the jobs in
/// the order of their arrival, each with its time from the start.
pub(crate) fn jobs_of_rows(pods: &[TracedPod], speed: f64, is_gang: bool) -> Vec<(Span, NewJob)> {
    let scaled = |span: Span| Span::from_secs_f64(span.seconds() / speed);
    let mut jobs = Vec::new();
    for row in pods.chunk_by(|_, next| !next.is_first_of_row) {
        let job = NewJob {
            pods: row.iter().map(|pod| pod.instance.clone()).collect(),
            runtime: row[0].lifetime.map(scaled),
            pod_interval: Span::ZERO,
            is_gang,
        };
        jobs.push((scaled(row[0].arrival.unwrap_or(Span::ZERO)), job));
    }
    jobs.sort_by_key(|(arrival, _)| *arrival);
    jobs
}

/// Lets the pods arrive at once in random order, followed by random copies of them, for as long as
/// their demand for `resource` stays within `share` of the nodes' capacity.
pub(crate) fn inflated(
    pods: Vec<TracedPod>,
    resource: String,
    share: f64,
    place: Place,
) -> Timetable {
    Arc::new(move |seed, capacity_of| {
        let mut room = (capacity_of(&resource).millis() as f64 * share).round() as u128;
        if room == 0 {
            return Err(place.error(format!(
                "no node has any {resource}; create nodes that do, here or in an earlier step"
            )));
        }
        let demands: Vec<u128> = pods
            .iter()
            .map(|pod| pod.demand(&resource).millis())
            .collect();
        let expected_pods = room as f64 / demands.iter().sum::<u128>() as f64 * pods.len() as f64;
        if expected_pods > MAX_LISTED_PODS as f64 {
            return Err(place.error(format!(
                "this would take over {MAX_LISTED_PODS} pods; lower `to`"
            )));
        }
        Footprint::LISTED_POD
            .check_room(expected_pods as u64)
            .map_err(|problem| place.error(problem))?;
        let count = pods.len() as u32;
        let mut generator = seed.named("inflate").generator();
        let mut rows: Vec<u32> = (0..count).collect();
        rows.shuffle(&mut generator);
        // Each pod is a row and an ordinal. The copies' ordinals follow those of the originals.
        let originals = rows.into_iter().map(|row| (row, row));
        let copies = (count..).map(|ordinal| (generator.random_range(0..count), ordinal));
        let mut entries = Vec::new();
        for (row, ordinal) in originals.chain(copies) {
            let demand = demands[row as usize];
            if demand > room {
                break;
            }
            room -= demand;
            let instance = PodInstance {
                ordinal,
                ..pods[row as usize].instance.clone()
            };
            let new_pod = NewPod {
                labels: pods[row as usize].labels.clone(),
                ..instance.into()
            };
            entries.push((Span::ZERO, new_pod));
        }
        Ok(entries)
    })
}
