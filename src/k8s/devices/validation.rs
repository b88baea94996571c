//! Reads the objects of DRA, and makes the API server's checks of the fields that scheduling reads.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::base::Result;
use crate::input::{Faults, Place};
use crate::k8s::NodeSelector;
use crate::k8s::api::{self, AllocationMode, MAX_ALTERNATIVES};
use crate::k8s::body::Body;
use crate::k8s::names::{check_namespace as check_label, check_object_name};
use crate::k8s::reader::Reader;
use crate::k8s::validation::check_node_term;

const MAX_VALUES_PER_DEVICE: usize = 32;
const MAX_REQUESTS: usize = 32;
const MAX_SELECTORS: usize = 32;
const MAX_NAME_LENGTH: usize = 32;
const MAX_VALUE_LENGTH: usize = 64;

pub(in crate::k8s) fn read_class(reader: &mut Reader<'_>) -> Result<Body> {
    let (class, spec) = read::<api::DeviceClass>(reader)?;
    check_selectors(&class.spec.selectors, &spec, reader.faults);
    Ok(Body::DeviceClass(class))
}

pub(in crate::k8s) fn read_slice(reader: &mut Reader<'_>) -> Result<Body> {
    let (slice, spec) = read::<api::ResourceSlice>(reader)?;
    check_slice(&slice.spec, &spec, reader.faults);
    Ok(Body::ResourceSlice(slice))
}

pub(in crate::k8s) fn read_claim(reader: &mut Reader<'_>) -> Result<Body> {
    let (claim, spec) = read::<api::ResourceClaim>(reader)?;
    check_claim(&claim.spec.devices, &spec.key("devices"), reader.faults);
    Ok(Body::ResourceClaim(claim))
}

pub(in crate::k8s) fn read_template(reader: &mut Reader<'_>) -> Result<Body> {
    let (template, spec) = read::<api::ResourceClaimTemplate>(reader)?;
    let place = spec.key("spec").key("devices");
    check_claim(&template.spec.spec.devices, &place, reader.faults);
    Ok(Body::ResourceClaimTemplate(template))
}

/// Decodes an object, and returns it with the place of its `spec`.
fn read<T: api::ApiType>(reader: &mut Reader<'_>) -> Result<(Arc<T>, Place)> {
    let place = reader.document.place.clone();
    let version = reader.document.value["apiVersion"].as_str().unwrap_or("");
    if version.ends_with("/v1beta1") || version.contains("/v1alpha") {
        return Err(place.key("apiVersion").error(format!(
            "Kubernetes 1.34 and later do not serve `{version}` by default; rewrite the object for \
             resource.k8s.io/v1"
        )));
    }
    Ok((Arc::new(reader.read()?), place.key("spec")))
}

fn check_length<T>(list: &[T], most: usize, place: &Place, faults: &mut Faults) {
    let fix = format_args!("there are {}; list at most {most}", list.len());
    faults.require(list.len() <= most, place, fix);
}

/// Checks that each item of a list has a valid name of its own.
fn check_names<'a>(names: impl Iterator<Item = &'a String>, list: &Place, faults: &mut Faults) {
    let mut seen = FxHashSet::default();
    for (index, name) in names.enumerate() {
        let place = list.index(index).key("name");
        faults.at(&place, check_label(name));
        let fix = format_args!("`{name}` is used twice; rename one");
        faults.require(seen.insert(name), &place, fix);
    }
}

fn check_selectors(selectors: &[api::DeviceSelector], owner: &Place, faults: &mut Faults) {
    let list = owner.key("selectors");
    check_length(selectors, MAX_SELECTORS, &list, faults);
    // An expression that does not compile has been reported, and is missing here.
    if faults.is_empty() {
        for (place, selector) in list.each(selectors) {
            let fix = "give the selector a `cel.expression`";
            faults.require(selector.cel.expression.is_some(), &place, fix);
        }
    }
}

