//! Takes a scheduler config as it is shipped: within a ConfigMap, among the other objects of an
//! install file, and with profiles of its own naming.

use std::sync::Arc;

use serde_json::Value;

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
/// the `chosen` one then serves every pod.
///
/// The profile is copied under the names that pods use, so that no pod has to change and a real
/// scheduler can be given the same config.
pub(crate) fn serve_unnamed_pods(config: &mut Document, chosen: Option<&str>) -> Result<()> {
    let place = config.place.key("profiles");
    let Some(Value::Array(profiles)) = config.value.get_mut("profiles") else {
        return Ok(());
    };
    let name_of = |profile: &Value| {
        profile["schedulerName"]
            .as_str()
            .unwrap_or(DEFAULT_SCHEDULER)
            .to_owned()
    };
    let mut names: Vec<String> = profiles.iter().map(name_of).collect();
    let has_default = names.iter().any(|name| name == DEFAULT_SCHEDULER);
    let serving = match chosen {
        _ if names.is_empty() || (has_default && (chosen.is_none() || names.len() == 1)) => {
            return Ok(());
        }
        _ if names.len() == 1 => 0,
        Some(chosen) => names
            .iter()
            .position(|name| name == chosen)
            .ok_or_else(|| {
                let fix = choices(chosen, names.iter().map(String::as_str));
                place.error(format!(
                    "--scheduler-name: no profile is named `{chosen}`; {fix}"
                ))
            })?,
        None => {
            return Err(place.error(format!(
                "some pods name no scheduler, and no profile is `{DEFAULT_SCHEDULER}`; choose one \
                 of {} with --scheduler-name, or give the pods a `schedulerName`",
                names.join(", ")
            )));
        }
    };
    let profile = profiles[serving].clone();
    if !has_default {
        names.push(DEFAULT_SCHEDULER.to_owned());
    }
    profiles.clear();
    for name in names {
        let mut copy = profile.clone();
        json_patch::merge(&mut copy, &serde_json::json!({"schedulerName": name}));
        profiles.push(copy);
    }
    Ok(())
}
