//! What work costs on the simulated clock.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::manifest::config::RateLimit;
use crate::manifest::input::{Faults, Source, decode};
use crate::model::results::{TimeKind, TimeShare};
use crate::model::{Moment, Result, Span, WorkCounts};

const API_VERSION: &str = "schedbench/v1";
const KIND: &str = "CostModel";

/// Prices the work counts of a cycle. Cycles run one after another; binds overlap with later cycles.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CostModel {
    api_version: String,
    kind: String,
    /// Where the figures come from.
    #[serde(default)]
    origin: String,
    seconds: Terms,
}

/// Seconds for one of each. A term that a file leaves out costs nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terms {
    attempt: f64,
    node_filtered: f64,
    node_scored: f64,
    node_walked: f64,
    pod_walked: f64,
    failed_attempt: f64,
    dry_run: f64,
    /// A bind, or the deletion of a victim. It does not hold up the cycle.
    api_call: f64,
}

impl Default for CostModel {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.to_owned(),
            kind: KIND.to_owned(),
            origin: "built in: set so that plain pods on 5,000 nodes get the 369 pods/s of kube-scheduler 1.34.3 on two cores".to_owned(),
            seconds: Terms {
                attempt: 0.9e-3,
                node_filtered: 1.0e-6,
                node_scored: 2.6e-6,
                node_walked: 0.4e-6,
                pod_walked: 0.15e-6,
                failed_attempt: 1.0e-3,
                dry_run: 10e-6,
                api_call: 1.0e-3,
            },
        }
    }
}

impl CostModel {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Source::read(path)?.document("a cost model")?;
        if document.value["apiVersion"] != API_VERSION || document.value["kind"] != KIND {
            return Err(document.place.error(format!(
                "this schedbench reads cost models with `apiVersion: {API_VERSION}` and `kind: {KIND}`"
            )));
        }
        let (model, place): (Self, _) = (decode(&document.value, &document.place)?, document.place.key("seconds"));
        let mut faults = Faults::default();
        for (term, seconds) in document.value["seconds"].as_object().into_iter().flatten() {
            faults.require(
                seconds.as_f64().is_none_or(|seconds| (0.0..=3600.0).contains(&seconds)),
                &place.key(term.clone()),
                "use 0 to 3600 seconds",
            );
        }
        // Time has to pass, or a scenario that runs for a set time would never end.
        faults.require(
            model.seconds.attempt >= 1e-9,
            &place.key("attempt"),
            "an attempt must cost at least 1e-9 seconds",
        );
        faults.finish_with(Ok(model))
    }

    fn phases(&self, work: &WorkCounts) -> [(&'static str, f64); 6] {
        let (terms, each) = (&self.seconds, |count: u64, seconds: f64| count as i64 as f64 * seconds);
        [
            ("fixed cost of attempts", each(work.attempts, terms.attempt)),
            (
                "counting for spread and affinity",
                each(work.estimated_nodes_walked, terms.node_walked)
                    + each(work.estimated_pods_walked, terms.pod_walked),
            ),
            ("filtering", each(work.nodes_filtered, terms.node_filtered)),
            ("scoring", each(work.nodes_scored, terms.node_scored)),
            ("preemption", each(work.estimated_dry_runs, terms.dry_run)),
            ("reporting failures", each(work.failed_attempts, terms.failed_attempt)),
        ]
    }

    pub(super) fn cycle(&self, work: &WorkCounts) -> Span {
        Span::from_secs_f64(self.phases(work).iter().map(|(_, seconds)| seconds).sum())
    }

    pub(super) fn api_call(&self) -> Span {
        Span::from_secs_f64(self.seconds.api_call)
    }

    pub(super) fn time_spent(&self, work: &WorkCounts, in_extenders: Span) -> Vec<TimeShare> {
        let phases = self.phases(work).into_iter().chain([("waiting for extenders", in_extenders.seconds())]);
        phases
            .filter(|(_, seconds)| *seconds > 0.0)
            .map(|(name, seconds)| TimeShare { kind: TimeKind::Phase, name: name.to_owned(), seconds })
            .collect()
    }
}

/// The token bucket of the scheduler's API client.
pub(super) struct TokenBucket {
    limit: Option<RateLimit>,
    /// When the bucket will be full again.
    full_at: Moment,
    pub total_wait: Span,
}

impl TokenBucket {
    pub fn new(limit: Option<RateLimit>) -> Self {
        Self { limit, full_at: Moment::START, total_wait: Span::ZERO }
    }

    /// When a request made at `now` may go out.
    pub fn take(&mut self, now: Moment) -> Moment {
        let Some(RateLimit { per_second, burst }) = self.limit else { return now };
        let refill = Span::from_secs_f64(1.0 / per_second);
        self.full_at = self.full_at.max(now) + refill;
        let wait = self.full_at - (now + refill.times(burst.into()));
        self.total_wait += wait;
        now + wait
    }
}
