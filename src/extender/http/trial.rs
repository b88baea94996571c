//! Calls a real extender directly after a run with a real scheduler, to learn whether it works. The
//! test calls of one verb are a *trial*, which is unrelated to a preemption dry run.
//!
//! A real scheduler goes on without a prioritizer or an ignorable filter that fails, and counts
//! that nowhere. Passing its calls through schedbench would show the failures, but would also add
//! to the times that the run is there to measure. So the same calls are made again once the run is
//! over.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::address::{Endpoint, Endpoints};
use super::connections::Connections;
use crate::base::{Result, Verb};
use crate::extender::wire::read_reply;
use crate::k8s::{NodeInstance, PodInstance};
use crate::results::live::ExtenderTrial;
use crate::scheduler::config::ExtenderConfig;

/// The most calls of one verb. Each asks about another pod.
const MAX_CALLS: usize = 100;
/// The most nodes in one call. A scheduler looks for at least this many nodes that fit.
const MAX_NODES: usize = 100;
/// No further call is begun after this long, so that a slow extender does not delay the runs that
/// follow.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// Tries each verb whose failures the scheduler would ignore. Without a node, or a pod that the
/// extender would be asked about, there is nothing to try.
pub(crate) async fn try_extender(
    config: &ExtenderConfig,
    pods: &[&PodInstance],
    nodes: &[&NodeInstance],
) -> Result<Vec<ExtenderTrial>> {
    let pods: Vec<&PodInstance> = pods
        .iter()
        .copied()
        .filter(|pod| config.is_interested_in(&pod.template.pod.spec))
        .take(MAX_CALLS)
        .collect();
    if pods.is_empty() || nodes.is_empty() {
        return Ok(Vec::new());
    }
    let endpoints = Endpoints::of(config)?;
    let connections = Connections::new(config, &endpoints)?;
    let mut request = request_without_pod(config, nodes);
    let mut trials = Vec::new();
    for &(verb, _) in &config.verbs {
        let are_failures_ignored =
            verb == Verb::Prioritize || (verb == Verb::Filter && config.ignorable);
        if are_failures_ignored {
            let endpoint = endpoints.get(verb);
            trials.push(try_verb(config, &connections, &endpoint, &mut request, &pods).await);
        }
    }
    Ok(trials)
}

/// Sends `request` with each of the pods in turn, until the time is up.
async fn try_verb(
    config: &ExtenderConfig,
    connections: &Connections,
    endpoint: &Endpoint,
    request: &mut Value,
    pods: &[&PodInstance],
) -> ExtenderTrial {
    let mut trial = ExtenderTrial {
        extender: config.name.clone(),
        verb: endpoint.verb.name().to_owned(),
        ..ExtenderTrial::default()
    };
    let started = Instant::now();
    for pod in pods {
        request["Pod"] = pod.to_manifest();
        let reply = connections.call(endpoint, request.to_string()).await;
        let outcome = match reply.answer {
            Ok(body) => check_reply(endpoint.verb, &body),
            Err(error) => Err(error.message),
        };
        trial.calls += 1;
        if let Err(message) = outcome {
            trial.errors += 1;
            trial.last_error = Some(read_reply::truncate_message(&message));
        }
        if started.elapsed() > TIME_LIMIT {
            break;
        }
    }
    trial
}

fn request_without_pod(config: &ExtenderConfig, nodes: &[&NodeInstance]) -> Value {
    let manifests: Vec<Value> = nodes
        .iter()
        .take(MAX_NODES)
        .map(|node| node.to_manifest())
        .collect();
    if config.node_cache_capable {
        let names: Vec<&Value> = manifests
            .iter()
            .map(|node| &node["metadata"]["name"])
            .collect();
        json!({"Pod": null, "Nodes": null, "NodeNames": names})
    } else {
        json!({"Pod": null, "Nodes": {"metadata": {}, "items": manifests}, "NodeNames": null})
    }
}

fn check_reply(verb: Verb, body: &[u8]) -> Result<(), String> {
    let text = String::from_utf8_lossy(body);
    if verb == Verb::Filter {
        read_reply::check_filter(&text)
    } else {
        read_reply::prioritize(&text).map(drop)
    }
}
