//! The values that `--set` and the library give to a scenario's params, in place of their defaults.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::base::{Error, Result};
use crate::input::{Source, choices};
use crate::scenario::spec::Params;

/// The overrides, by the name of their param.
#[derive(Clone, Default)]
pub(crate) struct Overrides(IndexMap<String, Override>);

#[derive(Clone)]
struct Override {
    /// The text that the user wrote.
    text: String,
    /// That text read as YAML.
    value: Value,
}

impl Overrides {
    /// Reads pairs of a name and a value, as [`Self::set`] does.
    pub fn parse<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut overrides = Self::default();
        for (name, text) in pairs {
            overrides.set(name, text)?;
        }
        Ok(overrides)
    }

    /// Overrides one param. The value is read as YAML, so `100` is a number and `4Gi` is text.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        let source = Source::new(format!("the value of the param `{name}`"), text);
        let value = match source.documents()?.pop() {
            Some(document) => document.value,
            None => text.into(),
        };
        let text = text.trim().to_owned();
        self.0.insert(name.to_owned(), Override { text, value });
        Ok(())
    }

    /// Refuses an override that is among the params of none of the selected scenarios.
    pub fn check_known<'a>(&self, selected: impl Iterator<Item = &'a Params>) -> Result<()> {
        let known: IndexSet<&str> = selected
            .flat_map(Params::keys)
            .map(String::as_str)
            .collect();
        let Some(name) = self.0.keys().find(|name| !known.contains(name.as_str())) else {
            return Ok(());
        };
        let fix = choices(name, known.iter().copied());
        Err(Error::input(format!(
            "no selected scenario has a param `{name}`; {fix}"
        )))
    }

    pub(super) fn applied_to(&self, defaults: &Params) -> Params {
        let mut params = Params::new();
        for (name, default) in defaults {
            let value = match self.0.get(name) {
                Some(given) => given.value_in_place_of(default),
                None => default.clone(),
            };
            params.insert(name.clone(), value);
        }
        params
    }
}

impl Override {
    /// Returns the value that replaces `default`. YAML would turn `1.10`, `010` and `no` into
    /// `1.1`, `8` and `false`. Where the default is text, they stay as the user wrote them.
    fn value_in_place_of(&self, default: &Value) -> Value {
        let as_read = self.value.to_string();
        let is_respelt =
            (self.value.is_number() || self.value.is_boolean()) && as_read != self.text;
        if default.is_string() && is_respelt {
            self.text.as_str().into()
        } else {
            self.value.clone()
        }
    }
}
