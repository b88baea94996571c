//! Recognises the texts of a Go template that differ from its first text only in the amounts of the
//! first container, such as a request from `.Index`. Their pods share the first pod's template, as
//! pods with drawn requests do, so that none of those texts has to be parsed, admitted or compiled.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::go_template::GoTemplate;
use crate::base::Result;
use crate::k8s::validation::check_amount;
use crate::k8s::{Naming, PodInstance, PodTemplate, Quantity, RequestOverrides, api};
use crate::scenario::plan::FIRST_ORDINAL;

const RESOURCES_POINTER: &str = "/spec/containers/0/resources";
/// Finding a gap takes a parse of the whole text, so only this many words are tried.
const MAX_WORDS_TRIED: usize = 32;
/// YAML may read a longer number as a float, which loses digits.
const MAX_AMOUNT_LENGTH: usize = 15;
/// This takes the place of a word, to show where the parser puts it.
const MARKER: u64 = 918_273_645;

/// The first text, with a gap for each amount.
pub(super) struct AmountPattern {
    template: Arc<PodTemplate>,
    gaps: Vec<Gap>,
    /// The text after the last gap.
    ending: String,
    /// What the first pod has of each resource that has a gap.
    first_amounts: Vec<ResourceAmounts>,
}

struct Gap {
    /// The text between the gap before and this one.
    text_before: String,
    field: Field,
    /// An index into `first_amounts`.
    resource: usize,
}

#[derive(Clone, Copy)]
enum Field {
    Requests,
    Limits,
}

impl Field {
    fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Limits => "limits",
        }
    }
}

#[derive(Clone, PartialEq)]
struct ResourceAmounts {
    resource: Arc<str>,
    request: Option<Quantity>,
    limit: Option<Quantity>,
}

impl AmountPattern {
    /// Finds the gaps in a Go template's first text, which has been decoded into `template`.
    pub fn find(go_template: &GoTemplate, template: Arc<PodTemplate>) -> Result<Self> {
        let text = go_template.text(0)?;
        let manifest = go_template.parse_text(0, text.clone())?.value;
        let mut pattern = Self {
            template: template.clone(),
            gaps: Vec::new(),
            ending: text.clone(),
            first_amounts: Vec::new(),
        };
        let spec = &template.pod.spec;
        // Admission works out the pod-level resources from the containers' amounts.
        let has_pod_level_resources = spec.resources != api::Resources::default();
        // A second pod of the same name is refused, and the message has to give its own index.
        let has_one_name = matches!(template.naming, Naming::Fixed(_));
        if has_pod_level_resources || has_one_name {
            return Ok(pattern);
        }
        let Some(container) = spec.containers.first() else {
            return Ok(pattern);
        };
        let stated = &container.resources;
        let mut end_of_last_gap = 0;
        for word in words_with_amount_of(stated, &text).take(MAX_WORDS_TRIED) {
            let mut marked = text.clone();
            marked.replace_range(word.clone(), &MARKER.to_string());
            let Ok(marked) = go_template.parse_text(0, marked) else {
                continue;
            };
            let Some((field, resource)) = marked_amount(&manifest, &marked.value) else {
                continue;
            };
            let resource = pattern.index_of(resource, stated);
            pattern.gaps.push(Gap {
                text_before: text[end_of_last_gap..word.start].to_owned(),
                field,
                resource,
            });
            end_of_last_gap = word.end;
        }
        pattern.ending = text[end_of_last_gap..].to_owned();
        Ok(pattern)
    }

    /// Returns a resource's index in `first_amounts`, after adding it if it is new.
    fn index_of(&mut self, resource: &str, stated: &api::Resources) -> usize {
        let mut known = self.first_amounts.iter();
        if let Some(index) = known.position(|amounts| *amounts.resource == *resource) {
            return index;
        }
        self.first_amounts.push(ResourceAmounts {
            resource: resource.into(),
            request: stated.requests.get(resource).copied(),
            limit: stated.limits.get(resource).copied(),
        });
        self.first_amounts.len() - 1
    }

    /// Returns the pod of a text. Returns `None` if the text has to be parsed, which is also how
    /// any fault in it is reported.
    pub fn pod_of(&self, text: &str) -> Option<PodInstance> {
        let mut requests = RequestOverrides::new();
        for (amounts, first) in self.amounts_in(text)?.into_iter().zip(&self.first_amounts) {
            if amounts == *first {
                continue;
            }
            let resource = amounts.resource;
            let request = amounts.request.or(amounts.limit)?;
            // A pod can override only its request, from which its limit follows.
            let has_other_limit = amounts.limit != self.template.limit_beside(&resource, request);
            if has_other_limit || check_amount(&resource, request, amounts.limit).is_err() {
                return None;
            }
            requests.push((resource, request));
        }
        Some(PodInstance {
            requests: (!requests.is_empty()).then(|| Arc::new(requests)),
            ..PodInstance::of(self.template.clone(), FIRST_ORDINAL)
        })
    }

    /// Reads the amounts in the gaps. Returns `None` if the text differs from the first outside them.
    fn amounts_in(&self, text: &str) -> Option<Vec<ResourceAmounts>> {
        let mut all_amounts = self.first_amounts.clone();
        let mut rest = text;
        for gap in &self.gaps {
            rest = rest.strip_prefix(&gap.text_before)?;
            let word = first_word(rest);
            let amount = plain_amount(word)?;
            let amounts = &mut all_amounts[gap.resource];
            match gap.field {
                Field::Requests => amounts.request = Some(amount),
                Field::Limits => amounts.limit = Some(amount),
            }
            rest = &rest[word.len()..];
        }
        (rest == self.ending).then_some(all_amounts)
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '.'
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|c| !is_in_word(c)).unwrap_or(text.len())]
}

