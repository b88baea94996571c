//! Reads the metrics that a scheduler's description names.

use futures::future::LocalBoxFuture;

use super::port::PlainPort;
use crate::base::{Error, Result};
use crate::results::{TimeKind, TimeShare};
use crate::targets::live::metrics::{MetricsSource, Scrape};
use crate::targets::live::schedulers::description::spec::MetricsSpec;

pub(super) struct DescribedMetrics {
    pub port: PlainPort,
    pub spec: MetricsSpec,
}

impl DescribedMetrics {
    async fn read(&self) -> Result<Scrape> {
        let MetricsSpec {
            path,
            cycles,
            phases,
        } = &self.spec;
        let failed = |why: String| Error::run(format!("cannot read the scheduler's {path}: {why}"));
        let text = self.port.get(path).await;
        let text = text.map_err(|error| failed(error.to_string()))?;
        let phases = phases.iter().map(|phases| &phases.metric);
        let wanted: Vec<&str> = cycles.iter().chain(phases).map(String::as_str).collect();
        Scrape::parse(&text, &wanted).map_err(failed)
    }
}

impl MetricsSource for DescribedMetrics {
    fn scrape(&self) -> LocalBoxFuture<'_, Result<Scrape>> {
        Box::pin(self.read())
    }

    fn cycles(&self, reading: &Scrape) -> Option<Result<u64>> {
        let counter = self.spec.cycles.as_ref()?;
        if reading.samples(counter).next().is_none() {
            return Some(Err(Error::run(format!(
                "the scheduler has no metric {counter}; correct `cycles` in its description"
            ))));
        }
        Some(Ok(reading.count(counter, &[])))
    }

    fn time_spent(&self, growth: &Scrape) -> Vec<TimeShare> {
        let Some(phases) = &self.spec.phases else {
            return Vec::new();
        };
        let unit = phases.unit.value().unwrap_or_default();
        let sums = growth.sums_by(&phases.metric, &[&phases.label]);
        let share = |(name, amount): (String, f64)| TimeShare {
            kind: TimeKind::Phase,
            name,
            seconds: amount * unit.seconds(),
        };
        sums.into_iter().map(share).collect()
    }
}
