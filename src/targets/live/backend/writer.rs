//! Turns one write into the requests that a real API server needs for it. In a shared cluster it
//! also makes sure that the run changes only objects that it created.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use serde_json::{Value, json};

use super::claims::{ClaimRequests, NewClaims};
use super::write::{NodeOrPod, Write, WriteOutcome, metadata_field};
use crate::base::Result;
use crate::k8s::{ClaimChange, kinds};
use crate::targets::live::client::{
    ApiError, ApiResult, Client, Collection, Discovery, GracePeriod, RawObject, if_found,
};
use crate::targets::live::cluster::{FakeNodes, PodCheck, retry_until_class_is_known};

/// How long a server may take to serve a kind after its CustomResourceDefinition is stored.
const DEFINITION_DELAY: Duration = Duration::from_secs(5);
const DEFINITION_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Writer {
    client: Client,
    discovery: Discovery,
    /// In a shared cluster, the uid of each object that this run created, by path. Nothing else is
    /// ever touched.
    created_uids: Option<RefCell<HashMap<String, String>>>,
    /// This is `None` unless the run is in a shared cluster, and so is `pod_check`.
    fake_nodes: Option<Arc<FakeNodes>>,
    pod_check: Option<PodCheck>,
    /// When the run last stored a CustomResourceDefinition.
    last_kind_defined: Cell<Option<Instant>>,
}

/// Where an object is stored, or is to be.
struct Address<'a> {
    collection: Collection,
    name: &'a str,
}

impl<'a> Address<'a> {
    /// `collection` holds the manifest's kind in all namespaces.
    fn of_manifest(collection: Collection, manifest: &'a Value) -> Self {
        Self {
            collection: collection.within(metadata_field(manifest, "namespace")),
            name: metadata_field(manifest, "name"),
        }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection.path(), self.name)
    }

    async fn get(&self) -> ApiResult<RawObject> {
        self.collection.get(self.name).await
    }
}

impl Writer {
    /// Returns a writer for an API server that the run started and has to itself.
    pub fn for_own_server(client: Client) -> Self {
        Self {
            client,
            discovery: Discovery::default(),
            created_uids: None,
            fake_nodes: None,
            pod_check: None,
            last_kind_defined: Cell::new(None),
        }
    }

    pub fn for_cluster(client: Client, fake_nodes: Arc<FakeNodes>, pod_check: PodCheck) -> Self {
        Self {
            created_uids: Some(RefCell::default()),
            fake_nodes: Some(fake_nodes),
            pod_check: Some(pod_check),
            ..Self::for_own_server(client)
        }
    }

    pub async fn write(&self, write: &Write) -> Result<WriteOutcome> {
        let done = |()| WriteOutcome::Done;
        let outcome = match write {
            Write::CreateNode(node) => self.create_node(node).await.map(done),
            Write::CreatePod(pod) => self.create_pod(pod).await,
            Write::Patch(subject, patch) => self.patch_subject(subject, patch.clone()).await,
            Write::Delete(subject, grace) => {
                if let (NodeOrPod::Node(name), Some(fake_nodes)) = (subject, &self.fake_nodes) {
                    fake_nodes.expect_deletion(name);
                }
                self.delete(&self.address_of(subject), *grace)
                    .await
                    .map(done)
            }
            Write::Put(object)
            | Write::PatchStatus(object)
            | Write::Ensure(object)
            | Write::Remove(object) => self.write_object(write, object).await,
            Write::Require(object) => self.require(write, object).await,
            Write::CreateClaims(new) => if_found(self.create_claims(new).await).map(|_| done(())),
            Write::ChangeClaim(change) => {
                if_found(self.change_claim(change).await).map(|_| done(()))
            }
        };
        outcome.map_err(|error| error.while_trying(write))
    }

