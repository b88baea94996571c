//! Well-known label keys, and Kubernetes' rules for names. The error of each `check_` function is a
//! message that says how to fix the name.

use crate::input::suggestion;

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const REGION: &str = "topology.kubernetes.io/region";
pub(crate) const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub(crate) const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub(crate) const OS: &str = "kubernetes.io/os";
pub(crate) const ARCH: &str = "kubernetes.io/arch";
pub(crate) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
pub(crate) const DEFAULT_NAMESPACE: &str = "default";
pub(crate) const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// The labels of a generated node's platform, unless its scenario gives others.
pub(crate) const PLATFORM_LABELS: [(&str, &str); 2] = [(OS, "linux"), (ARCH, "amd64")];

/// The taints of a node that is not ready, and of one that does not answer.
pub(crate) const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
pub(crate) const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
pub(crate) const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";

/// The features that a node can declare in its status, and that a pod can need.
pub(crate) const RESTART_ALL_CONTAINERS: &str = "RestartAllContainersOnContainerExits";
pub(crate) const USER_NAMESPACES_ON_HOST_NETWORK: &str = "UserNamespacesHostNetworkSupport";

/// The longest namespace, label value, or name part of a label key.
const MAX_LABEL_LENGTH: usize = 63;
const MAX_SUBDOMAIN_LENGTH: usize = 253;

/// Whether a resource has a domain outside Kubernetes' own, as `nvidia.com/gpu` does.
pub(crate) fn is_extended_resource(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

pub(crate) fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// Whether the scheduler tracks this resource beside CPU, memory and ephemeral storage.
pub(crate) fn is_scalar_resource(name: &str) -> bool {
    is_extended_resource(name)
        || is_huge_pages(name)
        || name.starts_with("attachable-volumes-")
        || name.contains("kubernetes.io/")
}

/// Whether `text` begins and ends with a character that `is_alphanumeric` accepts, and between
/// them has only such characters and `punctuation`.
fn is_word(
    text: &str,
    longest: usize,
    is_alphanumeric: impl Fn(char) -> bool,
    punctuation: &[char],
) -> bool {
    text.len() <= longest
        && text.starts_with(&is_alphanumeric)
        && text.ends_with(&is_alphanumeric)
        && text
            .chars()
            .all(|c| is_alphanumeric(c) || punctuation.contains(&c))
}

fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

fn is_subdomain(text: &str) -> bool {
    let is_part = |part| is_word(part, MAX_SUBDOMAIN_LENGTH, is_lower_alphanumeric, &['-']);
    text.len() <= MAX_SUBDOMAIN_LENGTH && text.split('.').all(is_part)
}

fn is_label_word(text: &str) -> bool {
    is_word(
        text,
        MAX_LABEL_LENGTH,
        |c| c.is_ascii_alphanumeric(),
        &['-', '_', '.'],
    )
}

pub(crate) fn check_namespace(name: &str) -> Result<(), String> {
    check_short_name(name, MAX_LABEL_LENGTH)
}

/// Checks a name that may have no dots, such as one that becomes part of a longer name.
pub(crate) fn check_short_name(name: &str, longest: usize) -> Result<(), String> {
    if is_word(name, longest, is_lower_alphanumeric, &['-']) {
        return Ok(());
    }
    Err(format!(
        "`{name}` is not a valid name; use up to {longest} lower-case letters, digits and inner \
         dashes"
    ))
}

/// Checks the name of a workload, which becomes part of its pods' names.
pub(crate) fn check_object_name(name: &str) -> Result<(), String> {
    if is_subdomain(name) {
        return Ok(());
    }
    Err(format!(
        "`{name}` is not a valid name; use lower-case letters and digits, with `-` or `.` inside"
    ))
}

pub(crate) fn check_label_key(key: &str) -> Result<(), String> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_label_word(name),
        None => is_label_word(key),
    };
    if is_valid {
        return Ok(());
    }
    Err(format!(
        "`{key}` is not a valid key; write it like `tier` or `example.com/tier`"
    ))
}

pub(crate) fn check_label_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_label_word(value) {
        return Ok(());
    }
    Err(format!(
        "`{value}` is not a valid label value; use up to {MAX_LABEL_LENGTH} letters and digits, \
         with `-`, `_` or `.` inside"
    ))
}

/// Checks the name of a resource that a container may request.
pub(crate) fn check_resource_name(name: &str) -> Result<(), String> {
    const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
    if STANDARD.contains(&name) || is_scalar_resource(name) {
        return check_label_key(name);
    }
    let meant = if name.eq_ignore_ascii_case("gpu") {
        Some("nvidia.com/gpu")
    } else {
        suggestion(name, STANDARD)
    };
    Err(match meant {
        Some(meant) => format!("unknown resource `{name}`; did you mean `{meant}`?"),
        None => format!(
            "unknown resource `{name}`; use cpu, memory, ephemeral-storage, hugepages-SIZE, or a \
             name with a domain such as example.com/{name}"
        ),
    })
}
