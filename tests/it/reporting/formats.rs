//! The HTML report and the exported formats.

use super::{column, expect, json, workspace};
use crate::support::{Workspace, scenario};

const EXPORTS: &str = "--export junit,markdown,csv,perfdash,benchstat,hgrm";

#[test]
fn every_format_carries_the_figures_of_the_results() {
    let workspace = workspace();
    expect(
        &workspace,
        &format!("run app.yaml --set pods=2000 --out out {EXPORTS}"),
        0,
    );
    let figure = |pointer| column(&workspace, "out", pointer)[0].as_f64().unwrap();
    let overall = figure("/throughput/overall");

    let csv = workspace.read("out/results.csv");
    let [header, row] = [0, 1].map(|line| csv.lines().nth(line).unwrap().split(','));
    assert_eq!(
        header
            .zip(row)
            .find(|(name, _)| *name == "throughput.overall")
            .unwrap()
            .1
            .parse(),
        Ok(overall)
    );

    let item = &json(&workspace, super::exports::PERFDASH)["dataItems"][0];
    assert_eq!(item["labels"]["Name"], "BenchmarkPerfScheduling/app/web");
    assert_eq!(
        (&item["labels"]["Metric"], &item["data"]["Average"]),
        (&"SchedulingThroughput".into(), &overall.into())
    );
    assert!(
        (item["data"]["Perc50"].as_f64().unwrap() / overall - 1.0).abs() < 0.05,
        "{item}"
    );

    assert!(
        workspace
            .read("out/benchstat.txt")
            .contains(&format!("\t1\t{overall:.4} SchedulingThroughput/Average\t"))
    );

    let hgrm = workspace.read("out/hgrm/1-app.hgrm");
    let median = hgrm
        .lines()
        .find(|line| line.contains("0.500000000000"))
        .unwrap();
    let millis: f64 = median.split_whitespace().next().unwrap().parse().unwrap();
    assert!(
        (millis - figure("/latency/p50") * 1e3).abs() < 0.001,
        "{median}"
    );
    assert!(
        workspace
            .read("out/summary.md")
            .contains("| app | completed | 2,000 | 0 |")
    );
}

#[test]
fn a_failed_gate_shows_in_every_verdict() {
    let workspace = Workspace::new();
    let body = "
name: full
steps:
  - nodes: {name: worker, count: 1, capacity: {cpu: 5, memory: 8Gi}}
  - pods: {name: web, count: 10, requests: {cpu: 1}, measure: true}
expect:
  - {metric: latency.p50, max: 60}
  - {metric: latency.p90, max: 60}
  - {metric: latency.p50, max: 0, targets: [cluster]}
";
    workspace.write("full.yaml", scenario(body));
    let printed = expect(&workspace, &format!("run full.yaml --out out {EXPORTS}"), 1);
    assert_eq!(
        [0, 1, 2]
            .map(|gate| column(&workspace, "out", &format!("/gates/{gate}/verdict")).remove(0)),
        ["passed", "failed", "skipped"]
    );
    for text in [
        printed,
        workspace.read("out/index.html"),
        workspace.read("out/summary.md"),
        workspace.read("out/junit.xml"),
    ] {
        assert!(
            text.contains("latency.p90 is infinite, as pods never bound"),
            "{text}"
        );
    }
    let count = |element| workspace.read("out/junit.xml").matches(element).count();
    assert_eq!(
        ["<testcase", "<failure", "<skipped", "<error"].map(count),
        [4, 1, 1, 0]
    );
}

