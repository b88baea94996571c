//! Finds the kinds for storage, devices and pod groups that a dump lacks although some pod depends
//! on them. Without those, the pod could get a node that a cluster would not give it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::{WarningCode, Warnings};
use crate::k8s::kinds::{self, Kind};
use crate::k8s::{Object, ObjectKey, PodTemplate};

/// Warns of each kind that one of `pods` depends on, and of which `objects` has none at all.
pub(crate) fn warn_of_missing_kinds<'a>(
    pods: impl IntoIterator<Item = &'a Arc<PodTemplate>>,
    objects: &[Arc<Object>],
    warnings: &mut Warnings,
) {
    let by_key: FxHashMap<&ObjectKey, &Object> =
        objects.iter().map(|it| (&it.key, &**it)).collect();
    let find = |kind: &Kind, namespace: &str, name: &str| {
        by_key
            .get(&ObjectKey::built_in(kind.name, namespace, name))
            .map(|it| &it.manifest)
    };
    let mut needed = BTreeSet::new();
    for pod in pods {
        let spec = &pod.pod.spec;
        needed.extend(spec.workload_ref.as_ref().map(|_| kinds::WORKLOAD.plural));
        needed.extend(
            spec.scheduling_group
                .as_ref()
                .map(|_| kinds::POD_GROUP.plural),
        );
        for entry in &pod.pod.spec.resource_claims {
            needed.extend([kinds::DEVICE_CLASS.plural, kinds::RESOURCE_SLICE.plural]);
            if !entry.resource_claim_template_name.is_empty() {
                needed.insert(kinds::RESOURCE_CLAIM_TEMPLATE.plural);
            }
        }
        let volumes = pod.pod.spec.volumes.iter();
        for source in volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()) {
            let namespace = pod.pod.metadata.namespace();
            let Some(claim) = find(
                &kinds::PERSISTENT_VOLUME_CLAIM,
                namespace,
                &source.claim_name,
            ) else {
                continue;
            };
            if claim["spec"]["volumeName"]
                .as_str()
                .is_some_and(|name| !name.is_empty())
            {
                needed.insert(kinds::PERSISTENT_VOLUME.plural);
                continue;
            }
            let Some(class) = claim["spec"]["storageClassName"]
                .as_str()
                .filter(|it| !it.is_empty())
            else {
                continue;
            };
            needed.insert(kinds::STORAGE_CLASS.plural);
            let class = find(&kinds::STORAGE_CLASS, "", class);
            let provisioner = class.and_then(|class| class["provisioner"].as_str());
            // The provisioners that are built into Kubernetes have no CSIDriver.
            let Some(driver) = provisioner.filter(|name| !name.starts_with("kubernetes.io/"))
            else {
                continue;
            };
            needed.insert(kinds::CSI_DRIVER.plural);
            if find(&kinds::CSI_DRIVER, "", driver)
                .is_none_or(|it| it["spec"]["storageCapacity"] == true)
            {
                needed.insert(kinds::STORAGE_CAPACITY.plural);
            }
        }
    }
    for object in objects {
        needed.remove(object.kind.map_or("", |kind| kind.plural));
    }
    if !needed.is_empty() {
        let message = format!(
            "the dump has no {}, which decide where some of its pods fit; if the cluster \
             has any, add them to `kubectl get`",
            Vec::from_iter(needed).join(" or ")
        );
        warnings.raise(WarningCode::DumpLacksKinds, message);
    }
}
