//! The back end for a real API server. It keeps several writes in flight where their order does not
//! matter, and runs the watch that shows their effect on pods.

use std::panic::resume_unwind;
use std::rc::Rc;
use std::time::Instant;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use super::claims::watched_claim;
use super::event::{BackendEvent, WriteContext};
use super::pod_update::{PodUpdate, PodView, PodWatchEvent};
use super::volumes;
use super::write::{Write, WriteOutcome};
use super::writer::Writer;
use crate::base::{Error, Fingerprint, Result};
use crate::k8s::{ObjectChange, kinds};
use crate::targets::live::client::{Client, EVERYTHING, WatchEvent};

const MAX_IN_FLIGHT: usize = 16;

pub(super) struct RemoteServer {
    pub client: Client,
    writer: Rc<Writer>,
    in_flight: FuturesUnordered<LocalBoxFuture<'static, FinishedWrite>>,
    /// One lock for each write in flight.
    locks: Vec<WriteLock>,
    events: UnboundedReceiver<PodWatchEvent>,
    sender: UnboundedSender<PodWatchEvent>,
    /// The watch and the other background tasks, which are aborted when this is dropped.
    tasks: JoinSet<()>,
    /// Whether the stand-in for the volume controller has been started.
    binds_volumes: bool,
    watches_claims: bool,
}

struct FinishedWrite {
    lock: WriteLock,
    context: WriteContext,
    outcome: Result<WriteOutcome>,
}

/// Describes a write in flight, so that later writes that depend on it do not overtake it.
#[derive(Clone, Copy, PartialEq)]
struct WriteLock {
    object: Fingerprint,
    role: WriteRole,
    is_background: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum WriteRole {
    /// The write makes something without which other writes fail, such as a namespace or a
    /// CustomResourceDefinition.
    Prerequisite,
    /// The write changes something that a pod's first attempt should find in place, such as a node.
    SchedulerInput,
    NewPod,
    PodChange,
}

impl WriteLock {
    fn of(write: &Write, context: &WriteContext) -> Self {
        let role = match (write, write.object().kind) {
            (Write::CreatePod(_), _) => WriteRole::NewPod,
            (Write::Ensure(_), _) | (_, "Namespace" | "CustomResourceDefinition") => {
                WriteRole::Prerequisite
            }
            (_, "Pod") => WriteRole::PodChange,
            _ => WriteRole::SchedulerInput,
        };
        Self {
            object: write.key(),
            role,
            is_background: context.is_background(),
        }
    }

    /// Whether this write has to wait until `earlier` has finished.
    fn must_follow(self, earlier: Self) -> bool {
        if self.object == earlier.object {
            return true;
        }
        match earlier.role {
            WriteRole::Prerequisite => true,
            // The scenario's current step and its background activity are independent, so the pods
            // of one do not wait for the changes of the other.
            WriteRole::SchedulerInput => {
                self.role == WriteRole::NewPod && self.is_background == earlier.is_background
            }
            WriteRole::NewPod | WriteRole::PodChange => false,
        }
    }
}

impl RemoteServer {
    /// Starts watching the pods that match `selector`.
    pub fn new(client: Client, selector: String, writer: Writer) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(watch_pods(client.clone(), selector, sender.clone()));
        Self {
            client,
            writer: Rc::new(writer),
            in_flight: FuturesUnordered::new(),
            locks: Vec::new(),
            events,
            sender,
            tasks,
            binds_volumes: false,
            watches_claims: false,
        }
    }

    /// Runs a background task. The task ends only with an error, which then ends the run.
    pub fn fail_when(&mut self, task: impl Future<Output = Error> + Send + 'static) {
        let sender = self.sender.clone();
        self.tasks.spawn(async move {
            let fault = task.await;
            let _ = sender.send(PodWatchEvent::Fault(fault));
        });
    }

    pub fn is_idle(&self) -> bool {
        self.locks.is_empty()
    }

    /// Whether the write may start now.
    pub fn can_start(&self, write: &Write, context: &WriteContext) -> bool {
        let lock = WriteLock::of(write, context);
        let mut held = self.locks.iter();
        self.locks.len() < MAX_IN_FLIGHT && !held.any(|earlier| lock.must_follow(*earlier))
    }

