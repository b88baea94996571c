//! Reads schedbench's own scenario files. The header is read first, to list the scenario and its
//! params. The steps are read once the params have their values.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::params::Substitution;
use crate::base::Result;
use crate::input::{Decoding, Document, Faults, Place, decode, decode_past_faults};
use crate::results::cost::CostModel;
use crate::scenario::spec::{Params, ScenarioSpec, StepSpec};
use crate::scenario::{Plan, Scenario};

pub(super) const API_VERSION: &str = "schedbench/v1";
pub(super) const KIND: &str = "Scenario";
/// The fields that are read before params have their values. Of these, only the name can use them.
const HEADER: [&str; 6] = [
    "apiVersion",
    "kind",
    "name",
    "description",
    "labels",
    "params",
];

/// Whether a document is meant to be a scenario, even one with a faulty header.
pub(super) fn recognizes(value: &Value) -> bool {
    let kind = &value["kind"];
    let is_step = |step: &Value| {
        ["nodes", "pods", "snapshot", "trace"]
            .iter()
            .any(|name| step[name].is_object())
    };
    let has_steps = value["steps"]
        .as_array()
        .is_some_and(|steps| steps.iter().any(is_step));
    let api_version = value["apiVersion"].as_str().unwrap_or("");
    *kind == KIND
        || (kind.is_null() && has_steps)
        || (api_version.starts_with("schedbench/") && *kind != CostModel::KIND)
}

/// Reads a scenario's header. All other fields of the result are empty.
pub(super) fn header(document: &Document) -> Result<ScenarioSpec> {
    check_kind(document)?;
    let header = HEADER
        .iter()
        .map(|field| ((*field).to_owned(), document.value[field].clone()))
        .collect();
    decode(&Value::Object(header), &document.place)
}

/// Returns a scenario's name, with the values of `params` in place of their names.
pub(super) fn name(document: &Document, params: &Params) -> Result<String> {
    let place = document.place.key("name");
    let mut name = document.value["name"].clone();
    let mut faults = Faults::default();
    Substitution::of(params).apply(&mut name, &place, &mut faults);
    // A name that is nothing but a param may have got a number.
    if name.is_number() && document.value["name"].is_string() {
        name = name.to_string().into();
    }
    faults.finish_with(decode(&name, &place))
}

fn check_kind(document: &Document) -> Result<()> {
    let Document { value, place } = document;
    let fix = format!("a scenario begins with `apiVersion: {API_VERSION}` and `kind: {KIND}`");
    match (value["apiVersion"].as_str(), value["kind"].as_str()) {
        (Some(API_VERSION), Some(KIND)) => Ok(()),
        (Some(other), Some(KIND)) if other.starts_with("schedbench/") => {
            let message =
                format!("this schedbench reads {API_VERSION}, not {other}; correct it, or upgrade");
            Err(place.key("apiVersion").error(message))
        }
        (_, Some(kind)) if !kind.eq_ignore_ascii_case(KIND) => {
            let message = format!("this is a {kind}, not a scenario; {fix}");
            Err(place.key("kind").error(message))
        }
        _ => Err(place.error(fix)),
    }
}

/// Reads a whole scenario, with the values of `params` in place of their names.
pub(super) fn scenario(document: &Document, params: &Params, folder: &Path) -> Result<Scenario> {
    let place = &document.place;
    let mut value = document.value.clone();
    let mut faults = Faults::default();
    let mut substitution = Substitution::of(params);
    for (field, content) in value.as_object_mut().into_iter().flatten() {
        if !HEADER.contains(&field.as_str()) {
            substitution.apply(content, &place.key(field.clone()), &mut faults);
        }
    }
    // The error for exceeding the limit is already recorded, and the expanded document is too large
    // to decode.
    if substitution.is_over_limit() {
        value = Value::Null;
    }
    faults.suppress_follow_on_faults();
    let steps = take_steps(&mut value, place, &mut faults);
    let spec = match decode_past_faults(&value, place, Decoding::Strict, &mut faults) {
        Ok(decoded) => ScenarioSpec {
            steps,
            ..decoded.value
        },
        Err(error) => return faults.finish_with(Err(error)),
    };
    let extenders = spec.extenders.iter().cloned().map(Into::into).collect();
    let mut scenario = Scenario {
        spec,
        extenders,
        place: place.clone(),
        folder: folder.to_owned(),
        ..Scenario::new("")
    };
    // A file with errors never reaches planning, which does the remaining validation, so it is
    // planned here to report all errors at once. Planning requires a name, which the caller has not
    // set yet.
    if !faults.is_empty() && !substitution.is_over_limit() {
        scenario.spec.name = KIND.to_owned();
        faults.ok_or_record(Plan::of(&scenario));
    }
    faults.finish_with(Ok(scenario))
}

/// Takes the steps out of a scenario and decodes them one by one. A step that cannot be read
/// becomes a sleep of no length, so that later steps keep their indexes in messages.
fn take_steps(scenario: &mut Value, place: &Place, faults: &mut Faults) -> Vec<StepSpec> {
    let Some(Value::Array(written)) = scenario.get_mut("steps") else {
        return Vec::new();
    };
    let written = std::mem::take(written);
    let mut steps = Vec::new();
    for (place, step) in place.key("steps").each(&written) {
        let decoded = decode_past_faults(step, &place, Decoding::Strict, faults);
        steps.push(match faults.ok_or_record(decoded) {
            Some(decoded) => decoded.value,
            None => StepSpec::Sleep(Duration::ZERO.into()),
        });
    }
    steps
}
