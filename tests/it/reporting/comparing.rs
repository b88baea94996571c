use super::{expect, json, workspace};

#[test]
fn a_slower_candidate_fails_and_an_equal_or_faster_one_passes() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --repeat 3 --out fast", 0);
    assert!(
        expect(&workspace, "run app.yaml --repeat 3 --baseline fast --out same", 0).contains("Comparison: unchanged")
    );
    expect(&workspace, "run app.yaml --repeat 3 --set delay=5ms --baseline fast --out slow", 1);
    let case = &json(&workspace, "slow/comparison.json")["comparisons"][0]["cases"][0];
    assert_eq!((&case["method"], &case["metrics"][0]["verdict"]), (&"paired".into(), &"regressed".into()));
    assert!(workspace.read("slow/index.html").contains("<strong>Regressed"));

    assert!(expect(&workspace, "compare slow fast/results.json", 0).contains("Comparison: improved"));
    expect(&workspace, "compare fast slow", 1);
    expect(&workspace, "compare fast slow --tolerance 2000%", 0);
    expect(&workspace, "compare fast slow --metric work.attempts --tolerance 0%", 0);
    expect(&workspace, "report slow --baseline fast --out again", 1);
    assert!(!workspace.path("reports").exists(), "compare writes nothing unless asked");
}

#[test]
fn an_earlier_comparison_does_not_outlive_its_results() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --out before", 0);
    expect(&workspace, "run app.yaml --baseline before --out after", 0);
    assert!(workspace.path("after/comparison.json").exists());
    expect(&workspace, "run app.yaml --out after", 0);
    assert!(!workspace.path("after/comparison.json").exists());
}

#[test]
fn a_run_that_the_candidate_lacks_fails() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --sweep nodes=10,20 --out before", 0);
    let printed = expect(&workspace, "run app.yaml --sweep nodes=10 --baseline before --out after", 1);
    assert!(printed.contains("app nodes=20 is in the baseline but missing"), "{printed}");
}

#[test]
fn bad_comparisons_are_refused_before_anything_runs() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --out before", 0);
    let stored = workspace.read("before/results.json");
    workspace.write("real.json", stored.replace("\"simulated\"", "\"real\""));
    workspace.write("empty.json", r#"{"schemaVersion": 1, "runs": []}"#);
    for (flags, fix) in [
        ("--baseline nowhere --out new", "nowhere"),
        ("--baseline app.yaml --out new", "not a results file"),
        ("--baseline empty.json --out new", "holds no run"),
        ("--baseline real.json --out new", "--force"),
        ("--baseline before --metric latency.p9 --out new", "did you mean"),
        ("--baseline before --tolerance 5 --out new", "like 5%"),
        ("--baseline before --out before", "would replace it"),
    ] {
        let printed = expect(&workspace, &format!("run app.yaml {flags}"), 2);
        assert!(printed.contains(fix), "{printed}");
    }
    assert!(!workspace.path("new").exists());
    assert_eq!(workspace.read("before/results.json"), stored);
    expect(&workspace, "compare real.json before", 2);
    expect(&workspace, "compare real.json before --force", 0);
}

#[test]
fn a_trend_has_a_point_for_each_past_result() {
    let workspace = workspace();
    for delay in ["1ms", "2ms"] {
        expect(&workspace, &format!("run app.yaml --set delay={delay} --out past/{delay}"), 0);
    }
    expect(&workspace, "run app.yaml --set delay=3ms --out past/3ms", 0);
    workspace.write("past/broken/results.json", "{");
    assert!(expect(&workspace, "report past/3ms --history past --out trend", 0).contains("left out of the trend"));
    let page = workspace.read("trend/index.html");
    let chart = page.split("aria-label=\"Trend: ").nth(1).unwrap();
    let points = chart.split('"').nth(2).unwrap().lines();
    let speeds: Vec<f64> =
        points.map(|point| point.rsplit('\t').next().unwrap().replace(',', "").parse().unwrap()).collect();
    assert!(speeds.len() == 3 && speeds.is_sorted_by(|a, b| a > b), "{speeds:?}");
}
