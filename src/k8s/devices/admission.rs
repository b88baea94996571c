//! What an API server does with a new object of DRA: it drops the fields whose feature gate is off,
//! allows admin access only in namespaces that ask for it, and lets no claim's spec change.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use crate::base::{Result, WarningCode, Warnings};
use crate::input::{Decoding, Document, Place};
use crate::k8s::api::{Alternative, ResourceClaimSpec};
use crate::k8s::{Body, FeatureGate, Manifest, Object, ObjectKey, Release};

const ADMIN_ACCESS_LABEL: &str = "resource.kubernetes.io/admin-access";

/// The fields that exist only with a feature gate. Each name is that of one field only, apart from
/// `capacity`, which a device always has.
const GATED_FIELDS: [(&str, FeatureGate); 15] = [
    ("adminAccess", FeatureGate::DRAAdminAccess),
    ("firstAvailable", FeatureGate::DRAPrioritizedList),
    ("taints", FeatureGate::DRADeviceTaints),
    ("tolerations", FeatureGate::DRADeviceTaints),
    ("sharedCounters", FeatureGate::DRAPartitionableDevices),
    ("consumesCounters", FeatureGate::DRAPartitionableDevices),
    (
        "perDeviceNodeSelection",
        FeatureGate::DRAPartitionableDevices,
    ),
    (
        "allowMultipleAllocations",
        FeatureGate::DRAConsumableCapacity,
    ),
    ("requestPolicy", FeatureGate::DRAConsumableCapacity),
    ("distinctAttribute", FeatureGate::DRAConsumableCapacity),
    ("capacity", FeatureGate::DRAConsumableCapacity),
    ("extendedResourceName", FeatureGate::DRAExtendedResource),
    ("bindsToNode", FeatureGate::DRADeviceBindingConditions),
    ("bindingConditions", FeatureGate::DRADeviceBindingConditions),
    (
        "bindingFailureConditions",
        FeatureGate::DRADeviceBindingConditions,
    ),
];

pub(crate) struct DeviceAdmission {
    release: Release,
    admin_namespaces: FxHashSet<String>,
    /// The spec of each claim and template so far, apart from those of a cluster.
    specs: FxHashMap<ObjectKey, Arc<ResourceClaimSpec>>,
}

impl DeviceAdmission {
    pub fn new(release: Release) -> Self {
        Self {
            release,
            admin_namespaces: FxHashSet::default(),
            specs: FxHashMap::default(),
        }
    }

    /// Returns an object as the API server would store it. Namespaces have to pass through here
    /// too, before their objects.
    pub fn admit(&mut self, object: Arc<Object>, warnings: &mut Warnings) -> Result<Arc<Object>> {
        let labels = &object.metadata.labels;
        if matches!(object.body, Body::Namespace)
            && labels
                .get(ADMIN_ACCESS_LABEL)
                .is_some_and(|it| it == "true")
        {
            self.admin_namespaces.insert(object.key.name.clone());
        }
        if !object.body.is_about_devices() {
            return Ok(object);
        }
        let place = Place::described(format!("the {}", object.key));
        let object = self.without_gated_fields(object, &place, warnings)?;
        match &object.body {
            Body::ResourceSlice(slice) => {
                let mut devices = slice.spec.devices.iter();
                if devices.any(|device| !device.binding_conditions.is_empty()) {
                    return Err(place.unsupported(
                        "`bindingConditions` make a pod wait for the device's driver, which is not \
                         modelled; remove them",
                    ));
                }
            }
            // An object with a UID is from a cluster, which has admitted it.
            Body::ResourceClaim(claim) if claim.metadata.uid.is_empty() => {
                self.check_claim(&claim.spec, &object, &place)?
            }
            Body::ResourceClaimTemplate(template) if template.metadata.uid.is_empty() => {
                self.check_claim(&template.spec.spec, &object, &place)?;
            }
            _ => {}
        }
        Ok(object)
    }

    fn without_gated_fields(
        &self,
        object: Arc<Object>,
        place: &Place,
        warnings: &mut Warnings,
    ) -> Result<Arc<Object>> {
        let mut value = object.manifest.clone();
        let mut dropped = Vec::new();
        if let Some(spec) = value.get_mut("spec") {
            self.drop_gated_fields(spec, "spec", &mut dropped);
        }
        let mut problem = String::new();
        for (field, gate) in dropped {
            problem = format!(
                "Kubernetes {} drops `{field}` of a {}, because the feature gate {gate} is off; \
                 set `kubeVersion` or `featureGates`, or pass --kube-version",
                self.release.minor_version(),
                object.key.kind
            );
            warnings.raise(WarningCode::NoEffect, problem.clone());
        }
        if problem.is_empty() {
            return Ok(object);
        }
        let place = place.clone();
        let document = Document {
            value,
            place: place.clone(),
        };
        match Manifest::decode(document, Decoding::Lenient) {
            Ok(Manifest::Other(object)) => Ok(object),
            // The object is invalid without those fields.
            _ => Err(place.error(problem)),
        }
    }

    /// Drops the gated fields within `value`, which is that of the field `parent`.
    fn drop_gated_fields(
        &self,
        value: &mut Value,
        parent: &str,
        dropped: &mut Vec<(&'static str, FeatureGate)>,
    ) {
        // The keys of these maps are names that users choose.
        let has_free_keys = matches!(parent, "attributes" | "capacity" | "counters");
        match value {
            Value::Array(items) => {
                for item in items {
                    self.drop_gated_fields(item, parent, dropped);
                }
            }
            Value::Object(fields) => {
                for (field, gate) in GATED_FIELDS {
                    let is_gated = !has_free_keys && (field != "capacity" || parent != "devices");
                    if is_gated
                        && !self.release.enables(gate)
                        && fields.shift_remove(field).is_some()
                    {
                        dropped.push((field, gate));
                    }
                }
                for (field, inner) in fields {
                    if field != "config" {
                        self.drop_gated_fields(inner, field, dropped);
                    }
                }
            }
            _ => {}
        }
    }

    fn check_claim(
        &mut self,
        claim: &Arc<ResourceClaimSpec>,
        object: &Object,
        place: &Place,
    ) -> Result<()> {
        let earlier = self.specs.insert(object.key.clone(), claim.clone());
        if earlier.is_some_and(|earlier| earlier != *claim) {
            return Err(place.error("its spec cannot be changed; give the new one another name"));
        }
        let requests = claim.devices.requests.iter();
        let mut exact_requests = requests.filter_map(|request| request.exactly.as_ref());
        let namespace = &object.key.namespace;
        if !exact_requests.any(Alternative::has_admin_access)
            || self.admin_namespaces.contains(namespace)
        {
            return Ok(());
        }
        Err(place.error(format!(
            "`adminAccess` is not allowed in the namespace `{namespace}`; create that with the \
             label {ADMIN_ACCESS_LABEL}: \"true\""
        )))
    }
}
