//! Reads the requests that kube-scheduler sends to an extender, as far as a served mock needs them.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::extender::wire::lenient::{ByNode, Named, Text, VictimIds, lenient_structs};
use crate::input::{Decoding, Place, decode_with};
use crate::k8s::{Labels, ResourceList, api};

lenient_structs! {
    /// The request of filter and of prioritize.
    pub(super) struct ExtenderArgs<'a> {
        "Pod" => pod: Option<&'a RawValue>,
        "Nodes" => nodes: NodeList<'a>,
        "NodeNames" => names: Option<Vec<Text<'a>>>,
    }

    pub(super) struct NodeList<'a> {
        "items" => items: Vec<&'a RawValue>,
    }

    /// The request of preempt. It has the victims either as whole pods or only by their UIDs.
    pub(super) struct PreemptionArgs<'a> {
        "Pod" => pod: Option<&'a RawValue>,
        "NodeNameToVictims" => whole: ByNode<'a, Victims<'a>>,
        "NodeNameToMetaVictims" => by_id: ByNode<'a, VictimIds<'a>>,
    }

    pub(super) struct Victims<'a> {
        "Pods" => pods: Vec<Named<'a>>,
        "NumPDBViolations" => violations: i64,
    }

    pub(super) struct BindingArgs<'a> {
        "PodName" => name: Text<'a>,
        "PodNamespace" => namespace: Text<'a>,
        "PodUID" => uid: Text<'a>,
        "Node" => node: Text<'a>,
    }

    pub(super) struct NodeObject<'a> {
        "metadata" => metadata: NodeMetadata<'a>,
        "status" => status: NodeStatus,
    }

    pub(super) struct NodeMetadata<'a> {
        "name" => name: Text<'a>,
        "labels" => labels: Labels,
    }
}

#[derive(Default, Deserialize)]
pub(super) struct NodeStatus {
    pub allocatable: Option<ResourceList>,
}

/// What a mock can know of a node beside its name.
pub(super) struct NodeDetails {
    pub labels: Labels,
    pub allocatable: ResourceList,
}

impl NodeDetails {
    /// The details of a node that a call names but that the server has not been told of.
    pub const UNKNOWN: &Self = &Self {
        labels: Labels::new(),
        allocatable: ResourceList::new(),
    };
}

/// Decodes the `Pod` field of a request.
pub(super) fn pod(text: Option<&RawValue>) -> Result<api::Pod, String> {
    let text = text.ok_or("the request has no `Pod`")?.get();
    let value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let decoded = decode_with(&value, &Place::described("Pod"), Decoding::Lenient);
    decoded
        .map(|decoded| decoded.value)
        .map_err(|error| error.to_string())
}