fn check_slice(slice: &api::ResourceSliceSpec, place: &Place, faults: &mut Faults) {
    let driver = slice.driver.to_ascii_lowercase();
    faults.at(&place.key("driver"), check_object_name(&driver));
    faults.require(
        !slice.pool.name.is_empty() && slice.pool.resource_slice_count > 0,
        &place.key("pool"),
        "give the pool a `name`, and a `resourceSliceCount` of 1 or more",
    );
    let is_per_device = slice.per_device_node_selection == Some(true);
    let ways = count_node_fields(&slice.node_name, &slice.node_selector, slice.all_nodes);
    faults.require(
        ways + usize::from(is_per_device) == 1,
        place,
        "set exactly one of `nodeName`, `nodeSelector`, `allNodes` and `perDeviceNodeSelection`",
    );
    check_node_selector(&slice.node_selector, place, faults);

    let list = place.key("devices");
    check_length(&slice.devices, api::MAX_DEVICES_PER_SLICE, &list, faults);
    check_names(slice.devices.iter().map(|it| &it.name), &list, faults);
    for (place, device) in list.each(&slice.devices) {
        let ways = count_node_fields(&device.node_name, &device.node_selector, device.all_nodes);
        faults.require(
            ways == usize::from(is_per_device),
            &place,
            "set one of `nodeName`, `nodeSelector` and `allNodes` if the slice has \
             `perDeviceNodeSelection`, and none otherwise",
        );
        check_node_selector(&device.node_selector, &place, faults);
        check_device(device, &place, faults);
    }
}

fn count_node_fields(
    name: &Option<String>,
    selector: &Option<NodeSelector>,
    all_nodes: Option<bool>,
) -> usize {
    usize::from(name.is_some())
        + usize::from(selector.is_some())
        + usize::from(all_nodes == Some(true))
}

fn check_node_selector(selector: &Option<NodeSelector>, owner: &Place, faults: &mut Faults) {
    let Some(selector) = selector else {
        return;
    };
    let list = owner.key("nodeSelector").key("nodeSelectorTerms");
    match &selector.node_selector_terms[..] {
        [only] => check_node_term(only, &list.index(0), faults),
        _ => faults.add(&list, "list exactly one term"),
    }
}

fn check_device(device: &api::Device, place: &Place, faults: &mut Faults) {
    faults.require(
        device.attributes.len() + device.capacity.len() <= MAX_VALUES_PER_DEVICE,
        place,
        format_args!("give it at most {MAX_VALUES_PER_DEVICE} attributes and capacities in all"),
    );
    for (name, attribute) in &device.attributes {
        let checked = check_qualified_name(name).and_then(|()| check_attribute(attribute));
        if let Err(problem) = checked {
            faults.add(&place.key("attributes").key(name.clone()), problem);
        }
    }
    for name in device.capacity.keys() {
        if let Err(problem) = check_qualified_name(name) {
            faults.add(&place.key("capacity").key(name.clone()), problem);
        }
    }
}

/// Checks the name of an attribute or a capacity, which selectors use as an identifier.
pub(crate) fn check_qualified_name(name: &str) -> Result<(), String> {
    let (domain, identifier) = name.split_once('/').unwrap_or(("any", name));
    let is_identifier = identifier.starts_with(|first: char| !first.is_ascii_digit())
        && identifier.len() <= MAX_NAME_LENGTH
        && identifier
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_identifier && check_object_name(&domain.to_ascii_lowercase()).is_ok() {
        return Ok(());
    }
    Err(format!(
        "`{name}` is not a valid name; use up to {MAX_NAME_LENGTH} letters, digits and `_`, like \
         `pcieRoot` or `example.com/pcieRoot`"
    ))
}

