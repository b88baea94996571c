//! The examples of README.md and `docs/` work. Those in Rust are doctests, and `.ci/checks/` runs
//! the guide to a user's own cluster and lints the workflow.
#![cfg(unix)]

mod pages;

use std::path::Path;
use std::process::{Command, Output};

use self::pages::{Page, all_pages, in_repository};
use crate::support::{Workspace, expect, scenario};

const APP: &str = "params: {nodes: 6}
steps:
  - nodes: {name: worker, count: $nodes, zones: 2}
  - window: {name: rollout, steps: [pods: {name: web, count: 12, requests: {cpu: 100m}}]}
extenders: [{name: gpu, verbs: [filter], nodeCacheCapable: true}]
";
const PERFORMANCE_CONFIG: &str = "- name: Basic
  workloadTemplate: [{opcode: createNodes, count: 2}, {opcode: createPods, count: 2, \
                                  collectMetrics: true}]
  workloads: [{name: Small, labels: [short]}]
";
/// Of commands that need a cluster, an installer, a fixed port or a build of the reader's own.
const OUT_OF_REACH: [&str; 7] = [
    "setup",
    "--scheduler ",
    "--context",
    "--listen",
    "--candidate-bin",
    "scheduler_perf/",
    "--kube-version 1.33",
];
const NEEDS_BINARIES: [&str; 3] = ["--target", "schedbench verify", "schedbench calibrate"];

/// With the files that a page gives under a `# NAME` line, and small ones for those that it takes
/// for granted.
fn workspace_for(page: &Page) -> Workspace {
    let workspace = Workspace::new();
    let packing = "profiles: [pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: \
                   {type: MostAllocated}}}]]";
    workspace
        .write("app.yaml", scenario(APP))
        .write("bench/app.yaml", scenario(APP));
    workspace
        .write("default.yaml", "{}")
        .write("binpack.yaml", packing);
    workspace.write("performance-config.yaml", PERFORMANCE_CONFIG);
    workspace.write(
        "dump.yaml",
        "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {pods: 9}}}",
    );
    workspace.write(
        "pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}",
    );
    for block in page.blocks_in("yaml") {
        let name = block
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .filter(|name| name.ends_with(".yaml"));
        if let Some(name) = name {
            workspace.write(name, block);
        }
    }
    workspace
}

fn shell(workspace: &Workspace, line: &str, more_programs: Option<String>) -> Output {
    let program = Path::new(env!("CARGO_BIN_EXE_schedbench"))
        .parent()
        .unwrap()
        .display()
        .to_string();
    let path: Vec<String> = [Some(program), more_programs, std::env::var("PATH").ok()]
        .into_iter()
        .flatten()
        .collect();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", line])
        .env("PATH", path.join(":"))
        .current_dir(workspace.path(""))
        .output()
        .unwrap()
}

fn mentions(line: &str, words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| line.split('#').next().unwrap().contains(word))
}

/// A command succeeds unless its comment says how it exits.
fn run_commands(page: &Page, workspace: &Workspace, binaries: Option<&str>) {
    let mut commands = page.commands();
    commands.retain(|line| {
        !mentions(line, &OUT_OF_REACH) && mentions(line, &NEEDS_BINARIES) == binaries.is_some()
    });
    assert!(!commands.is_empty(), "{} has no command to run", page.name);
    for line in commands
        .iter()
        .filter(|line| binaries.is_none() || !line.contains("--repeat"))
    {
        let status = line
            .split_once("# exits with ")
            .map_or(0, |(_, status)| status.parse().unwrap());
        let output = shell(workspace, line, binaries.map(str::to_owned));
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{}: {line}\n{printed}",
            page.name
        );
    }
}

#[test]
fn the_simulated_commands_run() {
    for name in [
        "README.md",
        "docs/getting-started.md",
        "docs/command-line.md",
        "docs/ci.md",
        "docs/fidelity.md",
        "docs/jobs.md",
    ] {
        let page = Page::read(name);
        run_commands(&page, &workspace_for(&page), None);
    }
    let page = Page::read("docs/report.md");
    let workspace = workspace_for(&page);
    expect(&workspace, "run app.yaml --out reports/a", 0);
    expect(&workspace, "run app.yaml --out reports/b", 0);
    run_commands(&page, &workspace, None);
}

#[cfg(target_os = "linux")]
mod live {
    use super::*;

    #[test]
    #[ignore = "needs kube-scheduler in $SCHEDBENCH_BIN_DIR"]
    fn the_commands_for_a_real_scheduler_run() {
        for page in [
            "docs/getting-started.md",
            "docs/targets.md",
            "docs/fidelity.md",
        ]
        .map(Page::read)
        {
            run_commands(
                &page,
                &workspace_for(&page),
                Some(&std::env::var("SCHEDBENCH_BIN_DIR").unwrap()),
            );
        }
    }
}

