//! schedbench's own scenario files.

use std::path::Path;

use serde_json::Value;

use super::params::{Params, substitute};
use super::{Content, Entry};
use crate::manifest::input::{Document, Faults, decode};
use crate::model::Result;
use crate::scenario::Scenario;
use crate::scenario::spec::{ScenarioSpec, StepSpec};

const API_VERSION: &str = "schedbench/v1";
const KIND: &str = "Scenario";
/// Read before params have their values.
const HEADER: [&str; 6] = ["apiVersion", "kind", "name", "description", "labels", "params"];

pub(super) fn claims(value: &Value) -> bool {
    value["kind"] == KIND
        || value["apiVersion"].as_str().is_some_and(|version| version.starts_with("schedbench/"))
            && value["kind"] != "CostModel"
}

pub(super) fn entry(document: Document, source: &str, folder: &Path) -> Result<Entry> {
    let Document { value, place } = &document;
    let opening = format!("a scenario begins with `apiVersion: {API_VERSION}` and `kind: {KIND}`");
    match (value["apiVersion"].as_str(), value["kind"].as_str()) {
        (Some(API_VERSION), Some(KIND)) => {}
        (Some(other), Some(KIND)) if other.starts_with("schedbench/") => {
            return Err(place
                .key("apiVersion")
                .error(format!("this schedbench reads {API_VERSION}, not {other}; correct it, or upgrade")));
        }
        (_, Some(kind)) if kind != KIND => {
            return Err(place.key("kind").error(format!("this is a {kind}, not a scenario; {opening}")));
        }
        _ => return Err(place.error(opening)),
    }
    let header = Value::Object(HEADER.iter().map(|field| ((*field).to_owned(), value[field].clone())).collect());
    let ScenarioSpec { name, description, labels, params, .. } = decode(&header, place)?;
    let stem = || Path::new(source).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = if name.is_empty() { stem() } else { name };
    Ok(Entry {
        name,
        description,
        labels,
        params,
        source: source.to_owned(),
        folder: folder.to_owned(),
        content: Content::Native(document),
    })
}

pub(super) fn scenario(document: &Document, params: &Params) -> Result<Scenario> {
    let (mut value, place, mut faults) = (document.value.clone(), &document.place, Faults::default());
    for (field, content) in
        value.as_object_mut().into_iter().flatten().filter(|(field, _)| !HEADER.contains(&field.as_str()))
    {
        substitute(content, params, &place.key(field.clone()), &mut faults);
    }
    faults.finish()?;
    // Steps are decoded one by one, so that a fault in one does not hide those of the next.
    let mut faults = Faults::default();
    let written = value.get_mut("steps").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    let steps =
        place.key("steps").each(&written).filter_map(|(at, step)| faults.keep(decode::<StepSpec>(step, &at))).collect();
    let spec = ScenarioSpec { steps, ..faults.finish_with(decode(&value, place))? };
    let extenders = spec.extenders.iter().cloned().map(Into::into).collect();
    Ok(Scenario { spec, extenders, place: place.clone(), ..Scenario::new("") })
}

/// The JSON Schema of scenario files.
#[cfg(feature = "cli")]
pub(crate) fn json_schema() -> Value {
    use serde_json::json;

    /// Any value may be a `$param`, and a null default is only noise in an editor.
    fn loosen(schema: &mut Value) {
        let Value::Object(fields) = schema else { return };
        fields.retain(|key, _| key != "default");
        for (key, child) in fields.iter_mut() {
            match (key.as_str(), child) {
                ("properties", Value::Object(properties)) => {
                    for property in properties.values_mut().filter(|property| property.is_object()) {
                        loosen(property);
                        let description =
                            property.as_object_mut().and_then(|fields| fields.shift_remove("description"));
                        *property = json!({"anyOf": [property.take(), {"$ref": "#/$defs/Param"}]});
                        description.into_iter().for_each(|description| property["description"] = description);
                    }
                }
                ("$defs", Value::Object(definitions)) => definitions.values_mut().for_each(loosen),
                (_, Value::Array(alternatives)) => alternatives.iter_mut().for_each(loosen),
                (_, child) => loosen(child),
            }
        }
    }
    let mut schema = schemars::schema_for!(ScenarioSpec).to_value();
    loosen(&mut schema);
    json_patch::merge(
        &mut schema,
        &json!({
            "title": "schedbench scenario",
            "required": ["apiVersion", "kind", "steps"],
            "properties": {"apiVersion": {"anyOf": null, "const": API_VERSION}, "kind": {"anyOf": null, "const": KIND}},
            "$defs": {"Param": {"type": "string", "pattern": "^\\$[A-Za-z_][A-Za-z0-9_-]*$"}},
        }),
    );
    schema
}
