//! Tests the rules for pods: admission, binding, grace periods, subresources and subscriptions.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::*;
use crate::input::{Decoding, Document, Place};
use crate::k8s::{PodInstance, PodTemplate, Quantity};

fn template(manifest: Value) -> Arc<PodTemplate> {
    PodTemplate::decode(
        Document {
            value: manifest,
            place: Place::described("a test"),
        },
        Decoding::Strict,
    )
    .unwrap()
}

fn gated() -> Value {
    json!({"spec": {"schedulingGates": [{"name": "wait"}]}})
}

#[tokio::test]
async fn a_new_pod_is_admitted_and_loses_the_status_it_states() {
    let api = Fixture::start().await;
    let urgent = pod(
        "a",
        json!({"spec": {"priorityClassName": "urgent"}, "status": {"phase": "Running"}}),
    );
    assert_eq!(
        api.post(PODS, urgent.clone()).await,
        failure(403, "Forbidden")
    );
    api.local
        .create(object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "urgent",
            json!({"value": 7}),
        ))
        .unwrap();
    let created = api.post(PODS, urgent).await.unwrap();
    assert_eq!(
        created["status"],
        json!({"phase": "Pending", "qosClass": "Guaranteed"})
    );
    assert_eq!(
        created["spec"]["containers"][0]["resources"]["requests"],
        json!({"cpu": "1", "memory": "1Gi"})
    );
    let spec = kube::Api::<Pod>::default_namespaced(api.client)
        .get("a")
        .await
        .unwrap()
        .spec
        .unwrap();
    assert_eq!(
        (spec.priority, spec.scheduler_name.as_deref()),
        (Some(7), Some("default-scheduler"))
    );
}

#[tokio::test]
async fn instances_are_stored_like_their_manifests_and_follow_admissions_objects() {
    let api = Fixture::start().await;
    let template = template(pod(
        "",
        json!({"metadata": {"generateName": "p-", "uid": "stated"}}),
    ));
    let requests = Some(Arc::new(
        [("cpu".into(), Quantity::from_millis(250))]
            .into_iter()
            .collect(),
    ));
    let instance = |ordinal| PodInstance {
        template: template.clone(),
        ordinal,
        requests: requests.clone(),
        gang: None,
    };
    api.local.create_pod(&instance(0)).unwrap();
    api.post(PODS, instance(1).to_manifest()).await.unwrap();
    let class = json!({"value": 5, "globalDefault": true});
    api.local
        .create(object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "usual",
            class,
        ))
        .unwrap();
    api.local.create_pod(&instance(2)).unwrap();
    assert_eq!(api.local.create_pod(&instance(2)).unwrap_err().code, 409);

    let list = api.get(PODS).await.unwrap();
    let [fast, slow, later] = items(&list["items"]) else {
        panic!("{list}")
    };
    assert_eq!(
        (&fast["spec"], &fast["status"]),
        (&slow["spec"], &slow["status"])
    );
    assert_eq!(
        fast["spec"]["containers"][0]["resources"]["requests"]["cpu"],
        "250m"
    );
    assert_eq!(
        (&fast["spec"]["priority"], &later["spec"]["priority"]),
        (&json!(0), &json!(5))
    );
    assert_eq!(fast["metadata"]["uid"], "stated");
    assert_ne!(later["metadata"]["uid"], "stated");
}

#[tokio::test]
async fn a_pod_is_bound_once_and_not_while_gated() {
    let api = Fixture::with_pod(pod("a", gated())).await;
    assert_eq!(
        api.get(POD).await.unwrap()["status"]["conditions"][0]["reason"],
        "SchedulingGated"
    );
    assert_eq!(api.bind("a", "n").await, failure(409, "Conflict"));
    api.patch(POD, MERGE, json!({"spec": {"schedulingGates": null}}))
        .await
        .unwrap();
    api.patch(
        &format!("{POD}/status"),
        MERGE,
        json!({"status": {"nominatedNodeName": "m"}}),
    )
    .await
    .unwrap();
    let of_namesake = json!({"metadata": {"name": "a", "uid": "other"}, "target": {"name": "n"}});
    assert_eq!(
        api.post(&format!("{POD}/binding"), of_namesake).await,
        failure(409, "Conflict")
    );
    api.bind("a", "n").await.unwrap();
    assert_eq!(api.bind("a", "m").await, failure(409, "Conflict"));
    assert_eq!(api.bind("b", "n").await, failure(404, "NotFound"));

    let bound = api.get(POD).await.unwrap();
    assert_eq!(
        (
            &bound["spec"]["nodeName"],
            &bound["status"]["nominatedNodeName"]
        ),
        (&json!("n"), &json!("m"))
    );
    let [scheduled] = items(&bound["status"]["conditions"]) else {
        panic!("{bound}")
    };
    assert_eq!(
        (&scheduled["status"], &scheduled["reason"]),
        (&json!("True"), &Value::Null)
    );
}

