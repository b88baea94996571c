//! Tests the client against a server that gives scripted answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::k8s::kinds::{NODE, POD};

type RequestLog = Arc<Mutex<Vec<String>>>;

/// Starts a server that gives one answer per connection, and then keeps the connection open in
/// silence. Returns its URL and the log of each request's head.
async fn serve(answers: Vec<String>) -> (String, RequestLog) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = RequestLog::default();
    let log = requests.clone();
    tokio::spawn(async move {
        let mut open = Vec::new();
        for answer in answers {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            log.lock().unwrap().push(head);
            socket.write_all(answer.as_bytes()).await.unwrap();
            open.push(socket);
        }
        std::future::pending::<()>().await;
    });
    (url, requests)
}

async fn client_of(answers: Vec<String>) -> (Client, RequestLog) {
    let (url, requests) = serve(answers).await;
    (
        Client::new(kube::Config::new(url.parse().unwrap())).unwrap(),
        requests,
    )
}

fn response(status: &str, body: &Value) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn object_at_version(version: u32) -> Value {
    let metadata =
        json!({"name": format!("pod-{version}"), "resourceVersion": version.to_string()});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
}

fn page(items: &[u32], version: &str, token: &str) -> String {
    let items: Vec<Value> = items.iter().copied().map(object_at_version).collect();
    response(
        "200 OK",
        &json!({
            "apiVersion": "v1",
            "kind": "PodList",
            "metadata": {"resourceVersion": version, "continue": token},
            "items": items,
        }),
    )
}

/// Returns a watch's response, which ends with the start of an `unfinished` line.
fn stream(events: &[(&str, Value)], unfinished: &str) -> String {
    let lines = events
        .iter()
        .map(|(kind, object)| format!("{}\n", json!({"type": kind, "object": object})));
    format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}{unfinished}",
        lines.collect::<String>()
    )
}

async fn get_number(client: &Client) -> u32 {
    client.all(&NODE).get("a").await.unwrap().decode().unwrap()
}

/// Watches pods until the watch ends, and returns what it reported and the error that ended it.
async fn watch_to_the_end(client: &Client) -> (Vec<String>, ApiError) {
    let mut seen = Vec::new();
    let note = |change: WatchEvent<Value>| {
        seen.push(match change {
            WatchEvent::Listed { items, .. } => format!("listed {}", items[0].resource_version()),
            WatchEvent::Stored(object) => format!("stored {}", object.resource_version()),
            WatchEvent::Deleted(object) => format!("deleted {}", object.resource_version()),
        });
    };
    let idle_timeout = Duration::from_millis(500);
    let end = watch::follow(&client.transport, idle_timeout, &POD, EVERYTHING, note).await;
    (seen, end)
}

#[tokio::test]
async fn a_429_is_waited_out_and_counted() {
    let throttled = response("429 Too Many Requests\r\nRetry-After: 1", &json!({}));
    let (client, _) = client_of(vec![throttled, response("200 OK", &json!(7))]).await;
    let started = Instant::now();
    assert_eq!(get_number(&client).await, 7);
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_eq!(
        (client.record().requests, client.record().throttled),
        (2, 1)
    );
}

#[tokio::test]
async fn a_list_follows_its_pages_and_starts_over_when_they_expire() {
    let answers = vec![
        page(&[1], "5", "a"),
        response("410 Gone", &json!({})),
        page(&[1], "6", "b="),
        page(&[2], "6", ""),
    ];
    let (client, requests) = client_of(answers).await;
    let listed: Vec<Value> = client.all(&POD).list(EVERYTHING).await.unwrap();
    assert_eq!(listed, [object_at_version(1), object_at_version(2)]);
    let requests = requests.lock().unwrap();
    assert!(!requests[2].contains("continue="), "{requests:?}");
    assert!(
        requests[3].contains("limit=500&continue=b%3D "),
        "{requests:?}"
    );
}

#[tokio::test]
async fn a_creation_that_collides_with_its_own_first_try_succeeds() {
    let manifest = json!({"metadata": {"name": "a", "labels": {"run": "1"}}});
    let conflict = response("409 Conflict", &json!({"message": "it exists"}));
    let (client, _) = client_of(vec![
        response("503 Service Unavailable", &json!({})),
        conflict.clone(),
        response("200 OK", &manifest),
        conflict,
    ])
    .await;
    let nodes = client.all(&NODE);
    assert_eq!(
        nodes
            .create(&manifest)
            .await
            .unwrap()
            .identity()
            .unwrap()
            .name,
        "a"
    );
    assert_eq!(client.resends(), 1);
    assert_eq!(
        nodes.create(&manifest).await.err().unwrap().message,
        "it exists"
    );
}

