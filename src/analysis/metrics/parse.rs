//! Parses a metric's name (such as `groups.web.latency.p99`) against the tree of declared figures,
//! the numbers in a run's results. It needs no run, so a name can be refused before anything runs.

use super::declarations::declare;
use super::metric::{Metric, Segment, no_such};
use super::properties::List;
use super::tree::{Content, Entry};
use crate::results::RunRecord;

impl Metric {
    /// Fails if no figure is declared under `name`. The error names the fix.
    pub fn parse(name: &str) -> Result<Self, String> {
        let blank_run = declare(&RunRecord::default());
        let parser = Parser { name };
        parser
            .entry(&blank_run, Some(name))
            .map_err(|fault| fault.message)
    }
}

struct Parser<'a> {
    /// The metric's whole name.
    name: &'a str,
}

struct Fault {
    message: String,
    /// Whether the name would be valid once this one error is corrected.
    is_only_fault: bool,
}

impl Parser<'_> {
    /// Parses the `rest` of the name that follows `entry`. It is `None` if the name ends there.
    fn entry(&self, entry: &Entry, rest: Option<&str>) -> Result<Metric, Fault> {
        let mut metric = match (&entry.content, rest) {
            (&Content::Figure { unit, better, .. }, None) => Metric {
                name: self.name.to_owned(),
                path: Vec::new(),
                unit,
                better,
                properties: entry.properties,
            },
            (Content::Part(entries), Some(rest)) => self.one_of(entries, rest)?,
            (
                Content::List {
                    list, blank_item, ..
                },
                Some(rest),
            ) => self.item(*list, blank_item, rest)?,
            (Content::Figure { .. }, Some(_)) => return Err(self.trailing_text_error(entry)),
            (_, None) => return Err(self.incomplete_name_error(entry)),
        };
        metric.properties = metric.properties.or(entry.properties);
        Ok(metric)
    }

    /// Parses `text`, whose first word must be the name of one of a part's `entries`.
    fn one_of(&self, entries: &[Entry], text: &str) -> Result<Metric, Fault> {
        let (word, rest) = match text.split_once('.') {
            Some((word, rest)) => (word, Some(rest)),
            None => (text, None),
        };
        match entries.iter().find(|entry| entry.name == word) {
            Some(entry) => self.child(entry, None, rest),
            None => Err(Fault {
                message: no_such(self.name, word, names(entries)),
                is_only_fault: entries.iter().any(|entry| self.entry(entry, rest).is_ok()),
            }),
        }
    }

    /// Parses `text`, which begins with the name of an item of `list`. That name may hold dots, so
    /// it is taken to end at the first dot after which the rest can be parsed.
    fn item(
        &self,
        list: List,
        blank_item: &dyn Fn(&str) -> Entry,
        text: &str,
    ) -> Result<Metric, Fault> {
        let whole_fault = match self.child(&blank_item(text), Some(list), None) {
            // The item is itself a figure, so all of the text is its name.
            Ok(metric) => return Ok(metric),
            Err(fault) => fault,
        };
        let mut faults = Vec::new();
        for (dot, _) in text.match_indices('.') {
            let item = blank_item(&text[..dot]);
            match self.child(&item, Some(list), Some(&text[dot + 1..])) {
                Ok(metric) => return Ok(metric),
                Err(fault) => faults.push(fault),
            }
        }
        // The user most likely meant the split of the name that is closest to being valid.
        let likeliest = faults.into_iter().min_by_key(|fault| !fault.is_only_fault);
        Err(likeliest.unwrap_or(whole_fault))
    }

    /// Parses the `rest` that follows `child`, and puts the child in front of the metric's path.
    fn child(
        &self,
        child: &Entry,
        list: Option<List>,
        rest: Option<&str>,
    ) -> Result<Metric, Fault> {
        let mut metric = self.entry(child, rest)?;
        let name = child.name.clone();
        metric.path.insert(0, Segment { name, list });
        Ok(metric)
    }

    /// Returns the error for a name that continues after it has reached a figure.
    fn trailing_text_error(&self, figure: &Entry) -> Fault {
        Fault {
            message: format!(
                "`{}` is not a metric: end it at `{}`",
                self.name, figure.name
            ),
            is_only_fault: true,
        }
    }

    /// Returns the error for a name that ends before it reaches a figure.
    fn incomplete_name_error(&self, entry: &Entry) -> Fault {
        let fix = match &entry.content {
            Content::Part(entries) => {
                format!("add one of: {}", Vec::from_iter(names(entries)).join(", "))
            }
            _ => "add the name of one of its items".to_owned(),
        };
        Fault {
            message: format!("`{}` is not a single figure: {fix}", self.name),
            is_only_fault: true,
        }
    }
}

fn names(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().map(|entry| entry.name.as_str())
}
