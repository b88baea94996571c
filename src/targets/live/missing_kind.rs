//! Notices that a scheduler is waiting for a kind of object that the API server does not have. It
//! would otherwise keep asking until the run times out.

use std::time::Duration;

use super::programs::LogFile;
use crate::apiserver::Endpoint;
use crate::base::Error;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Where a run can see what a scheduler asks for in vain.
pub(super) struct MissingKindWatch<'a> {
    pub scheduler: &'a str,
    pub log: LogFile,
    /// The in-memory API server, unless programs other than the scheduler use it too.
    pub endpoint: Option<&'a Endpoint>,
}

impl MissingKindWatch<'_> {
    pub fn check(&self) -> Result<(), Error> {
        let refused = self.endpoint.and_then(Endpoint::missing_resource);
        let Some(kind) = refused.or_else(|| named_in_log(&self.log.tail().ok()?)) else {
            return Ok(());
        };
        Err(Error::run(format!(
            "{} needs {kind}, which the API server does not have; name a file with the \
             CustomResourceDefinition with --install, or, for a kind of Kubernetes itself, use an \
             API server of the scheduler's release",
            self.scheduler
        )))
    }

    /// Never returns while nothing is missing.
    pub async fn fault(&self) -> Error {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// Finds the complaint of one of Go's two client libraries.
fn named_in_log(log: &str) -> Option<String> {
    let log = log.replace(['\\', '"'], "");
    for line in log.lines() {
        if let Some((_, rest)) = line.split_once("no matches for kind ")
            && let Some((kind, rest)) = rest.split_once(" in version ")
        {
            return Some(format!("{kind} of {}", rest.split([' ', ',', ':']).next()?));
        }
        if let Some((_, rest)) = line.split_once("failed to list *")
            && let Some((kind, rest)) = rest.split_once(": the server could not find the requested")
        {
            let resource = rest
                .split_once("(get ")
                .and_then(|(_, rest)| rest.split_once(')'));
            return Some(resource.map_or(kind, |(resource, _)| resource).to_owned());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_s_complaint_names_the_kind() {
        let not_found = "the server could not find the requested resource";
        for (line, expected) in [
            (
                format!(
                    "\"Failed to watch\" err=\"failed to list *v1beta1.Queue: {not_found} (get queues.example.com)\""
                ),
                Some("queues.example.com"),
            ),
            (
                format!("failed to list *v1alpha1.Workload: {not_found}"),
                Some("v1alpha1.Workload"),
            ),
            (
                r#"err="no matches for kind \"PodGroup\" in version \"example.com/v1\"" a=b"#
                    .to_owned(),
                Some("PodGroup of example.com/v1"),
            ),
            (
                "failed to list *v1.Pod: connection refused".to_owned(),
                None,
            ),
        ] {
            assert_eq!(named_in_log(&line).as_deref(), expected);
        }
    }
}