    pub fn start(&mut self, write: Write, context: WriteContext) {
        if let Write::Put(object) = &write
            && object["volumeBindingMode"] == "WaitForFirstConsumer"
        {
            self.start_binding_volumes();
        }
        // The scheduler allocates no claim unless there is a class.
        if write.object().kind == kinds::DEVICE_CLASS.name && !self.watches_claims {
            self.watches_claims = true;
            self.fail_when(watch_claims(self.client.clone(), self.sender.clone()));
        }
        let lock = WriteLock::of(&write, &context);
        let writer = self.writer.clone();
        self.locks.push(lock);
        self.in_flight.push(Box::pin(async move {
            let outcome = writer.write(&write).await;
            FinishedWrite {
                lock,
                context,
                outcome,
            }
        }));
    }

    fn start_binding_volumes(&mut self) {
        if !self.binds_volumes {
            self.binds_volumes = true;
            self.fail_when(volumes::complete_bindings(self.client.clone()));
        }
    }

    pub fn try_next_event(&mut self) -> Option<PodWatchEvent> {
        self.events.try_recv().ok()
    }

    /// Waits for a watch event or a finished write. If both are ready, the watch event comes first.
    pub async fn next_event(&mut self) -> Option<BackendEvent> {
        tokio::select! {
            biased;
            event = self.events.recv() => event.map(BackendEvent::Watch),
            // A task that has panicked no longer watches anything, so the run must not go on
            // without it.
            Some(Err(ended)) = self.tasks.join_next() => resume_unwind(ended.into_panic()),
            Some(FinishedWrite { lock, context, outcome }) = self.in_flight.next() => {
                self.locks.retain(|other| *other != lock);
                Some(BackendEvent::WriteFinished(context, outcome))
            }
        }
    }

    /// Waits for the writes in flight, so that a clean-up finds what they create.
    pub async fn finish_writes(&mut self) {
        while self.in_flight.next().await.is_some() {}
    }
}

/// Sends an event for each change to a resource claim.
async fn watch_claims(client: Client, sender: UnboundedSender<PodWatchEvent>) -> Error {
    let send = |manifest: &Value, change| {
        if let Some(claim) = watched_claim(manifest) {
            drop(sender.send(PodWatchEvent::Claim(claim, change)));
        }
    };
    let report = |event: WatchEvent<Value>| match event {
        WatchEvent::Stored(manifest) => send(&manifest, ObjectChange::Put),
        WatchEvent::Deleted(manifest) => send(&manifest, ObjectChange::Removed),
        WatchEvent::Listed { items, .. } => {
            for manifest in &items {
                send(manifest, ObjectChange::Put);
            }
        }
    };
    let error = client
        .watch(&kinds::RESOURCE_CLAIM, EVERYTHING, report)
        .await;
    error.while_trying("watch resource claims")
}

/// Sends an event for each change to one of the scenario's pods, with the time at which the change
/// arrived.
async fn watch_pods(client: Client, selector: String, sender: UnboundedSender<PodWatchEvent>) {
    // Sending fails only once the run is over.
    let send = |event| drop(sender.send(event));
    let send_update = |view: PodView, is_gone, seen_at| {
        let pod = view.id()?;
        send(PodWatchEvent::Pod(PodUpdate {
            pod,
            view,
            is_gone,
            seen_at,
        }));
        Some(pod)
    };
    let report = |event: WatchEvent<PodView>| {
        let seen_at = Instant::now();
        let is_gone = matches!(event, WatchEvent::Deleted(_));
        match event {
            WatchEvent::Stored(view) | WatchEvent::Deleted(view) => {
                send_update(view, is_gone, seen_at);
            }
            WatchEvent::Listed {
                items,
                requested_at,
            } => {
                let mut present = Vec::new();
                for view in items {
                    if let Some(pod) = send_update(view, is_gone, seen_at) {
                        present.push(pod);
                    }
                }
                send(PodWatchEvent::Listed {
                    present,
                    requested_at,
                    seen_at,
                });
            }
        }
    };
    let error = client.watch(&kinds::POD, &selector, report).await;
    send(PodWatchEvent::Fault(error.while_trying("watch pods")));
}
