//! Sends the scenario's actions to an API server, in-memory or real, and reports changes to the
//! pods back to the driver, which is the run's main loop.
//!
//! `manifests` turns an action into a `write`. `local` applies writes to schedbench's in-memory API
//! server (the "endpoint"), and `remote` sends them to a real server.

mod claims;
mod event;
mod local;
mod manifests;
mod pod_groups;
mod pod_update;
mod remote;
mod volumes;
mod write;
mod writer;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

pub(crate) use self::claims::ClaimStage;
use self::claims::NewClaims;
pub(crate) use self::event::{BackendEvent, PodWrite, WriteContext};
use self::local::LocalServer;
use self::manifests::{Manifests, patch_between};
pub(crate) use self::pod_update::{Condition, PodUpdate, PodView, PodWatchEvent};
use self::remote::RemoteServer;
pub(crate) use self::write::WriteOutcome;
use self::write::{NodeOrPod, Write};
use self::writer::Writer;
use super::client::{Client, EVERYTHING, GracePeriod};
use super::cluster::{self, ClusterSession, Isolation};
use super::schedulers::SchedulerUnderTest;
use super::schedulers::description::Grouping;
use crate::apiserver::Local;
use crate::base::{PodId, Result};
use crate::k8s::{Body, ClaimChange, GangId, NodeInstance, Object, PodInstance};

enum ApiServer {
    Local(LocalServer),
    Remote(Box<RemoteServer>),
}

/// The driver's side of an API server.
///
/// Writes take effect in the order given wherever the order could matter. Writes to a real server
/// make progress only while [`Self::next_event`] or [`Self::finish_writes`] is awaited.
pub(crate) struct Backend {
    server: ApiServer,
    manifests: Manifests,
    /// The writes that cannot start yet, oldest first.
    queued: VecDeque<(Write, WriteContext)>,
    /// The outcomes that were known at once and that the driver has not taken yet.
    finished: VecDeque<(WriteContext, Result<WriteOutcome>)>,
    /// The scenario's namespaces whose creation has been sent. Even `default` has to be created,
    /// because a run in a shared cluster has it under another name.
    namespaces: FxHashSet<String>,
    /// The PriorityClasses that the back end has made by itself.
    priority_classes: FxHashSet<String>,
    grouping: Option<Grouping>,
    /// The size of each gang that exists.
    gang_sizes: FxHashMap<GangId, u32>,
    /// The identity of the group that each pod has to itself, if the scheduler needs such groups.
    own_groups: FxHashMap<PodId, Value>,
}

impl Backend {
    /// Returns a back end for the in-memory endpoint.
    pub fn local(store: Local, scheduler: &SchedulerUnderTest) -> Self {
        let server = ApiServer::Local(LocalServer::new(store));
        Self::new(server, None, scheduler)
    }

    /// Returns a back end for a real API server that the run has to itself.
    pub fn remote(client: Client, scheduler: &SchedulerUnderTest) -> Self {
        let writer = Writer::for_own_server(client.clone());
        let remote = RemoteServer::new(client, EVERYTHING.to_owned(), writer);
        Self::new(ApiServer::Remote(Box::new(remote)), None, scheduler)
    }

    /// Returns a back end for a shared cluster. It runs the session's guard, which watches for
    /// interference between the run and the cluster, and fails the run if there is any.
    pub fn in_cluster(session: ClusterSession, scheduler: &SchedulerUnderTest) -> Self {
        let ClusterSession {
            client,
            isolation,
            fake_nodes,
            pod_check,
            guard,
        } = session;
        let writer = Writer::for_cluster(client.clone(), fake_nodes, pod_check);
        let mut remote = RemoteServer::new(client, isolation.selector(), writer);
        remote.fail_when(guard.watch());
        Self::new(
            ApiServer::Remote(Box::new(remote)),
            Some(isolation),
            scheduler,
        )
    }

    fn new(
        server: ApiServer,
        isolation: Option<Isolation>,
        scheduler: &SchedulerUnderTest,
    ) -> Self {
        Self {
            server,
            manifests: Manifests::new(isolation, scheduler.pods.new_name()),
            grouping: scheduler.grouping.clone(),
            gang_sizes: FxHashMap::default(),
            own_groups: FxHashMap::default(),
            queued: VecDeque::new(),
            finished: VecDeque::new(),
            namespaces: FxHashSet::default(),
            priority_classes: FxHashSet::default(),
        }
    }

    /// Whether the run is in a shared cluster.
    pub fn is_in_cluster(&self) -> bool {
        self.manifests.isolation.is_some()
    }

    /// Whether a further write would only queue up.
    pub fn is_saturated(&self) -> bool {
        !self.queued.is_empty()
    }

    /// Whether every write has finished and the driver has taken its outcome.
    pub fn is_idle(&self) -> bool {
        let is_server_idle = match &self.server {
            ApiServer::Local(_) => true,
            ApiServer::Remote(remote) => remote.is_idle(),
        };
        self.finished.is_empty() && is_server_idle
    }

