//! Sends heartbeats for the run's fake nodes, which have no kubelet, so that the cluster keeps them
//! ready.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::FakeNodes;
use crate::base::Error;
use crate::k8s::kinds::{LEASE, NODE_LEASE_NAMESPACE};
use crate::targets::live::client::{ApiResult, if_found};
use crate::targets::live::cluster::timestamp::{stamp_heartbeats, timestamp};

/// A round of heartbeats takes this long for each node, within [`MIN_ROUND`] and [`MAX_ROUND`].
const TIME_PER_NODE: Duration = Duration::from_millis(50);
const MIN_ROUND: Duration = Duration::from_secs(2);
/// The longest round equals a kubelet's own heartbeat interval.
const MAX_ROUND: Duration = Duration::from_secs(10);
const LEASE_SECONDS: u32 = 40;
const CONCURRENT_HEARTBEATS: usize = 32;

struct Heartbeats<'a> {
    nodes: &'a FakeNodes,
    /// This is cleared when the server first forbids a Lease. Heartbeats then go into the nodes'
    /// status.
    may_write_leases: AtomicBool,
}

/// Sends heartbeats until one fails. The heartbeats of a round are spread over it, so that no burst
/// shows in the latencies.
pub(super) async fn keep_ready(nodes: &FakeNodes) -> Error {
    let heartbeats = &Heartbeats {
        nodes,
        may_write_leases: AtomicBool::new(true),
    };
    loop {
        let names: Vec<String> = nodes.state().nodes.keys().cloned().collect();
        let count = names.len() as u32;
        let round = (TIME_PER_NODE * count).clamp(MIN_ROUND, MAX_ROUND);
        let started = Instant::now();
        let sending = stream::iter(names.into_iter().zip(0..))
            .map(Ok)
            .try_for_each_concurrent(
                CONCURRENT_HEARTBEATS,
                move |(name, index): (String, u32)| async move {
                    sleep_until(started + round * index / count).await;
                    let sent = heartbeats.send(&name).await;
                    sent.map_err(|error| {
                        error.while_trying(format_args!("send a heartbeat for Node {name}"))
                    })
                },
            );
        if let Err(error) = sending.await {
            return error;
        }
        sleep_until(started + round).await;
    }
}

impl Heartbeats<'_> {
    async fn send(&self, name: &str) -> ApiResult<()> {
        let Some(uid) = self.nodes.uid_of(name) else {
            return Ok(());
        };
        if self.may_write_leases.load(Ordering::Relaxed) {
            match self.renew_lease(name, &uid).await {
                Err(error) if error.is(StatusCode::FORBIDDEN) => {
                    self.may_write_leases.store(false, Ordering::Relaxed)
                }
                outcome => return outcome,
            }
        }
        self.renew_status(name, &uid).await
    }

    /// Renews the node's Lease, or creates it if there is none.
    async fn renew_lease(&self, name: &str, uid: &str) -> ApiResult<()> {
        let leases = self.nodes.client.namespaced(&LEASE, NODE_LEASE_NAMESPACE);
        let renewal = json!({"spec": {"renewTime": timestamp()}});
        let renewed = if_found(leases.patch(name, &renewal).await)?;
        if renewed.is_some() {
            return Ok(());
        }
        // The lease names no holder, so that KWOK can take it over where KWOK runs.
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid});
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": name,
                "namespace": NODE_LEASE_NAMESPACE,
                "ownerReferences": [owner],
            },
            "spec": {"leaseDurationSeconds": LEASE_SECONDS, "renewTime": timestamp()},
        });
        self.nodes.run.mark(&mut lease);
        ignore_conflict(leases.create_without_reading(&lease).await)
    }

    /// Writes a new time into the node's conditions, which the node controller also takes as a
    /// heartbeat. That costs the cluster more than a Lease, since everything that watches nodes
    /// hears of it.
    async fn renew_status(&self, name: &str, uid: &str) -> ApiResult<()> {
        let nodes = self.nodes.stored_nodes();
        let node = if_found(
            nodes
                .get(name)
                .await
                .and_then(|node| node.decode::<Value>()),
        )?;
        let Some(mut node) = node.filter(|node| node["metadata"]["uid"] == uid) else {
            return Ok(());
        };
        let mut conditions = node["status"]["conditions"].take();
        stamp_heartbeats(&mut conditions);
        let version = &node["metadata"]["resourceVersion"];
        let patch =
            json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}});
        ignore_conflict(if_found(nodes.patch_status(name, &patch).await))
    }
}

/// Treats a 409 Conflict as a success, because the next round sends another heartbeat.
fn ignore_conflict<T>(answer: ApiResult<T>) -> ApiResult<()> {
    match answer {
        Err(error) if error.is(StatusCode::CONFLICT) => Ok(()),
        answer => answer.map(drop),
    }
}
