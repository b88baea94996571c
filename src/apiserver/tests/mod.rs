//! Tests the endpoint as its clients see it: through kube's client over TLS, and through the real
//! programs. This file has the fixture and the manifests that the tests share.

mod go_clients;
mod patching;
mod pods;
mod programs;
mod reading;
mod serving;
mod writing;

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use hyper::Request;
use kube::config::KubeConfigOptions;
use serde_json::{Value, json};

use super::json::{items, text};
use super::{Endpoint, EndpointOptions, Local, ObjectRef};

const PODS: &str = "/api/v1/namespaces/default/pods";
const POD: &str = "/api/v1/namespaces/default/pods/a";
const MERGE: &str = "application/merge-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The HTTP status and the reason of a `Status`.
type Failure = (u16, String);
type Reply = Result<Value, Failure>;

/// A running endpoint, with an in-process handle and an HTTP client.
struct Fixture {
    endpoint: Endpoint,
    local: Local,
    client: kube::Client,
}

async fn client_of(kubeconfig: Value) -> kube::Client {
    let kubeconfig = serde_json::from_value(kubeconfig).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .unwrap();
    config.default_retry = false;
    config.proxy_url = None;
    config.try_into().unwrap()
}

impl Fixture {
    async fn start() -> Self {
        Self::with(EndpointOptions::default()).await
    }

    async fn with(options: EndpointOptions) -> Self {
        let endpoint = Endpoint::start(options).await.unwrap();
        Self {
            local: endpoint.local(),
            client: client_of(endpoint.kubeconfig()).await,
            endpoint,
        }
    }

    async fn with_pod(manifest: Value) -> Self {
        let api = Self::start().await;
        api.post(PODS, manifest).await.unwrap();
        api
    }

    async fn send_bytes(&self, method: &str, path: &str, media_type: &str, body: Vec<u8>) -> Reply {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", media_type)
            .body(body);
        self.client
            .request(request.unwrap())
            .await
            .map_err(|error| match error {
                kube::Error::Api(status) => (status.code, status.reason),
                other => (0, other.to_string()),
            })
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        self.send_bytes(method, path, "application/json", body.to_string().into())
            .await
    }

    async fn get(&self, path: &str) -> Reply {
        self.send_bytes("GET", path, "", Vec::new()).await
    }

    async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body).await
    }

    async fn patch(&self, path: &str, media_type: &str, patch: Value) -> Reply {
        self.send_bytes("PATCH", path, media_type, patch.to_string().into())
            .await
    }

    async fn bind(&self, pod: &str, node: &str) -> Reply {
        self.post(
            &format!("{PODS}/{pod}/binding"),
            json!({"metadata": {"name": pod}, "target": {"name": node}}),
        )
        .await
    }

    async fn watch(&self, path: &str, query: &str) -> Events {
        let request =
            Request::get(format!("{path}?watch=true&{query}")).header("user-agent", "test/watcher");
        let lines = self
            .client
            .request_stream(request.body(Vec::new()).unwrap())
            .await
            .unwrap()
            .lines();
        Events(
            lines
                .map_ok(|line| serde_json::from_str(&line).unwrap())
                .boxed(),
        )
    }

    fn relabel(&self, pod: &str, labels: Value) {
        self.local
            .merge_patch(
                ObjectRef::pod("default", pod),
                &json!({"metadata": {"labels": labels}}),
            )
            .unwrap();
    }
}

/// The events of an open watch.
struct Events(BoxStream<'static, std::io::Result<Value>>);

impl Events {
    async fn next(&mut self) -> Option<Value> {
        tokio::time::timeout(TIME_LIMIT, self.0.next())
            .await
            .expect("the watch is silent")?
            .ok()
    }

    /// Reads `count` events, and gives the type and object name of each, such as `ADDED a`.
    async fn summaries(&mut self, count: usize) -> Vec<String> {
        let mut summaries = Vec::new();
        for _ in 0..count {
            let event = self.next().await.unwrap();
            summaries.push(format!(
                "{} {}",
                text(&event["type"]),
                text(&event["object"]["metadata"]["name"])
            ));
        }
        summaries
    }
}

fn failure(code: u16, reason: &str) -> Reply {
    Err((code, reason.to_owned()))
}

fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// Returns a manifest with the fields of `rest` merged in.
fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    merged(
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
        rest,
    )
}

fn pod(name: &str, rest: Value) -> Value {
    let limits = json!({"cpu": 1, "memory": "1Gi"});
    let container = json!({"name": "main", "image": "pause:3", "resources": {"limits": limits}});
    let spec = json!({"spec": {"containers": [container]}});
    merged(object("v1", "Pod", name, spec), rest)
}

fn node(name: &str) -> Value {
    let status = json!({"capacity": {"cpu": "2", "memory": "8Gi", "pods": "110"}});
    object(
        "v1",
        "Node",
        name,
        json!({"metadata": {"labels": {"kubernetes.io/hostname": name}}, "status": status}),
    )
}

fn names(list: &Value) -> Vec<&str> {
    items(&list["items"])
        .iter()
        .map(|item| text(&item["metadata"]["name"]))
        .collect()
}

fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}
