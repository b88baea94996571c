//! What the API server and the claim controller do with the objects of dynamic resource allocation
//! (DRA). The scheduler's part is in its plugin DynamicResources.

mod admission;
mod claim_change;
mod pod_claims;
pub(super) mod validation;

pub(crate) use admission::DeviceAdmission;
pub(crate) use claim_change::{ClaimChange, ClaimUse};
#[cfg(feature = "live")]
pub(super) use pod_claims::ENTRY_ANNOTATION;
pub(crate) use pod_claims::{ClaimKey, ClaimSource, claim_sources, generated_claim};