    /// Returns an event that is ready now. Watch events come before finished writes.
    pub fn try_next_event(&mut self) -> Option<BackendEvent> {
        let watch_event = match &mut self.server {
            ApiServer::Local(local) => local.try_next_event(),
            ApiServer::Remote(remote) => remote.try_next_event(),
        };
        if let Some(event) = watch_event {
            return Some(BackendEvent::Watch(event));
        }
        let (context, outcome) = self.finished.pop_front()?;
        Some(BackendEvent::WriteFinished(context, outcome))
    }

    /// Waits for the next event. Cancelling the wait loses no event.
    pub async fn next_event(&mut self) -> BackendEvent {
        let event = match (self.try_next_event(), &mut self.server) {
            (Some(ready), _) => Some(ready),
            (None, ApiServer::Local(local)) => local.next_event().await.map(BackendEvent::Watch),
            (None, ApiServer::Remote(remote)) => remote.next_event().await,
        };
        self.start_queued();
        match event {
            Some(event) => event,
            None => std::future::pending().await,
        }
    }

    /// Waits for the writes in flight. Queued writes are not started.
    pub async fn finish_writes(&mut self) {
        if let ApiServer::Remote(remote) = &mut self.server {
            remote.finish_writes().await;
        }
    }

    fn send(&mut self, write: Write, context: WriteContext) {
        self.queued.push_back((write, context));
        self.start_queued();
    }

    /// Starts the queued writes in order, up to the first that has to wait.
    fn start_queued(&mut self) {
        while let Some((write, context)) = self.queued.pop_front() {
            match &mut self.server {
                ApiServer::Local(local) => self.finished.push_back((context, local.write(&write))),
                ApiServer::Remote(remote) => {
                    if !remote.can_start(&write, &context) {
                        self.queued.push_front((write, context));
                        return;
                    }
                    remote.start(write, context);
                }
            }
        }
    }

    /// Sends a write. If there is nothing to send, or the write could not be built, it finishes at
    /// once with success or with that error.
    fn send_or_finish(&mut self, write: Result<Option<Write>>, context: WriteContext) {
        match write {
            Ok(Some(write)) => self.send(write, context),
            Ok(None) => self.finished.push_back((context, Ok(WriteOutcome::Done))),
            Err(error) => self.finished.push_back((context, Err(error))),
        }
    }

    /// Sends the write that `make_write` makes of the object's manifest.
    fn send_object(
        &mut self,
        object: &Object,
        make_write: fn(Value) -> Write,
        context: WriteContext,
    ) {
        let manifest = self.manifests.object(object);
        let write = manifest.map(|manifest| manifest.map(make_write));
        self.send_or_finish(write, context);
    }

    pub fn create_node(&mut self, node: &NodeInstance, context: WriteContext) {
        self.send(Write::CreateNode(self.manifests.node(node)), context);
    }

    pub fn patch_node(
        &mut self,
        old: &NodeInstance,
        new: &NodeInstance,
        scenario_patch: &Value,
        context: WriteContext,
    ) {
        let before = self.manifests.node(old);
        let after = self.manifests.node(new);
        let patch = patch_between(&before, &after, scenario_patch);
        self.send(
            Write::Patch(NodeOrPod::Node(new.name.clone()), patch),
            context,
        );
    }

    pub fn delete_node(&mut self, node: &NodeInstance, context: WriteContext) {
        let subject = NodeOrPod::Node(node.name.clone());
        self.send(Write::Delete(subject, GracePeriod::Default), context);
    }

    pub fn create_pod(&mut self, pod: PodId, instance: &PodInstance, context: WriteContext) {
        if let Err(error) = self.try_create_pod(pod, instance, context) {
            self.finished.push_back((context, Err(error)));
        }
    }

    fn try_create_pod(
        &mut self,
        pod: PodId,
        instance: &PodInstance,
        context: WriteContext,
    ) -> Result<()> {
        self.ensure_namespace(instance.namespace());
        let mut changes = self.join_group(pod, instance)?;
        if let ApiServer::Local(local) = &mut self.server {
            if let Some(name) = &self.manifests.scheduler_name {
                changes.get_or_insert_default()["spec"]["schedulerName"] = name.as_str().into();
            }
            let outcome = local.create_pod(pod, instance, changes)?;
            self.finished.push_back((context, Ok(outcome)));
            return Ok(());
        }
        let mut manifest = self.manifests.pod(pod, instance)?;
        if let Some(changes) = &changes {
            json_patch::merge(&mut manifest, changes);
        }
        self.ensure_priority_class(&manifest);
        self.send(Write::CreatePod(manifest), context);
        Ok(())
    }

