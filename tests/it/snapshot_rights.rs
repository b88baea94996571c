//! `snapshot` against a made-up API server that forbids listing the kinds of pod groups.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::{Workspace, expect};

fn answer(mut stream: TcpStream, pod: &Value) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let request = head.first().map_or("", String::as_str);
    let node = json!({"metadata": {"name": "a"}});
    let (status, body) = if request.contains("scheduling.k8s.io/v1alpha") {
        let refusal =
            json!({"kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden"});
        (403, refusal)
    } else if request.contains("/v1/pods") {
        (200, json!({"metadata": {}, "items": [pod]}))
    } else if request.contains("/v1/nodes") {
        (200, json!({"metadata": {}, "items": [node]}))
    } else {
        (200, json!({"metadata": {}, "items": []}))
    };
    let reply = format!("HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}");
    stream.write_all(reply.as_bytes()).unwrap();
}

fn take_snapshot(pod_spec: Value, status: i32) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let pod = json!({"metadata": {"name": "p", "namespace": "default"}, "spec": pod_spec});
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            answer(stream.unwrap(), &pod);
        }
    });
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    });
    let workspace = Workspace::new();
    workspace.write("kubeconfig", kubeconfig.to_string());
    let line = "snapshot --kubeconfig kubeconfig --context c --out s.json";
    expect(&workspace, line, status)
}

#[test]
fn forbidden_pod_groups_are_refused_only_if_a_pod_names_one() {
    let mut spec = json!({"containers": [{"name": "c"}]});
    assert!(take_snapshot(spec.clone(), 0).contains("Pod (1)"));
    spec["schedulingGroup"] = json!({"podGroupName": "g"});
    let refusal = take_snapshot(spec, 3);
    assert!(refusal.contains("list podgroups"), "{refusal}");
}
