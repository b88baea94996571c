//! Applies strategic merge patches, and does the part of server-side apply that removes the fields
//! which a field manager no longer sets.

use serde_json::{Map, Value};

use super::json::{fields, get_or_insert, items, text};

/// How a list in a built-in kind is patched.
enum ListRule {
    /// The patch's list takes the place of the old one.
    Replace,
    /// The list is a set of strings, and the patch adds to it.
    Union,
    /// The list holds objects, and those that agree in this field are merged.
    MergeBy(&'static str),
}

/// Returns how the list in `field` is patched. Upstream reads the rule from the field's Go type.
/// For the built-in kinds the field's name is enough, except for `ports`, whose merge key shows in
/// the items of the patch.
fn list_rule(field: &str, patch: &[Value]) -> ListRule {
    let merge_key = match field {
        "finalizers" | "podCIDRs" => return ListRule::Union,
        "conditions" | "addresses" => "type",
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "volumes"
        | "env"
        | "imagePullSecrets"
        | "schedulingGates"
        | "resourceClaims"
        | "resourceClaimStatuses"
        | "drivers"
        | "secrets" => "name",
        "ownerReferences" | "reservedFor" => "uid",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" | "podIPs" | "hostIPs" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        "ports" if patch.iter().any(|port| port.get("containerPort").is_some()) => "containerPort",
        "ports" => "port",
        _ => return ListRule::Replace,
    };
    ListRule::MergeBy(merge_key)
}

/// Applies a strategic merge patch. After an error, `target` may be partly changed.
pub(super) fn strategic_merge(target: &mut Value, patch: &Value) -> Result<(), String> {
    let Value::Object(changes) = patch else {
        target.clone_from(patch);
        return Ok(());
    };
    match text(&patch["$patch"]) {
        "" | "merge" => {}
        "replace" | "delete" => fields(target).clear(),
        unknown => return Err(format!("unknown patch directive `{unknown}`")),
    }
    if let Some(retained) = changes.get("$retainKeys") {
        fields(target).retain(|field, _| items(retained).iter().any(|name| name == field));
    }
    for (field, change) in changes.iter().filter(|(field, _)| !field.starts_with('$')) {
        if change.is_null() || change["$patch"] == "delete" {
            fields(target).shift_remove(field);
        } else if let Value::Array(change) = change {
            merge_list(field, get_or_insert(target, field), change)?;
        } else {
            strategic_merge(get_or_insert(target, field), change)?;
        }
    }
    follow_list_directives(fields(target), changes);
    Ok(())
}

fn merge_list(field: &str, target: &mut Value, patch: &[Value]) -> Result<(), String> {
    let is_replace_directive =
        |item: &Value| item["$patch"] == "replace" && item.as_object().map(Map::len) == Some(1);
    let rule = if patch.iter().any(is_replace_directive) {
        ListRule::Replace
    } else {
        list_rule(field, patch)
    };
    let mut merged = match (target.take(), &rule) {
        (Value::Array(before), ListRule::Union | ListRule::MergeBy(_)) => before,
        _ => Vec::new(),
    };
    for item in patch.iter().filter(|item| !is_replace_directive(item)) {
        match rule {
            ListRule::Union if merged.contains(item) => {}
            ListRule::Union | ListRule::Replace => merged.push(item.clone()),
            ListRule::MergeBy(key) => merge_item(field, key, &mut merged, item)?,
        }
    }
    *target = Value::Array(merged);
    Ok(())
}

/// Deletes, patches or adds the item of `list` that has the same merge key as `patch`.
fn merge_item(field: &str, key: &str, list: &mut Vec<Value>, patch: &Value) -> Result<(), String> {
    let Some(id) = patch.get(key) else {
        return Err(format!("an item of `{field}` lacks its merge key `{key}`"));
    };
    if patch["$patch"] == "delete" {
        list.retain(|item| item[key] != *id);
        Ok(())
    } else if let Some(item) = list.iter_mut().find(|item| item[key] == *id) {
        strategic_merge(item, patch)
    } else {
        strategic_merge(list.push_mut(Value::Null), patch)
    }
}

/// Carries out the directives that name a list, such as `$setElementOrder/conditions`.
fn follow_list_directives(target: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (key, listed) in patch {
        let Some((directive, field)) = key.split_once('/') else {
            continue;
        };
        let Some(Value::Array(list)) = target.get_mut(field) else {
            continue;
        };
        match directive {
            "$deleteFromPrimitiveList" => list.retain(|item| !items(listed).contains(item)),
            "$setElementOrder" => reorder(field, list, items(listed)),
            _ => {}
        }
    }
}

/// Sorts the items that `order` names among themselves; the others keep their places.
fn reorder(field: &str, list: &mut [Value], order: &[Value]) {
    let rule = list_rule(field, order);
    let rank = |item: &Value| {
        order.iter().position(|named| match rule {
            ListRule::MergeBy(key) => named[key] == item[key],
            _ => named == item,
        })
    };
    let indices: Vec<usize> = (0..list.len())
        .filter(|index| rank(&list[*index]).is_some())
        .collect();
    let mut named: Vec<Value> = indices.iter().map(|index| list[*index].take()).collect();
    named.sort_by_cached_key(rank);
    for (index, item) in indices.into_iter().zip(named) {
        list[index] = item;
    }
}

/// Removes from `target` what a field manager applied `before` and does not apply `now`.
pub(super) fn retract(target: &mut Value, before: &Value, now: &Value) {
    let (Value::Object(target), Value::Object(before)) = (target, before) else {
        return;
    };
    for (field, applied_before) in before {
        let Some(current) = target.get_mut(field) else {
            continue;
        };
        let applied_now = &now[field];
        // A field stays for as long as it holds something that another manager put there.
        let is_removable = match (current, list_rule(field, items(applied_before))) {
            (current @ Value::Object(_), _) => {
                retract(current, applied_before, applied_now);
                fields(current).is_empty()
            }
            (Value::Array(list), ListRule::Union) => {
                list.retain(|item| {
                    !items(applied_before).contains(item) || items(applied_now).contains(item)
                });
                list.is_empty()
            }
            (Value::Array(list), ListRule::MergeBy(key)) => {
                retract_items(list, key, items(applied_before), items(applied_now));
                list.is_empty()
            }
            _ => true,
        };
        if is_removable && applied_now.is_null() {
            target.shift_remove(field);
        }
    }
}

/// Like [`retract`], for a list whose items are told apart by the field `key`.
fn retract_items(list: &mut Vec<Value>, key: &str, before: &[Value], now: &[Value]) {
    list.retain_mut(|item| {
        let applied_before = before.iter().find(|other| other[key] == item[key]);
        let applied_now = now.iter().find(|other| other[key] == item[key]);
        match (applied_before, applied_now) {
            (Some(before), Some(now)) => {
                retract(item, before, now);
                true
            }
            (Some(_), None) => false,
            (None, _) => true,
        }
    });
}
