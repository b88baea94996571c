//! Resolves the settings and templates of a scheduler_perf op while it is lowered (translated) into
//! schedbench's ops. Most settings come as a pair of fields, such as `count: 5` and
//! `countParam: $pods`. If both are given, the param wins.

use serde_json::Value;

use super::state::Lowering;
use crate::base::{Result, Span};
use crate::input::{Document, Place, Source, Written};
use crate::k8s::parse_duration;
use crate::scenario::plan::Pace;
use crate::scenario::scheduler_perf::blueprint::Blueprint;
use crate::scenario::scheduler_perf::go_template::GoTemplate;
use crate::scenario::spec::Params;

impl Lowering<'_> {
    /// Returns the value of a reference such as `$pods`, and records that the param is used.
    fn param(&mut self, reference: &str, place: &Place) -> Result<Value> {
        let Some(name) = reference.strip_prefix('$') else {
            let message = format!("a param is written with a dollar sign: ${reference}");
            return Err(place.error(message));
        };
        self.used_params.insert(name.to_owned());
        let Some(value) = self.perf.params.get(name) else {
            let message = format!("the param `{name}` is missing; add it");
            return Err(self.perf.place.key("params").error(message));
        };
        Ok(value.clone())
    }

    /// Returns the converted value of a param, if the op refers to one. `wanted` tells the user
    /// what `convert` accepts.
    pub(super) fn typed_param<T>(
        &mut self,
        reference: &Option<String>,
        place: &Place,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(reference) = reference else {
            return Ok(None);
        };
        let value = self.param(reference, place)?;
        let Some(converted) = convert(&value) else {
            let name = reference[1..].to_owned();
            let param_place = self.perf.place.key("params").key(name);
            return Err(param_place.error(format!("expected {wanted}, found {value}")));
        };
        Ok(Some(converted))
    }

    pub(super) fn count(
        &mut self,
        literal: u64,
        reference: &Option<String>,
        max: u64,
        place: &Place,
    ) -> Result<u64> {
        let to_count = |value: &Value| {
            let number = value.as_f64()?;
            (number >= 0.0).then_some(number as u64)
        };
        let from_param = self.typed_param(reference, place, "a number from 0 up", to_count)?;
        let count = from_param.unwrap_or(literal);
        if count > max {
            let message = format!("a count of {count} is above the limit; use at most {max}");
            return Err(place.error(message));
        }
        Ok(count)
    }

    pub(super) fn duration(
        &mut self,
        literal: &Option<Written<Span>>,
        reference: &Option<String>,
        place: &Place,
    ) -> Result<Span> {
        let to_span = |value: &Value| parse_duration(value.as_str()?).ok();
        if let Some(span) = self.typed_param(reference, place, "a duration such as 10s", to_span)? {
            return Ok(span);
        }
        let place = place.key("duration");
        let Some(literal) = literal else {
            return Err(place.error("add a `duration` or a `durationParam`"));
        };
        literal.value().map_err(|message| place.error(message))
    }

    /// Reads a manifest that cannot be a Go template. `place` is the field that gives the path.
    pub(super) fn read_manifest(&mut self, path: &str, place: &Place) -> Result<Document> {
        let source = self.workload.include(self.folder, path, place)?;
        source.document("one manifest")
    }

    /// Reads a manifest that may be a Go template, for an op that makes `count` objects.
    pub(super) fn read_blueprint(
        &mut self,
        path: &str,
        place: &Place,
        count: u64,
        template_params: &Params,
    ) -> Result<Blueprint> {
        let mut variables = Vec::new();
        for (name, value) in template_params {
            variables.push((name, self.template_param(name, value, place)?));
        }
        let source = self.workload.include(self.folder, path, place)?;
        match GoTemplate::parse(&source, count, variables.into_iter())? {
            Some(template) => Ok(Blueprint::Rendered(template)),
            None => source.document("one manifest").map(Blueprint::Fixed),
        }
    }

    /// Resolves one of an op's `templateParams`: a plain value, `$param`, or `$param|default`.
    fn template_param(&mut self, name: &str, value: &Value, place: &Place) -> Result<Value> {
        let Some(text) = value.as_str().filter(|text| text.starts_with('$')) else {
            return Ok(value.clone());
        };
        let Some((reference, default)) = text.split_once('|') else {
            return self.param(text, place);
        };
        if self.perf.params.contains_key(&reference[1..]) {
            return self.param(reference, place);
        }
        let source = Source::new(format!("the default of `{name}`"), default);
        Ok(match source.documents()?.pop() {
            Some(document) => document.value,
            None => "".into(),
        })
    }
}

/// Converts an op's rate, in which zero stands for no limit.
pub(super) fn pace(per_second: u32) -> Pace {
    if per_second == 0 {
        Pace::AtOnce
    } else {
        Pace::Even {
            per_second: per_second.into(),
            waits_first: true,
        }
    }
}