fn check_attribute(attribute: &api::DeviceAttribute) -> Result<(), String> {
    let api::DeviceAttribute {
        int,
        bool,
        string,
        version,
    } = attribute;
    match (int, bool, string, version) {
        (Some(_), None, None, None) | (None, Some(_), None, None) => Ok(()),
        (None, None, Some(text), None) if text.len() <= MAX_VALUE_LENGTH => Ok(()),
        (None, None, Some(_), None) => Err(format!("use at most {MAX_VALUE_LENGTH} bytes")),
        (None, None, None, Some(text)) => match text.parse::<semver::Version>() {
            Ok(_) => Ok(()),
            Err(_) => Err(format!("`{text}` is not a version; write it like 1.2.3")),
        },
        _ => Err("set exactly one of `int`, `bool`, `string` and `version`".to_owned()),
    }
}

fn check_claim(claim: &api::DeviceClaim, place: &Place, faults: &mut Faults) {
    let list = place.key("requests");
    check_length(&claim.requests, MAX_REQUESTS, &list, faults);
    check_names(claim.requests.iter().map(|it| &it.name), &list, faults);
    let mut names = Vec::new();
    for (place, request) in list.each(&claim.requests) {
        check_request(request, &place, faults);
        names.push(request.name.clone());
        names.extend(request.first_available.iter().map(|it| request.name_of(it)));
    }
    for (place, constraint) in place.key("constraints").each(&claim.constraints) {
        faults.at(&place, check_constraint(constraint, &names));
    }
}

fn check_request(request: &api::DeviceRequest, place: &Place, faults: &mut Faults) {
    let alternatives = &request.first_available;
    faults.require(
        request.exactly.is_some() == alternatives.is_empty(),
        place,
        "give the request either `exactly` or `firstAvailable`",
    );
    if let Some(exactly) = &request.exactly {
        let place = place.key("exactly");
        let fix = "the name belongs to the request; move it there";
        faults.require(exactly.name.is_empty(), &place.key("name"), fix);
        check_alternative(exactly, &place, faults);
    }
    let list = place.key("firstAvailable");
    check_length(alternatives, MAX_ALTERNATIVES, &list, faults);
    check_names(alternatives.iter().map(|it| &it.name), &list, faults);
    for (place, alternative) in list.each(alternatives) {
        let fix = "only `exactly` can have this; remove it";
        faults.require(
            alternative.admin_access.is_none(),
            &place.key("adminAccess"),
            fix,
        );
        check_alternative(alternative, &place, faults);
    }
}

fn check_alternative(alternative: &api::Alternative, place: &Place, faults: &mut Faults) {
    check_selectors(&alternative.selectors, place, faults);
    let class = &alternative.device_class_name;
    if class.is_empty() {
        faults.add(place, "give it a `deviceClassName`");
    } else {
        faults.at(&place.key("deviceClassName"), check_object_name(class));
    }
    let count = alternative.count.unwrap_or(0);
    faults.require(count >= 0, &place.key("count"), "use 1 or more");
    faults.require(
        count == 0 || alternative.allocation_mode == AllocationMode::ExactCount,
        &place.key("count"),
        "`allocationMode: All` takes no count; remove one of them",
    );
    for (place, toleration) in place.key("tolerations").each(&alternative.tolerations) {
        let is_known = ["", "Equal", "Exists"].contains(&toleration.operator.as_str());
        faults.require(is_known, &place.key("operator"), "use Equal or Exists");
    }
}

/// `requests` are the names of the claim's requests and of their alternatives.
fn check_constraint(constraint: &api::DeviceConstraint, requests: &[String]) -> Result<(), String> {
    if constraint.match_attribute.is_some() == constraint.distinct_attribute.is_some() {
        return Err("give it either `matchAttribute` or `distinctAttribute`".to_owned());
    }
    let attribute = constraint.attribute();
    if !attribute.contains('/') {
        return Err(format!(
            "`{attribute}` needs a domain; put the driver's name and `/` before it"
        ));
    }
    check_qualified_name(attribute)?;
    match constraint.requests.iter().find(|it| !requests.contains(it)) {
        Some(unknown) => Err(format!(
            "the claim has no request `{unknown}`; use one of: {}",
            requests.join(", ")
        )),
        None => Ok(()),
    }
}
