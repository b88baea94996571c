//! Lists a cluster's objects for the `snapshot` command. It never writes to the cluster.

use hyper::StatusCode;

use serde_json::Value;

use super::client::{Client, ClusterAccess, EVERYTHING};
use super::runtime::runtime;
use crate::base::Result;
use crate::dump::Omissions;
use crate::k8s::MinorVersion;
use crate::k8s::kinds::{self, Relevance};

/// What [`list_cluster`] left out.
#[derive(Default)]
pub(crate) struct ListingReport {
    pub omissions: Omissions,
    /// The API server's version, if it states one that can be read.
    pub cluster_version: Option<MinorVersion>,
    /// A message for each kind that the cluster does not serve.
    pub not_served: Vec<String>,
    /// A message for each kind that the user may not list. Pods and nodes are never among them,
    /// because [`list_cluster`] fails without those.
    pub forbidden: Vec<String>,
}

/// Calls `take` with each object that affects scheduling, reduced to the fields that do.
pub(crate) fn list_cluster(
    access: &ClusterAccess,
    mut take: impl FnMut(Value),
) -> Result<ListingReport> {
    runtime()?.block_on(async {
        let client = Client::for_cluster(access).await?;
        let mut report = ListingReport {
            cluster_version: client.server_version().await,
            ..ListingReport::default()
        };
        let mut has_grouped_pods = false;
        // Pods are listed first, so that whatever a pod refers to already exists when its kind is
        // listed.
        for kind in kinds::read_by_scheduler().rev() {
            let mut has_listed_any = false;
            let objects = client.all(kind);
            let outcome = objects.for_each(EVERYTHING, |mut object| {
                has_listed_any = true;
                if report.omissions.prune_as(kind, &mut object) == Relevance::Relevant {
                    has_grouped_pods |= *kind == kinds::POD && names_pod_group(&object);
                    take(object);
                }
            });
            let Err(error) = outcome.await else { continue };
            let is_forbidden = error.is(StatusCode::FORBIDDEN);
            let is_refused = is_forbidden || error.is(StatusCode::NOT_FOUND);
            let is_required = [&kinds::POD, &kinds::NODE].contains(&kind);
            let error = error.while_trying(format_args!("list {}", kind.plural));
            if has_listed_any || !is_refused || is_required {
                return Err(error);
            }
            // The alpha kinds are those of pod groups. A cluster without them may still answer
            // "forbidden", so that answer matters only if a pod names a group.
            if kind.is_alpha && !(is_forbidden && has_grouped_pods) {
                continue;
            }
            if is_forbidden {
                report.forbidden.push(error.to_string());
            } else {
                report.not_served.push(error.to_string());
            }
        }
        Ok(report)
    })
}

fn names_pod_group(pod: &Value) -> bool {
    let spec = &pod["spec"];
    !spec["workloadRef"].is_null() || !spec["schedulingGroup"].is_null()
}
