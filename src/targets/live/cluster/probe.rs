//! Finds out whether a cluster's scheduler has seen all nodes, without access to its metrics.
//!
//! A probe is a pod that fits no node. The scheduler's message for it says how many nodes it knows,
//! and the probe has no other effect.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::class_delay::retry_until_class_is_known;
use super::isolation::{Isolation, PIN_LABEL};
use crate::base::{Error, Result};
use crate::k8s::kinds;
use crate::targets::live::client::{ApiError, ApiResult, Client, Collection, GracePeriod};
use crate::targets::live::pod_annotation::POD_ANNOTATION;
use crate::targets::live::programs::random_hex;

const TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waits until the scheduler counts as many nodes as the cluster has. The probes are copies of
/// `model`, which is one of the run's pods.
pub(crate) async fn await_nodes(
    client: &Client,
    isolation: &Isolation,
    model: &Value,
) -> Result<()> {
    let started = Instant::now();
    let namespace = model["metadata"]["namespace"].as_str().unwrap_or("");
    let pods = client.namespaced(&kinds::POD, namespace);
    let mut has_answered = false;
    while started.elapsed() < TIMEOUT {
        let failed = |error: ApiError| error.while_trying("probe the scheduler");
        let nodes = client.all(&kinds::NODE).count().await.map_err(failed)?;
        let probe = probe_like(model, isolation)?;
        let Some(message) = send_probe(&pods, &probe).await.map_err(failed)? else {
            continue;
        };
        if shows_all_nodes(&message, nodes) {
            return Ok(());
        }
        has_answered = true;
    }
    let scheduler = &model["spec"]["schedulerName"];
    let seconds = TIMEOUT.as_secs();
    Err(Error::run(if has_answered {
        format!("the scheduler {scheduler} had not seen every node after {seconds} s")
    } else {
        format!("no scheduler named {scheduler} answered in {seconds} s; check --scheduler-name")
    }))
}

/// Whether a rejection such as `0/12 nodes are available` counts at least this many nodes.
fn shows_all_nodes(message: &str, nodes: u64) -> bool {
    let counted = message
        .strip_prefix("0/")
        .and_then(|rest| rest.split(' ').next()?.parse::<u64>().ok());
    match counted {
        Some(counted) => counted >= nodes,
        // Another scheduler words its rejections otherwise, so an answer from it has to be enough.
        None => !message.starts_with("no nodes available"),
    }
}

/// Makes a probe from one of the run's pods, so that Pod Security, quotas and other policies admit
/// the probe whenever they admit that pod.
fn probe_like(pod: &Value, isolation: &Isolation) -> Result<Value> {
    let mut probe = pod.clone();
    let changes = json!({
        "metadata": {
            "name": format!("schedbench-probe-{}", random_hex::<4>()?),
            "annotations": {POD_ANNOTATION: null},
            "finalizers": null,
        },
        "spec": {"nodeSelector": {PIN_LABEL: "no-node"}, "nodeName": null, "schedulingGates": null},
        "status": null,
    });
    json_patch::merge(&mut probe, &changes);
    isolation.run.mark(&mut probe);
    Ok(probe)
}

/// Creates a probe, waits for its rejection and deletes it. Returns the rejection's message, if
/// that came in time.
async fn send_probe(pods: &Collection, probe: &Value) -> ApiResult<Option<String>> {
    retry_until_class_is_known(|| pods.create(probe)).await?;
    let name = probe["metadata"]["name"].as_str().unwrap_or("");
    let started = Instant::now();
    let mut message = None;
    while message.is_none() && started.elapsed() < PROBE_TIMEOUT {
        tokio::time::sleep(POLL_INTERVAL).await;
        let pod: Value = pods.get(name).await?.decode()?;
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let verdict = conditions.find(|condition| condition["type"] == "PodScheduled");
        message = verdict.map(|condition| condition["message"].as_str().unwrap_or("").to_owned());
    }
    pods.delete(name, None, GracePeriod::Zero).await?;
    Ok(message)
}
