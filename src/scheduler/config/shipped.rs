//! Takes a scheduler config as it is shipped: within a ConfigMap, among the other objects of an
//! install file, and with profiles of its own naming.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::base::Result;
use crate::input::{Document, Source, choices};
use crate::k8s::manifests_in;
use crate::k8s::names::DEFAULT_SCHEDULER;

pub(crate) const KIND: &str = "KubeSchedulerConfiguration";

/// Returns the one config that a file holds, by itself or within a ConfigMap.
pub(crate) fn config_in(source: &Arc<Source>) -> Result<Document> {
    let mut configs = Vec::new();
    let manifests = manifests_in(source.documents()?);
    for manifest in &manifests {
        if manifest.value["kind"] == KIND {
            configs.push(manifest.clone());
        } else if manifest.value["kind"] == "ConfigMap" {
            configs.extend(configs_in_map(&manifest.value, &source.name)?);
        }
    }
    match &configs[..] {
        [_] => Ok(configs.remove(0)),
        [first, second, ..] => Err(second.place.error(format!(
            "a second {KIND}, after the one at {}; give the one to use a file of its own",
            first.place
        ))),
        [] if let [only] = &manifests[..]
            && only.value["data"].is_object()
            && only.value["kind"] != "ConfigMap" =>
        {
            Err(only
                .place
                .error("this has `data` as a ConfigMap does; give it `kind: ConfigMap`"))
        }
        // A config may leave out its kind, and decoding says what is wrong with any other object.
        [] if manifests.len() <= 1
            && manifests.iter().all(|it| it.value["kind"] != "ConfigMap") =>
        {
            source.document(&format!("a {KIND}"))
        }
        [] => Err(source.place().error(format!(
            "holds no {KIND}, by itself or in a ConfigMap; name the file that has one"
        ))),
    }
}

fn configs_in_map(map: &Value, file: &str) -> Result<Vec<Document>> {
    let name = map["metadata"]["name"].as_str().unwrap_or("");
    let mut configs = Vec::new();
    for (key, text) in map["data"].as_object().into_iter().flatten() {
        if let Some(text) = text.as_str().filter(|text| text.contains(KIND)) {
            let source = Source::new(format!("{file} (`{key}` of the ConfigMap `{name}`)"), text);
            let documents = source.documents()?.into_iter();
            configs.extend(documents.filter(|document| document.value["kind"] == KIND));
        }
    }
    Ok(configs)
}

/// Makes a config serve the pods that name no scheduler, if it has only one profile. Of several,
/// the `chosen` one takes the place of all. An only profile also serves the pods that name
/// `chosen`, so that the same pods can run on both sides of a comparison.
///
/// The profile is copied under the names that pods use, so that no pod has to change and a real
/// scheduler can be given the same config.
pub(crate) fn serve_unnamed_pods(config: &mut Document, chosen: Option<&str>) -> Result<()> {
    let place = config.place.key("profiles");
    let profiles = match config.value["profiles"].as_array() {
        Some(profiles) if !profiles.is_empty() => profiles.clone(),
        _ => vec![json!({})],
    };
    let mut names: IndexSet<&str> = profiles.iter().map(name_of).collect();
    if names.len() < profiles.len() || (chosen.is_none() && names.contains(DEFAULT_SCHEDULER)) {
        return Ok(());
    }
    let serving = match chosen {
        _ if names.len() == 1 => 0,
        Some(chosen) => names.get_index_of(chosen).ok_or_else(|| {
            let fix = choices(chosen, names.iter().copied());
            place.error(format!(
                "--scheduler-name: no profile is named `{chosen}`; {fix}"
            ))
        })?,
        None => {
            return Err(place.error(format!(
                "some pods name no scheduler, and no profile is `{DEFAULT_SCHEDULER}`; choose one \
                 of {} with --scheduler-name, or give the pods a `schedulerName`",
                Vec::from_iter(names).join(", ")
            )));
        }
    };
    names.insert(DEFAULT_SCHEDULER);
    names.extend(chosen);
    let mut copies = Vec::new();
    for name in names {
        let mut copy = profiles[serving].clone();
        json_patch::merge(&mut copy, &json!({"schedulerName": name}));
        copies.push(copy);
    }
    json_patch::merge(&mut config.value, &json!({"profiles": copies}));
    Ok(())
}

/// Returns the scheduler names that a config serves, if it is valid.
pub(crate) fn profile_names(config: &Document) -> Vec<String> {
    match config.value["profiles"].as_array() {
        Some(profiles) if !profiles.is_empty() => {
            profiles.iter().map(name_of).map(str::to_owned).collect()
        }
        _ => vec![DEFAULT_SCHEDULER.to_owned()],
    }
}

fn name_of(profile: &Value) -> &str {
    profile["schedulerName"]
        .as_str()
        .unwrap_or(DEFAULT_SCHEDULER)
}