/// Reads a word that means the same quantity whether or not it stands in quotes.
fn plain_amount(word: &str) -> Option<Quantity> {
    // YAML may read a number with a leading zero as octal.
    let is_plain = match word.as_bytes() {
        [b'0', b'0'..=b'9', ..] => false,
        [b'0'..=b'9', ..] => word.len() <= MAX_AMOUNT_LENGTH,
        _ => false,
    };
    word.parse().ok().filter(|_| is_plain)
}

/// Yields the position of each word that spells one of a container's amounts.
fn words_with_amount_of(stated: &api::Resources, text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_stated = |amount: Quantity| {
        let mut amounts = stated.requests.values().chain(stated.limits.values());
        amounts.any(|stated| *stated == amount)
    };
    let after_separators = text
        .match_indices(|c| !is_in_word(c))
        .map(|(start, separator)| start + separator.len());
    after_separators.filter_map(move |start| {
        let word = first_word(&text[start..]);
        is_stated(plain_amount(word)?).then_some(start..start + word.len())
    })
}

/// Returns which amount of the first container holds the marker, if the manifests differ in nothing
/// else. A YAML alias, for example, would repeat the marker elsewhere.
fn marked_amount<'a>(manifest: &Value, marked: &'a Value) -> Option<(Field, &'a str)> {
    let resources = marked.pointer(RESOURCES_POINTER)?;
    for field in [Field::Requests, Field::Limits] {
        for (resource, amount) in resources[field.name()].as_object().into_iter().flatten() {
            if *amount == MARKER || amount.as_str() == Some(&MARKER.to_string()) {
                let mut expected = manifest.clone();
                let list = expected
                    .pointer_mut(RESOURCES_POINTER)?
                    .get_mut(field.name())?;
                *list.get_mut(resource)? = amount.clone();
                return (expected == *marked && *manifest != *marked).then_some((field, resource));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::{Decoding, Source};
    use crate::k8s::Admission;

    /// Returns how many of ten pods are recognised, after checking that each of those is admitted
    /// with the manifest that parsing its text gives.
    fn recognised(resources: &str, more_of_spec: &str) -> usize {
        let text = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{generateName: p, labels: {{n: '1'}} }}, \
             spec: {{containers: [{{name: c, resources: {{ {resources} }} }}], {more_of_spec} }} }}"
        );
        let source = Source::new("pod.yaml", text);
        let go_template = GoTemplate::parse(&source, 10, std::iter::empty());
        let go_template = go_template.unwrap().unwrap();
        let parsed = |index| PodTemplate::decode(go_template.render(index)?, Decoding::AnyCase);
        let admitted = |mut pod: PodInstance| {
            pod.template = Admission::default().admit_pod(&pod.template).unwrap();
            pod.to_manifest()
        };
        let pattern = AmountPattern::find(&go_template, parsed(0).unwrap()).unwrap();
        let mut recognised = 0;
        for index in 0..10 {
            if let Some(pod) = pattern.pod_of(&go_template.text(index).unwrap()) {
                let expected = PodInstance::of(parsed(index).unwrap(), FIRST_ORDINAL);
                assert_eq!(admitted(pod), admitted(expected), "{resources}");
                recognised += 1;
            }
        }
        recognised
    }

    #[test]
    fn amounts_that_vary_give_the_pods_that_parsing_gives() {
        for resources in [
            "requests: {cpu: 1, memory: {{.Index}}Mi}",
            "requests: {cpu: '{{AddInt .Index 1}}', memory: \"{{.Index}}Ki\"}",
            "requests: {cpu: {{DivideFloat .Index 4}} }, limits: {cpu: 3}",
            "requests: {cpu: {{.Index}}m}, limits: {cpu: {{.Index}}m, memory: 1Gi}",
            "limits: {cpu: {{.Index}}, example.com/gpu: {{Mod .Index 3}} }",
        ] {
            assert_eq!(recognised(resources, ""), 10, "{resources}");
        }
    }

    #[test]
    fn any_other_difference_is_left_to_the_parser() {
        let request = "requests: {cpu: {{AddInt .Index 1}} }";
        for (resources, more_of_spec, expected) in [
            (request, "priority: {{AddInt .Index 1}}", 1),
            (request, "resources: {limits: {cpu: 20} }", 1),
            ("requests: {cpu: &c {{.Index}} }", "priority: *c", 1),
            ("requests: {cpu: 0{{.Index}} }", "", 1),
            ("requests: {cpu: 1.0000000000000000{{.Index}} }", "", 1),
            ("requests: {cpu: 1}, limits: {cpu: 1{{.Index}} }", "", 1),
            ("requests: {cpu: {{.Index}} }, limits: {cpu: 3}", "", 4),
            (
                "requests: {cpu: {{SubtractInt 9 .Index}} }, limits: {cpu: 9}",
                "",
                1,
            ),
            ("requests: {cpu: {{SubtractInt 4 .Index}} }", "", 5),
            (
                "limits: {example.com/gpu: {{DivideFloat .Index 2}} }",
                "",
                5,
            ),
        ] {
            assert_eq!(recognised(resources, more_of_spec), expected, "{resources}");
        }
    }
}