#[test]
fn every_command_has_flags_that_exist() {
    let workspace = Workspace::new();
    for page in all_pages() {
        for line in page.commands() {
            // The parser reads from the left, so it meets a wrong flag or value before it gives
            // help.
            let command = line.split(['#', '>', '|']).next().unwrap();
            let output = shell(&workspace, &format!("{command} --help"), None);
            assert!(
                output.status.success(),
                "{}: {line}\n{}",
                page.name,
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
    assert!(
        !shell(
            &workspace,
            "schedbench run app.yaml --repeet 5 --help",
            None
        )
        .status
        .success()
    );
}

/// A block of top-level keys replaces those of a small scenario.
fn as_file(block: &str) -> String {
    let has = |key: &str| block.lines().any(|line| line.starts_with(key));
    let mut is_kept = true;
    let mut is_not_replaced = |line: &&str| {
        is_kept = if line.starts_with(' ') {
            is_kept
        } else {
            !has(line.split_inclusive(':').next().unwrap())
        };
        is_kept
    };
    let rest: String = APP
        .split_inclusive('\n')
        .filter(&mut is_not_replaced)
        .collect();
    if has("apiVersion:") {
        block.to_owned()
    } else {
        scenario(&format!("{rest}{block}"))
    }
}

#[test]
fn every_yaml_block_is_valid() {
    for page in all_pages() {
        let workspace = workspace_for(&page);
        for block in page
            .blocks_in("yaml")
            .filter(|block| !block.contains("\njobs:"))
        {
            let finished = workspace
                .write("block.yaml", as_file(block))
                .schedbench(&["validate", "block.yaml"]);
            assert_eq!(
                (finished.status, finished.stderr.as_str()),
                (0, ""),
                "{}:\n{block}",
                page.name
            );
        }
    }
}

#[test]
fn every_block_has_a_language_and_those_in_rust_are_doctests() {
    let library = std::fs::read_to_string(in_repository("src/lib.rs")).unwrap();
    for page in all_pages() {
        for (language, block) in page.blocks() {
            assert!(
                ["sh", "yaml", "rust", "toml", "text"].contains(&language),
                "{}:\n{block}",
                page.name
            );
            assert!(
                language != "rust" || library.contains(&page.name),
                "add {} to src/lib.rs",
                page.name
            );
        }
    }
}

fn anchor(heading: &str) -> String {
    let kept = heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere() {
    for page in all_pages() {
        let prose = page.prose();
        let links = prose
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let here = in_repository(&page.name);
            let target = if file.is_empty() {
                here
            } else {
                here.with_file_name(file)
            };
            let has_section = |text: String| {
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            let is_there = if section.is_empty() {
                target.exists()
            } else {
                std::fs::read_to_string(target).is_ok_and(has_section)
            };
            assert!(is_there, "{}: {link}", page.name);
        }
    }
}

#[test]
fn every_page_and_subcommand_is_listed_and_each_help_ends_with_an_example() {
    let readme = Page::read("README.md").text;
    for page in all_pages().iter().filter(|page| page.name != "README.md") {
        assert!(
            readme.contains(&format!("]({}) |", page.name)),
            "README.md does not list {}",
            page.name
        );
    }
    let (help, listing) = (
        expect(&Workspace::new(), "--help", 0),
        Page::read("docs/command-line.md").text,
    );
    let lines = help
        .split_once("Commands:\n")
        .unwrap()
        .1
        .lines()
        .take_while(|line| !line.is_empty());
    for name in lines
        .map(|line| line.split_whitespace().next().unwrap())
        .filter(|name| *name != "help")
    {
        assert!(
            listing.contains(&format!("`{name}`")),
            "docs/command-line.md does not list {name}"
        );
        let workspace = Workspace::new();
        let help = expect(&workspace, &format!("{name} --help"), 0);
        let example = help.lines().last().unwrap().trim();
        assert!(example.starts_with(&format!("schedbench {name}")), "{help}");
        let command = example.split('>').next().unwrap();
        let parsed = shell(&workspace, &format!("{command} --help"), None);
        assert!(parsed.status.success(), "{example}");
    }
}

#[test]
fn the_scenario_reference_opens_with_a_scenario_that_passes() {
    let example = include_str!("../../docs/scenarios.md")
        .split("```yaml")
        .nth(1)
        .unwrap()
        .split("```")
        .next();
    let runs = Workspace::new()
        .write("s.yaml", example.unwrap())
        .run(&["s.yaml"], 0);
    assert_eq!(runs[0]["pods"]["scheduled"], 200);
}