#[tokio::test]
async fn a_watch_resumes_after_silence_and_lists_again_after_410() {
    let (client, requests) = client_of(vec![
        page(&[1], "1", ""),
        stream(
            &[
                ("ADDED", object_at_version(2)),
                ("BOOKMARK", object_at_version(3)),
            ],
            r#"{"type": "DELETED", "obj"#,
        ),
        stream(
            &[
                ("DELETED", object_at_version(4)),
                ("ERROR", json!({"code": 410})),
            ],
            "",
        ),
        page(&[8], "9", ""),
        response("403 Forbidden", &json!({"message": "no more"})),
    ])
    .await;
    let (seen, end) = watch_to_the_end(&client).await;
    assert_eq!(end.message, "no more");
    assert_eq!(seen, ["listed 1", "stored 2", "deleted 4", "listed 8"]);
    let requests = requests.lock().unwrap();
    assert!(
        requests[2].contains("resourceVersion=3 ") && requests[4].contains("resourceVersion=9 "),
        "{requests:?}"
    );
    assert_eq!(
        (client.record().watch_restarts, client.record().relists),
        (2, 1)
    );
}

#[tokio::test]
async fn a_watch_that_is_refused_with_410_lists_again() {
    let (client, _) = client_of(vec![
        page(&[1], "1", ""),
        response("410 Gone", &json!({})),
        page(&[8], "9", ""),
        response("403 Forbidden", &json!({})),
    ])
    .await;
    let (seen, _) = watch_to_the_end(&client).await;
    assert_eq!(seen, ["listed 1", "listed 8"]);
    assert_eq!(client.record().relists, 1);
}

#[tokio::test]
async fn a_watch_lists_again_after_an_event_that_it_cannot_read() {
    let events = [
        ("SHRUGGED", object_at_version(2)),
        ("ADDED", object_at_version(3)),
    ];
    let (client, _) = client_of(vec![
        page(&[1], "1", ""),
        stream(&events, ""),
        page(&[8], "9", ""),
        response("403 Forbidden", &json!({})),
    ])
    .await;
    let (seen, _) = watch_to_the_end(&client).await;
    assert_eq!(seen, ["listed 1", "listed 8"]);
}

async fn client_with(cluster: Value, user: Value, context: &str) -> crate::base::Result<Client> {
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "lab",
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    Client::for_cluster(&ClusterAccess {
        context: context.into(),
        kubeconfig: Some(file.path().into()),
    })
    .await
}

#[cfg(unix)]
#[tokio::test]
async fn exec_credentials_and_a_proxy_come_from_the_kubeconfig() {
    let (server, requests) = serve(vec![response("200 OK", &json!(7))]).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cluster =
        json!({"server": server, "proxy-url": format!("http://{}", proxy.local_addr().unwrap())});
    let tunnel = tokio::spawn(async move {
        let mut near = BufReader::new(proxy.accept().await.unwrap().0);
        let mut head = String::new();
        while near.read_line(&mut head).await.unwrap() > 2 {}
        let mut far = tokio::net::TcpStream::connect(server.trim_start_matches("http://"))
            .await
            .unwrap();
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        head
    });
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "minted"}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()]});
    let user = json!({"exec": exec});
    let client = client_with(cluster, user, "lab").await.unwrap();
    assert_eq!(get_number(&client).await, 7);
    assert!(requests.lock().unwrap()[0].contains("Bearer minted"));
    assert!(
        tokio::time::timeout(Duration::from_secs(60), tunnel)
            .await
            .unwrap()
            .unwrap()
            .starts_with("CONNECT 127.0.0.1:")
    );
}

#[tokio::test]
async fn an_unknown_context_does_not_fall_back_to_the_current_one() {
    let (server, _) = serve(Vec::new()).await;
    let error = client_with(json!({"server": server}), json!({}), "lob")
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("no context `lob`") && error.contains("lab"),
        "{error}"
    );
}

#[tokio::test]
async fn a_watch_whose_events_never_decode_fails_after_a_few_lists() {
    let round = [page(&[1], "1", ""), stream(&[], "not json\n")];
    let answers = round.iter().cycle().take(40).cloned().collect();
    let (client, requests) = client_of(answers).await;
    let (_, error) = watch_to_the_end(&client).await;
    assert!(error.message.contains("line 1"), "{}", error.message);
    assert_eq!(requests.lock().unwrap().len(), 12);
}
