//! What current Go clients send. The protobuf bodies were made by the serializer of client-go 0.35.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// The pod `a`, rejected and nominated to the node `n`.
const REJECTED_POD: &str = "azhzAAoJCgJ2MRIDUG9kEpIBChgKAWESABoHZGVmYXVsdCIAKgAyADgAQgASHBoAMgBCAEoA\
    UgBYAGAAaACCAQCKAQCaAQDCAQAaWAoHUGVuZGluZxI7CgxQb2RTY2hlZHVsZWQSBUZhbHNlGgAiCAiA4s+qBhAAKg1VbnNj\
    aGVkdWxhYmxlMgdubyByb29tOAAaACIAKgAyAEoAWgFucgCIAQAaACIA";
/// A binding of the pod `a` to the node `n`, with the annotation `gpu: "3"`.
const BINDING: &str = "azhzAAoNCgJ2MRIHQmluZGluZxIyChsKAWESABoAIgAqADIAOABCAGIICgNncHUSATMSEwoETm9kZRIAGgFuIgAqADIAOgAaACIA";
const DELETE_IN_7_SECONDS: &str = "azhzAAoTCgJ2MRINRGVsZXRlT3B0aW9ucxICCAcaACIA";
const DELETE_IF_UID_IS_OTHER: &str = "azhzAAoTCgJ2MRINRGVsZXRlT3B0aW9ucxIJEgcKBW90aGVyGgAiAA==";

async fn send_protobuf(api: &Fixture, method: &str, path: &str, body: &str) -> Reply {
    api.send_bytes(method, path, PROTOBUF, STANDARD.decode(body).unwrap())
        .await
}

#[tokio::test]
async fn a_pod_is_rejected_bound_and_deleted_in_protobuf() {
    let api = Fixture::with_pod(pod("a", json!({"metadata": {"labels": {"app": "x"}}}))).await;
    let rejected = send_protobuf(&api, "PUT", &format!("{POD}/status"), REJECTED_POD)
        .await
        .unwrap();
    let condition = json!({
        "type": "PodScheduled",
        "status": "False",
        "lastTransitionTime": "2023-11-14T22:13:20Z",
        "reason": "Unschedulable",
        "message": "no room",
    });
    assert_eq!(rejected["status"]["conditions"], json!([condition]));
    assert_eq!(rejected["status"]["nominatedNodeName"], "n");
    assert_eq!(rejected["status"]["qosClass"], "Guaranteed");
    assert_eq!(rejected["metadata"]["labels"]["app"], "x");

    send_protobuf(&api, "POST", &format!("{POD}/binding"), BINDING)
        .await
        .unwrap();
    assert_eq!(
        send_protobuf(&api, "DELETE", POD, DELETE_IF_UID_IS_OTHER).await,
        failure(409, "Conflict")
    );
    let deleted = send_protobuf(&api, "DELETE", POD, DELETE_IN_7_SECONDS)
        .await
        .unwrap();
    assert_eq!(deleted["spec"]["nodeName"], "n");
    assert_eq!(deleted["metadata"]["annotations"]["gpu"], "3");
    assert_eq!(deleted["metadata"]["deletionGracePeriodSeconds"], 7);
    assert_eq!(
        send_protobuf(&api, "DELETE", POD, &BINDING[..40]).await,
        failure(400, "BadRequest")
    );
}

#[tokio::test]
async fn a_metadata_informer_gets_only_metadata() {
    let api = Fixture::with_pod(pod("a", json!({}))).await;
    let request = |path: &str, kind: &str| {
        let accepted = format!(
            "{PROTOBUF};as={kind};g=meta.k8s.io;v=v1,application/json;as={kind};g=meta.k8s.io;v=v1"
        );
        Request::get(path)
            .header("accept", accepted)
            .body(Vec::new())
            .unwrap()
    };
    let expected = json!({
        "kind": "PartialObjectMetadata",
        "apiVersion": "meta.k8s.io/v1",
        "metadata": api.get(POD).await.unwrap()["metadata"],
    });
    let one: Value = api
        .client
        .request(request(POD, "PartialObjectMetadata"))
        .await
        .unwrap();
    assert_eq!(one, expected);
    let list: Value = api
        .client
        .request(request(PODS, "PartialObjectMetadataList"))
        .await
        .unwrap();
    assert_eq!(list["kind"], "PartialObjectMetadataList");
    assert_eq!(list["items"], json!([expected]));

    let watch = request(
        &format!("{PODS}?watch=true&sendInitialEvents=true"),
        "PartialObjectMetadata",
    );
    let lines = api.client.request_stream(watch).await.unwrap().lines();
    let mut events = Events(
        lines
            .map_ok(|line| serde_json::from_str(&line).unwrap())
            .boxed(),
    );
    assert_eq!(events.next().await.unwrap()["object"], expected);
    assert_eq!(
        events.next().await.unwrap()["object"]["kind"],
        "PartialObjectMetadata"
    );
}

#[tokio::test]
async fn a_custom_resource_is_missing_until_it_is_defined_and_then_gets_its_defaults() {
    const QUEUES: &str = "/apis/example.com/v1/queues";
    let api = Fixture::start().await;
    for _ in 0..3 {
        assert_eq!(api.endpoint.missing_resource(), None);
        assert_eq!(api.get(QUEUES).await, failure(404, "NotFound"));
    }
    assert_eq!(
        api.endpoint.missing_resource().as_deref(),
        Some("queues of example.com/v1")
    );

    let weighted = json!({"properties": {"weight": {"default": 1}}});
    let spec = json!({"properties": {
        "weight": {"default": 1},
        "parts": {"items": weighted},
        "byName": {"additionalProperties": weighted},
        "absent": weighted,
    }});
    let status = json!({"default": {}, "properties": {"state": {"default": "Open"}}});
    let version = json!({
        "name": "v1",
        "served": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"properties": {"spec": spec, "status": status}}},
    });
    let names = json!({"kind": "Queue", "plural": "queues"});
    let definition = json!({"spec": {"group": "example.com", "names": names, "scope": "Cluster", "versions": [version]}});
    let definition = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "queues.example.com",
        definition,
    );
    api.local.create(definition).unwrap();

    let written = json!({"spec": {"parts": [{}, {"weight": 5}], "byName": {"a": {}}}});
    let queue = api
        .post(QUEUES, object("example.com/v1", "Queue", "q", written))
        .await
        .unwrap();
    let defaulted = json!({"weight": 1, "parts": [{"weight": 1}, {"weight": 5}], "byName": {"a": {"weight": 1}}});
    assert_eq!(
        (&queue["spec"], &queue["status"]),
        (&defaulted, &json!({"state": "Open"}))
    );
    api.get(QUEUES).await.unwrap();
    assert_eq!(api.endpoint.missing_resource(), None);
}

#[tokio::test]
async fn the_apis_of_pod_groups_are_served() {
    let api = Fixture::start().await;
    for (path, kind) in [
        ("v1alpha1/workloads", "WorkloadList"),
        ("v1alpha2/workloads", "WorkloadList"),
        ("v1alpha2/podgroups", "PodGroupList"),
    ] {
        let list = api.get(&format!("/apis/scheduling.k8s.io/{path}")).await;
        assert_eq!(list.unwrap()["kind"], kind);
    }
}
