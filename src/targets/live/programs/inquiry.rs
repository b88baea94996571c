//! Asks a Kubernetes program about itself without starting it: which release it is, and which
//! feature gates it lets a run set.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Output, Stdio};

use super::START_TIMEOUT;
use crate::k8s::{MinorVersion, Release};

/// Returns `None` if the program cannot be run, or does not end in time.
async fn output_of(program: &Path, arguments: &[&str]) -> Option<Output> {
    let mut command = tokio::process::Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(START_TIMEOUT, command.output()).await;
    output.ok()?.ok()
}

/// Returns the program's version of Kubernetes, if it can be told.
///
/// A build of one's own often reports none. It is then taken for the newest simulated release that
/// has brought one of the feature gates in its help text.
pub(crate) async fn version_of(program: &Path) -> Option<MinorVersion> {
    let printed = output_of(program, &["--version"]).await?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    if let Some(version) = printed.split_whitespace().find_map(MinorVersion::parse) {
        return Some(version);
    }
    let help = output_of(program, &["--help"]).await?.stdout;
    let help = String::from_utf8_lossy(&help);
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
        let is_refusal = |output: Output| {
            !output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("feature gate")
        };
        let output = output_of(program, &[&flag, "--version"]).await;
        if !output.is_some_and(is_refusal) {
            gates.insert(name.clone(), *is_on);
        }
    }
    gates
}
