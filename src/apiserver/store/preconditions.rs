//! Checks that a request to update, bind or delete an object meets its UID and resource version
//! preconditions.

use serde_json::Value;

use crate::apiserver::json::text;
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;

/// Refuses with a conflict if `stated`, the request's metadata or preconditions, has a `uid` or a
/// `resourceVersion` that is not the object's.
pub(super) fn check_preconditions(
    resource: &Resource,
    object: &Value,
    stated: &Value,
) -> ApiResult<()> {
    let actual = &object["metadata"];
    let differs = |field: &str| !text(&stated[field]).is_empty() && stated[field] != actual[field];
    let why = if differs("uid") {
        let stated = text(&stated["uid"]);
        let actual = text(&actual["uid"]);
        format!("Precondition failed: UID in precondition: {stated}, UID in object meta: {actual}")
    } else if differs("resourceVersion") {
        "the object has been modified; please apply your changes to the latest version and try \
         again"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(Refusal::conflict(resource, text(&actual["name"]), why))
}