#[tokio::test]
async fn only_a_bound_pod_gets_grace() {
    let api = Fixture::with_pod(pod("a", json!({}))).await;
    let delete = async |options| api.send("DELETE", POD, options).await.unwrap()["metadata"].take();
    delete(json!({})).await;
    assert_eq!(api.get(POD).await, failure(404, "NotFound"));

    api.post(PODS, pod("a", json!({"spec": {"nodeName": "n"}})))
        .await
        .unwrap();
    for (asked, granted) in [(None, 30), (Some(60), 30), (Some(5), 5), (None, 5)] {
        assert_eq!(
            delete(json!({"gracePeriodSeconds": asked})).await["deletionGracePeriodSeconds"],
            granted
        );
    }
    api.patch(
        POD,
        MERGE,
        json!({"metadata": {"labels": {"still": "here"}}}),
    )
    .await
    .unwrap();
    delete(json!({"gracePeriodSeconds": 0})).await;
    assert_eq!(api.get(POD).await, failure(404, "NotFound"));
}

#[tokio::test]
async fn each_subresource_changes_its_own_part() {
    let api = Fixture::with_pod(pod("a", json!({}))).await;
    let container = json!({"name": "main", "resources": {"requests": {"cpu": "500m"}}});
    let both = json!({"spec": {"containers": [container]}, "status": {"phase": "Running"}});
    let patch = async |subresource: &str, patch: &Value| {
        let pod = api
            .patch(&format!("{POD}{subresource}"), STRATEGIC, patch.clone())
            .await?;
        Ok(json!([
            pod["spec"]["containers"][0]["resources"]["requests"]["cpu"],
            pod["status"]["phase"]
        ]))
    };
    assert_eq!(patch("", &both).await, failure(422, "Invalid"));
    assert_eq!(
        patch("", &json!({"status": {"phase": "Failed"}})).await,
        Ok(json!(["1", "Pending"]))
    );
    assert_eq!(patch("/status", &both).await, Ok(json!(["1", "Running"])));
    let failed = merged(both, json!({"status": {"phase": "Failed"}}));
    assert_eq!(
        patch("/resize", &failed).await,
        Ok(json!(["500m", "Running"]))
    );
    let stale = merged(failed, json!({"metadata": {"resourceVersion": "1"}}));
    assert_eq!(patch("/resize", &stale).await, failure(409, "Conflict"));
}

#[tokio::test]
async fn subscribers_hear_of_every_change_in_order() {
    let api = Fixture::start().await;
    let mut changes = api.local.pod_changes();
    api.post(PODS, pod("a", json!({}))).await.unwrap();
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    api.patch(
        &format!("{POD}/status"),
        STRATEGIC,
        json!({"status": {"conditions": [condition]}}),
    )
    .await
    .unwrap();
    api.local.bind("default", "a", "n").unwrap();
    api.local
        .delete(ObjectRef::pod("default", "a"), true)
        .unwrap();
    let changes: Vec<_> = std::iter::from_fn(|| changes.try_recv().ok()).collect();
    assert!(changes.is_sorted_by_key(|change| change.at));
    let states: Vec<_> = changes
        .iter()
        .map(|change| {
            (
                &*change.pod.unscheduled_reason,
                &*change.pod.node,
                change.pod.is_terminating,
                change.is_gone,
            )
        })
        .collect();
    let expected = [
        ("", "", false, false),
        ("Unschedulable", "", false, false),
        ("", "n", false, false),
        ("", "n", true, false),
        ("", "n", true, true),
    ];
    assert_eq!(states, expected);
}