#[test]
fn names_stay_text() {
    let workspace = workspace();
    expect(
        &workspace,
        "run app.yaml --sweep nodes=10,20 --out plain",
        0,
    );
    let name = r#""=cmd|<img src=x> ]]> [a](b) @team \u001b[2J\n../up""#;
    let mut stored = workspace.read("plain/results.json");
    for plain in [
        "\"app\"",
        "\"web\"",
        "\"slow\"",
        "\"nodes\": \"10\"",
        "\"cpu\"",
    ] {
        stored = stored.replace(
            plain,
            &if plain.contains(':') {
                format!("\"nodes\": {name}")
            } else {
                name.to_owned()
            },
        );
    }
    workspace.write("odd.json", stored);
    let printed = expect(
        &workspace,
        &format!("report odd.json --baseline odd.json --out out {EXPORTS}"),
        0,
    );
    assert!(printed.contains("=cmd|<img") && !printed.contains('\u{1b}'));
    for file in ["index.html", "junit.xml", "summary.md"] {
        let text = workspace.read(&format!("out/{file}"));
        assert!(
            text.contains("img src=x") && !text.contains("<img"),
            "{file}"
        );
    }
    assert!(
        workspace
            .read("out/summary.md")
            .contains("=cmd\\|&lt;img src=x&gt; \\]\\]&gt; \\[a\\](b) \\@\u{2060}team")
    );
    assert!(
        workspace
            .read("out/results.csv")
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("\"'=cmd")
    );
    assert_eq!(workspace.read("out/benchstat.txt").lines().count(), 5);
    assert_eq!(
        std::fs::read_dir(workspace.path("out/hgrm"))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn the_page_is_whole_and_its_size_does_not_follow_the_pods() {
    let workspace = workspace();
    expect(
        &workspace,
        "run app.yaml --set nodes=200 --set pods=500 --out small",
        0,
    );
    expect(
        &workspace,
        "run app.yaml --set nodes=200 --set pods=10000 --out large",
        0,
    );
    let (small, large) = (
        workspace.read("small/index.html"),
        workspace.read("large/index.html"),
    );
    assert!(
        large.len() < small.len() * 3 / 2,
        "{} and {}",
        small.len(),
        large.len()
    );
    for part in [
        "Latency by percentile (modelled)",
        "Backlog",
        "by term",
        "Node utilisation",
        "Extenders",
        "by zone",
    ] {
        assert!(large.contains(part), "{part}");
    }
    assert!(!large.contains("http:") && !large.contains("https:") && !large.contains("NaN%"));
}

#[cfg(unix)]
#[test]
fn open_hands_the_report_to_the_browser() {
    let workspace = workspace();
    // As the browser, `rm` leaves proof of the path that it was given.
    let run = |browser| {
        workspace
            .command(&["run", "app.yaml", "--open", "--out", "out"])
            .env("BROWSER", browser)
            .output()
    };
    let missing = run("no-such-browser").unwrap();
    assert!(
        missing.status.success()
            && String::from_utf8_lossy(&missing.stderr).contains("cannot start a browser")
    );
    assert!(workspace.path("out/index.html").exists());
    run("rm").unwrap();
    let mut polls = (0..1000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    assert!(polls.any(|_| !workspace.path("out/index.html").exists()));
}

#[cfg(unix)]
#[test]
fn the_stored_command_runs_a_file_whose_name_starts_with_a_dash() {
    let workspace = workspace();
    workspace.write("-app.yaml", workspace.read("app.yaml"));
    expect(&workspace, "run --out out -- -app.yaml", 0);
    let command = column(&workspace, "out", "/provenance/command").remove(0);
    let arguments = command
        .as_str()
        .unwrap()
        .strip_prefix("schedbench ")
        .unwrap();
    expect(&workspace, &arguments.replace('\'', ""), 0);
}

#[test]
fn a_quiet_batch_states_a_warning_of_many_runs_once() {
    let workspace = Workspace::new();
    let body = "
params: {pods: 5}
steps: [nodes: {name: worker, count: 2}, pods: {name: web, count: $pods}]
extenders: [{name: idle, verbs: [filter], managedResources: [{name: example.com/none}]}]";
    workspace.write("s.yaml", scenario(body));
    let printed = expect(&workspace, "run s.yaml --sweep pods=5,6,7 --repeat 2 -q", 0);
    assert_eq!(printed.matches("was never called").count(), 1, "{printed}");
}