    fn address_of<'a>(&self, subject: &'a NodeOrPod) -> Address<'a> {
        match subject {
            NodeOrPod::Node(name) => self.node_address(name),
            NodeOrPod::Pod { namespace, name } => Address {
                collection: self.client.namespaced(&kinds::POD, namespace),
                name,
            },
        }
    }

    fn node_address<'a>(&self, name: &'a str) -> Address<'a> {
        Address {
            collection: self.client.all(&kinds::NODE),
            name,
        }
    }

    async fn create_node(&self, node: &Value) -> ApiResult<()> {
        let address = self.node_address(metadata_field(node, "name"));
        let (Some(fake_nodes), Some(created_uids)) = (&self.fake_nodes, &self.created_uids) else {
            return self.create(&address, node).await.map(drop);
        };
        let uid = fake_nodes.create(node).await?;
        created_uids.borrow_mut().insert(address.path(), uid);
        Ok(())
    }

    async fn patch_subject(
        &self,
        subject: &NodeOrPod,
        mut patch: Value,
    ) -> ApiResult<WriteOutcome> {
        let (NodeOrPod::Node(name), Some(fake_nodes)) = (subject, &self.fake_nodes) else {
            return self.patch(&self.address_of(subject), patch).await;
        };
        // The lock is held until the patch has been sent.
        let _resizing = fake_nodes.adjust_patch(name, &mut patch).await;
        fake_nodes.note_patch(name, &patch)?;
        self.patch(&self.address_of(subject), patch).await
    }

    async fn create_pod(&self, pod: &Value) -> ApiResult<WriteOutcome> {
        // In a shared cluster, a pod that names a real node would really run there.
        if let Some(node) = pod["spec"]["nodeName"].as_str()
            && !node.is_empty()
        {
            let foreign =
                |_| ApiError::new(None, format!("its node {node} is not one of this run's"));
            self.own_uid(&self.node_address(node)).map_err(foreign)?;
        }
        let address = Address::of_manifest(self.client.all(&kinds::POD), pod);
        let stored = retry_until_class_is_known(|| self.create(&address, pod)).await?;
        if let Some(pod_check) = &self.pod_check
            && let Err(fault) = pod_check.check(pod, &stored)
        {
            return Ok(WriteOutcome::InvalidatesRun(fault));
        }
        Ok(WriteOutcome::Done)
    }

    async fn create_claims(&self, new: &NewClaims) -> ApiResult<()> {
        let pods = self.client.namespaced(&kinds::POD, &new.namespace);
        let claims = self
            .client
            .namespaced(&kinds::RESOURCE_CLAIM, &new.namespace);
        for claim in new.owned_by(&pods.get(&new.pod).await?.decode()?) {
            claims.create_without_reading(&claim).await?;
        }
        if let Some(patch) = new.pod_patch() {
            pods.patch_status(&new.pod, &patch).await?;
        }
        Ok(())
    }

    async fn change_claim(&self, change: &ClaimChange) -> ApiResult<()> {
        let claims = self
            .client
            .namespaced(&kinds::RESOURCE_CLAIM, &change.namespace);
        let name = &change.claim;
        loop {
            let requests = ClaimRequests::of(change, &claims.get(name).await?.decode()?);
            if let Some(patch) = &requests.status_patch {
                match claims.patch_status(name, patch).await {
                    Err(error) if error.is(StatusCode::CONFLICT) => continue,
                    outcome => drop(outcome?),
                }
            }
            if let Some(patch) = &requests.finalizers_patch {
                claims.patch(name, patch).await?;
            }
            if requests.deletes {
                claims.delete(name, None, GracePeriod::Default).await?;
            }
            return Ok(());
        }
    }

    /// Returns a kind's collection, or `None` if the server has no such kind. It keeps asking for a
    /// while after a kind has been defined, because a server takes a moment to serve it.
    async fn find_collection(&self, version: &str, kind: &str) -> ApiResult<Option<Collection>> {
        loop {
            let found = self
                .discovery
                .collection(&self.client, version, kind)
                .await?;
            if found.is_some() || !self.has_just_defined_kind() {
                return Ok(found);
            }
            tokio::time::sleep(DEFINITION_POLL_INTERVAL).await;
        }
    }

    fn has_just_defined_kind(&self) -> bool {
        let defined = self.last_kind_defined.get();
        defined.is_some_and(|time| time.elapsed() <= DEFINITION_DELAY)
    }

    /// Stores an object that the scheduler needs. If it defines a kind, this returns only once the
    /// server serves that kind.
    async fn require(&self, write: &Write, manifest: &Value) -> ApiResult<WriteOutcome> {
        if let WriteOutcome::UnknownKind(kind) = self.write_object(write, manifest).await? {
            let message = format!(
                "the API server has no kind {kind}; install its CustomResourceDefinition, or, for a \
                 kind of Kubernetes itself, use a server that serves it"
            );
            return Err(ApiError::new(None, message));
        }
        let spec = &manifest["spec"];
        let names = [
            &spec["group"],
            &spec["versions"][0]["name"],
            &spec["names"]["kind"],
        ];
        if manifest["kind"] == "CustomResourceDefinition"
            && let [Some(group), Some(version), Some(kind)] = names.map(Value::as_str)
        {
            self.find_collection(&format!("{group}/{version}"), kind)
                .await?;
        }
        Ok(WriteOutcome::Done)
    }

    /// Carries out a write whose object may be of any kind.
    async fn write_object(&self, write: &Write, manifest: &Value) -> ApiResult<WriteOutcome> {
        let [version, kind] =
            ["apiVersion", "kind"].map(|field| manifest[field].as_str().unwrap_or(""));

        let Some(collection) = self.find_collection(version, kind).await? else {
            return Ok(WriteOutcome::UnknownKind(format!("{version} {kind}")));
        };
        let address = Address::of_manifest(collection, manifest);
        if matches!(write, Write::PatchStatus(_)) {
            self.restore_status(&address, manifest).await?;
            return Ok(WriteOutcome::Done);
        }
        if matches!(write, Write::Remove(_)) {
            self.delete(&address, GracePeriod::Default).await?;
            let is_own_server = self.created_uids.is_none();
            if kind == "Namespace" && is_own_server {
                self.finalize_namespace(&address).await?;
            }
            return Ok(WriteOutcome::Done);
        }
        // A replacement does not try `create` first. After a retry, `create` would mistake the old
        // object for the one that it has just made.
        let is_replacement = matches!(write, Write::Put(_))
            && self.has_created_in_cluster(&address)
            && if_found(address.get().await)?.is_some();
        if is_replacement {
            self.replace(&address, manifest.clone()).await?;
            return Ok(WriteOutcome::Done);
        }
        if let Err(error) = self.create(&address, manifest).await {
            if !error.is(StatusCode::CONFLICT) {
                return Err(error);
            }
            if !matches!(write, Write::Ensure(_)) {
                self.replace(&address, manifest.clone()).await?;
            }
        }
        if kind == "CustomResourceDefinition" {
            self.last_kind_defined.set(Some(Instant::now()));
        }
        Ok(WriteOutcome::Done)
    }

    /// Creates an object with its status, and returns the object as it was first stored.
    async fn create(&self, address: &Address<'_>, manifest: &Value) -> ApiResult<RawObject> {
        let stored = address.collection.create(manifest).await?;
        if let Some(created_uids) = &self.created_uids {
            let uid = stored.identity()?.uid;
            created_uids.borrow_mut().insert(address.path(), uid);
        }
        self.restore_status(address, manifest).await?;
        Ok(stored)
    }

    /// Writes the parts of a manifest's status that bear on scheduling. A server drops the status
    /// of every object that it is given, except that of a new node.
    async fn restore_status(&self, address: &Address<'_>, manifest: &Value) -> ApiResult<()> {
        let Some(mut status) = manifest["status"].as_object().cloned() else {
            return Ok(());
        };
        match manifest["kind"].as_str().unwrap_or("") {
            "Pod" => status.retain(|field, value| {
                matches!(
                    field.as_str(),
                    "startTime" | "nominatedNodeName" | "resourceClaimStatuses"
                ) || (field == "phase" && (value == "Succeeded" || value == "Failed"))
            }),
            "PersistentVolume"
            | "PersistentVolumeClaim"
            | "PodDisruptionBudget"
            | "ResourceClaim"
            | "VolumeAttachment" => {}
            _ => status.clear(),
        }
        if !status.is_empty() {
            self.patch(address, json!({"status": status})).await?;
        }
        Ok(())
    }

    async fn replace(&self, address: &Address<'_>, mut manifest: Value) -> ApiResult<()> {
        let uid = self.own_uid(address)?;
        let stored = address.get().await?.identity()?;
        let uid = uid.unwrap_or(stored.uid);
        let identity = json!({"uid": uid, "resourceVersion": stored.resource_version});
        json_patch::merge(&mut manifest["metadata"], &identity);
        address.collection.replace(address.name, &manifest).await?;
        self.restore_status(address, &manifest).await
    }

    /// Sends a merge patch, in one request for each subresource that it touches.
    async fn patch(&self, address: &Address<'_>, patch: Value) -> ApiResult<WriteOutcome> {
        let uid = self.own_uid(address)?;
        let mut written = WriteOutcome::Done;
        for (subresource, part) in split_by_subresource(patch) {
            let Some(mut part) = part else { continue };
            if let Some(uid) = &uid {
                part["metadata"]["uid"] = uid.as_str().into();
            }
            let Address { collection, name } = address;
            let answer = match subresource {
                Some(subresource) => collection.patch_subresource(subresource, name, &part).await,
                None => collection.patch(name, &part).await,
            };
            // A pod may have been preempted meanwhile.
            let Some(stored) = if_found(answer)? else {
                break;
            };
            let stored = stored.identity()?;
            written = WriteOutcome::Version(stored.resource_version.parse().unwrap_or(0));
        }
        Ok(written)
    }

    async fn delete(&self, address: &Address<'_>, grace: GracePeriod) -> ApiResult<()> {
        let uid = self.own_uid(address)?;
        address
            .collection
            .delete(address.name, uid.as_deref(), grace)
            .await
    }

    /// Does the last step of the namespace controller, which a run's own control plane lacks.
    async fn finalize_namespace(&self, address: &Address<'_>) -> ApiResult<()> {
        let Some(stored) = if_found(address.get().await)? else {
            return Ok(());
        };
        let mut namespace: Value = stored.decode()?;
        namespace["spec"] = json!({"finalizers": []});
        let finalizing =
            address
                .collection
                .replace_subresource("finalize", address.name, &namespace);
        if_found(finalizing.await).map(drop)
    }

    fn has_created_in_cluster(&self, address: &Address<'_>) -> bool {
        let created_uids = self.created_uids.as_ref();
        created_uids.is_some_and(|uids| uids.borrow().contains_key(&address.path()))
    }

    /// In a shared cluster, returns the uid that a change must name so that it cannot land on
    /// another object of the same name. It fails if the run did not create the object.
    fn own_uid(&self, address: &Address<'_>) -> ApiResult<Option<String>> {
        let Some(created_uids) = &self.created_uids else {
            return Ok(None);
        };
        match created_uids.borrow().get(&address.path()) {
            Some(uid) => Ok(Some(uid.clone())),
            None => {
                let message = "it is not this run's; give the scenario's object another name";
                Err(ApiError::new(None, message.into()))
            }
        }
    }
}

/// Splits a merge patch into the part for each subresource, in the order in which they are sent. A
/// server takes container resources only at `/resize`, and the status only at `/status`.
fn split_by_subresource(mut patch: Value) -> [(Option<&'static str>, Option<Value>); 3] {
    let mut take = |parent: &str, field: &str| {
        let fields = patch.pointer_mut(parent)?.as_object_mut()?;
        fields.shift_remove(field)
    };
    let resize =
        take("/spec", "containers").map(|containers| json!({"spec": {"containers": containers}}));
    let status = take("", "status").map(|status| json!({"status": status}));
    let is_empty = |section: &Value| section.as_object().is_some_and(|fields| fields.is_empty());
    let has_more = patch
        .as_object()
        .is_some_and(|sections| !sections.values().all(is_empty));
    let main = has_more.then_some(patch);
    [
        (Some("resize"), resize),
        (None, main),
        (Some("status"), status),
    ]
}