    pub fn patch_pod(
        &mut self,
        pod: PodId,
        old: &PodInstance,
        new: &PodInstance,
        scenario_patch: &Value,
        context: WriteContext,
    ) {
        let before = self.manifests.pod(pod, old);
        let after = self.manifests.pod(pod, new);
        let patch = before.and_then(|before| Ok(patch_between(&before, &after?, scenario_patch)));
        let write = patch.map(|patch| Some(Write::Patch(self.subject(new), patch)));
        self.send_or_finish(write, context);
    }

    /// Gives a pod its start time, as a kubelet would.
    pub fn start_pod(
        &mut self,
        instance: &PodInstance,
        time: jiff::Timestamp,
        context: WriteContext,
    ) {
        let time = time.strftime("%Y-%m-%dT%H:%M:%SZ");
        let patch = json!({"status": {"startTime": time.to_string()}});
        self.send(Write::Patch(self.subject(instance), patch), context);
    }

    pub fn delete_pod(
        &mut self,
        instance: &PodInstance,
        grace: GracePeriod,
        context: WriteContext,
    ) {
        self.send(Write::Delete(self.subject(instance), grace), context);
    }

    pub fn put_object(&mut self, object: &Arc<Object>, context: WriteContext) {
        self.ensure_namespace(&object.key.namespace);
        self.send_object(object, Write::Put, context);
        if matches!(object.body, Body::Namespace) {
            self.note_namespace(&object.key.name);
        }
    }

    pub fn patch_status(&mut self, object: &Object, context: WriteContext) {
        self.send_object(object, Write::PatchStatus, context);
    }

    pub fn delete_object(&mut self, object: &Object, context: WriteContext) {
        if matches!(object.body, Body::Namespace) {
            self.namespaces.remove(&object.key.name);
        }
        self.send_object(object, Write::Remove, context);
    }

    pub fn create_claims(
        &mut self,
        pod: &PodInstance,
        claims: &[Arc<Object>],
        stage: ClaimStage,
        context: WriteContext,
    ) {
        let write = self.manifests.claims(claims).map(|claims| {
            Some(Write::CreateClaims(NewClaims {
                namespace: pod.namespace().to_owned(),
                pod: pod.name(),
                claims,
                stage,
            }))
        });
        self.send_or_finish(write, context);
    }

    pub fn change_claim(&mut self, change: ClaimChange, context: WriteContext) {
        self.send(Write::ChangeClaim(change), context);
    }

    /// Sends the namespace and the PriorityClass that a probe needs. A probe is an unschedulable
    /// copy of `model`, whose rejection shows how many nodes the scheduler knows. Returns the
    /// future that probes the scheduler, which the caller awaits once the back end is idle.
    pub fn prepare_probe(
        &mut self,
        pod: PodId,
        model: &PodInstance,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let manifest = self.manifests.pod(pod, model)?;
        self.ensure_namespace(model.namespace());
        self.ensure_priority_class(&manifest);
        let client = match &self.server {
            ApiServer::Remote(remote) => Some(remote.client.clone()),
            ApiServer::Local(_) => None,
        };
        let isolation = self.manifests.isolation.clone();
        Ok(async move {
            let (Some(client), Some(isolation)) = (client, isolation) else {
                return Ok(());
            };
            cluster::await_nodes(&client, &isolation, &manifest).await
        })
    }

    /// Returns the namespace and the name under which the API server has the pod.
    fn subject(&self, pod: &PodInstance) -> NodeOrPod {
        let namespace = match &self.manifests.isolation {
            Some(isolation) => isolation.name(pod.namespace()),
            None => pod.namespace().to_owned(),
        };
        NodeOrPod::Pod {
            namespace,
            name: pod.name(),
        }
    }

    fn ensure_namespace(&mut self, name: &str) {
        if !name.is_empty() && !self.namespaces.contains(name) {
            let namespace = Object::namespace(name);
            self.send_object(&namespace, Write::Ensure, WriteContext::default());
            self.note_namespace(name);
        }
    }

    /// Notes that a namespace has been sent. In a shared cluster this also creates its service
    /// account, because a stock API server takes no pod until that exists, and the cluster's
    /// controller may be slow to make it.
    fn note_namespace(&mut self, name: &str) {
        let is_new = self.namespaces.insert(name.to_owned());
        if is_new && let Some(isolation) = &self.manifests.isolation {
            let account = isolation.service_account(name);
            self.send(Write::Ensure(account), WriteContext::default());
        }
    }

    /// In a shared cluster, creates the PriorityClass that an isolated pod names.
    fn ensure_priority_class(&mut self, pod: &Value) {
        let Some(isolation) = &self.manifests.isolation else {
            return;
        };
        let name = pod["spec"]["priorityClassName"].to_string();
        if self.priority_classes.insert(name) {
            let class = isolation.priority_class(pod);
            self.send(Write::Ensure(class), WriteContext::default());
        }
    }
}
