//! Asks a program about itself without starting it: which release it is, and which
//! feature gates it lets a run set.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::Programs;
use crate::k8s::{MinorVersion, Release};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

struct Answer {
    status: ExitStatus,
    printed: String,
}

/// Returns `None` if the program cannot be run, or does not end in time.
async fn ask(program: &Path, arguments: &[&str]) -> Option<Answer> {
    let mut command = Command::new(program);
    command.args(arguments);
    // Started like any other program, it cannot outlive schedbench.
    let mut programs = Programs::new().ok()?;
    programs.start("inquiry", command).ok()?;
    let process = programs.running.first_mut()?;
    let ending = async {
        loop {
            if let Some(status) = process.exit_status() {
                return status;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let status = tokio::time::timeout(ANSWER_TIMEOUT, ending).await.ok()?;
    let printed = process.log.text().ok()?;
    Some(Answer { status, printed })
}

/// Returns what the program prints when it is run with these arguments, if it succeeds.
pub(crate) async fn output_of(program: &Path, arguments: &[String]) -> Option<String> {
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let answer = ask(program, &arguments).await?;
    answer.status.success().then_some(answer.printed)
}

/// Returns the program's version of Kubernetes, if it can be told.
///
/// A build of one's own often reports none. It is then taken for the newest simulated release that
/// has brought one of the feature gates in its help text.
pub(crate) async fn version_of(program: &Path) -> Option<MinorVersion> {
    let printed = ask(program, &["--version"]).await?.printed;
    let mut stated = printed
        .lines()
        .filter_map(|line| line.strip_prefix("Kubernetes "));
    if let Some(version) = stated.find_map(MinorVersion::parse) {
        return Some(version);
    }
    let help = ask(program, &["--help"]).await?.printed;
    let is_listed = |gate| help.contains(&format!("{gate}=true|false"));
    let release = Release::all().rfind(|release| release.new_gates().any(is_listed))?;
    Some(release.minor_version())
}

/// Returns those of the wanted feature gates that the program accepts. A release may have locked a
/// gate, or not know it, and would then refuse to start.
pub(crate) async fn settable_gates(
    program: &Path,
    wanted: &BTreeMap<String, bool>,
) -> BTreeMap<String, bool> {
    let mut gates = BTreeMap::new();
    for (name, is_on) in wanted {
        let flag = format!("--feature-gates={name}={is_on}");
        let is_refusal =
            |answer: Answer| !answer.status.success() && answer.printed.contains("feature gate");
        let answer = ask(program, &[&flag, "--version"]).await;
        if !answer.is_some_and(is_refusal) {
            gates.insert(name.clone(), *is_on);
        }
    }
    gates
}
