//! Parses Prometheus' text format, and adds and subtracts readings in it.

use std::collections::BTreeMap;

type Labels = Vec<(String, String)>;

/// One reading of `/metrics`, or a sum of differences between readings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scrape {
    /// The values by metric name and then by labels.
    metrics: BTreeMap<String, BTreeMap<Labels, f64>>,
}

/// The value of one series, which is a metric with one set of labels.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    labels: &'a Labels,
    pub value: f64,
}

impl<'a> Sample<'a> {
    pub fn label(&self, name: &str) -> Option<&'a str> {
        self.labels
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }
}

impl Scrape {
    /// Parses the metrics whose names start with one of `prefixes`, and skips all other lines.
    pub fn parse(text: &str, prefixes: &[&str]) -> Result<Self, String> {
        let mut scrape = Self::default();
        for line in text.lines().map(str::trim) {
            if !prefixes.iter().any(|prefix| line.starts_with(prefix)) {
                continue;
            }
            let parsed = parse_line(line).ok_or_else(|| format!("`{line}` is not a metric"))?;
            let series = scrape.metrics.entry(parsed.name.to_owned()).or_default();
            series.insert(parsed.labels, parsed.value);
        }
        Ok(scrape)
    }

    pub fn samples<'a>(&'a self, name: &str) -> impl Iterator<Item = Sample<'a>> + use<'a> {
        self.metrics
            .get(name)
            .into_iter()
            .flatten()
            .map(|(labels, value)| Sample {
                labels,
                value: *value,
            })
    }

    /// Returns the sum of the metric's series that have all these labels.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let matches = |sample: &Sample| {
            labels
                .iter()
                .all(|(key, value)| sample.label(key) == Some(value))
        };
        self.samples(name)
            .filter(matches)
            .fold(0.0, |sum, sample| sum + sample.value)
    }

    /// Returns [`Self::sum`] for a metric that counts.
    pub fn count(&self, name: &str, labels: &[(&str, &str)]) -> u64 {
        self.sum(name, labels).round() as u64
    }

    /// Adds how much each series grew from `earlier` to `later`. A series that appeared in between
    /// grew from zero.
    pub fn add_growth(&mut self, earlier: &Self, later: &Self) {
        for (name, series) in &later.metrics {
            let before = earlier.metrics.get(name);
            let totals = self.metrics.entry(name.clone()).or_default();
            for (labels, value) in series {
                let start = before.and_then(|series| series.get(labels)).unwrap_or(&0.0);
                *totals.entry(labels.clone()).or_default() += value - start;
            }
        }
    }
}

struct MetricLine<'a> {
    name: &'a str,
    labels: Labels,
    value: f64,
}

/// Parses `name{key="value",...} value`. The labels are optional, and a timestamp at the end is
/// ignored.
fn parse_line(line: &str) -> Option<MetricLine<'_>> {
    let (name, mut rest) = line.split_at(line.find(['{', ' ', '\t'])?);
    let mut labels = Labels::new();
    if let Some(inside) = rest.trim_start().strip_prefix('{') {
        rest = inside.trim_start();
        while !rest.starts_with('}') {
            let (key, after) = rest.split_once('=')?;
            let (value, after) = unquote(after.trim_start())?;
            labels.push((key.trim().to_owned(), value));
            rest = after.trim_start_matches([',', ' ']);
        }
        rest = &rest[1..];
    }
    let value = rest.split_whitespace().next()?.parse().ok()?;
    Some(MetricLine {
        name,
        labels,
        value,
    })
}

/// Returns the quoted string at the start of `text` without its escapes, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.strip_prefix('"')?.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => value.push('\n'),
                escaped => value.push(escaped),
            },
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_may_hold_the_format_s_own_punctuation() {
        let text =
            "# HELP m:x text\nm:x{a=\"1,b=2\",c=\"}\\\"\\n\",} 1.5e3 1700000000\nm:x 2\nother 9\n";
        let scrape = Scrape::parse(text, &["m"]).unwrap();
        assert_eq!(scrape.sum("m:x", &[("a", "1,b=2"), ("c", "}\"\n")]), 1500.0);
        assert_eq!(
            (scrape.sum("m:x", &[]), scrape.sum("other", &[])),
            (1502.0, 0.0)
        );
    }

    #[test]
    fn a_malformed_line_is_an_error() {
        for line in ["m", "m{a=\"1} 2", "m{a=1} 2", "m{a=\"1\"", "m{} two"] {
            assert!(Scrape::parse(line, &["m"]).is_err(), "{line}");
        }
    }
}
