//! Describes each kind that the API server serves, with its names in URLs. Built-in kinds come from
//! the registry in `k8s::kinds`, and custom ones from their CustomResourceDefinitions or their
//! first object.

use std::fmt;

use serde_json::{Value, json};

use super::json::{items, set, text};
use crate::k8s::kinds::{Kind, Scope, group_of};

/// One kind in one version of its API.
#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub is_namespaced: bool,
    /// Whether the status has a subresource, which is then a client's only way to change it.
    pub has_status: bool,
    pub is_built_in: bool,
    /// The OpenAPI schema that a CustomResourceDefinition gives, or else null.
    pub schema: Value,
}

/// Guesses the plural of a custom resource that has no definition, as kubectl does.
fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| singular.ends_with(ending));
    match singular.strip_suffix('y') {
        Some(stem) if !ends_with_any(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if ends_with_any(&["s", "x", "ch", "sh"]) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

impl Resource {
    /// Returns a resource for each version under which the kind is served, the preferred one first.
    pub fn built_in(kind: &'static Kind) -> impl Iterator<Item = Self> {
        let api_versions = std::iter::once(&kind.api_version).chain(kind.other_api_versions);
        api_versions.map(|api_version| Self {
            api_version: (*api_version).to_owned(),
            kind: kind.name.to_owned(),
            plural: kind.plural.to_owned(),
            short_names: kind.short_name.into_iter().map(str::to_owned).collect(),
            is_namespaced: kind.scope == Scope::Namespaced,
            has_status: kind.has_status,
            is_built_in: true,
            schema: Value::Null,
        })
    }

    /// Guesses the scope of a custom resource that has no definition from the namespace of one of
    /// its objects.
    pub fn guess_scope(namespace: &str) -> Scope {
        if namespace.is_empty() {
            Scope::Cluster
        } else {
            Scope::Namespaced
        }
    }

    /// Describes a custom resource that has no definition, and is known only from an object.
    pub fn guessed(api_version: &str, kind: &str, scope: Scope) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural_of(kind),
            short_names: Vec::new(),
            is_namespaced: scope == Scope::Namespaced,
            has_status: false,
            is_built_in: false,
            schema: Value::Null,
        }
    }

    /// Returns a resource for each served version of a CustomResourceDefinition.
    pub fn defined_by(definition: &Value) -> impl Iterator<Item = Self> {
        let spec = &definition["spec"];
        let names = &spec["names"];
        items(&spec["versions"])
            .iter()
            .filter(|version| version["served"] == true)
            .map(move |version| Self {
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                kind: text(&names["kind"]).to_owned(),
                plural: text(&names["plural"]).to_owned(),
                short_names: items(&names["shortNames"])
                    .iter()
                    .map(|name| text(name).to_owned())
                    .collect(),
                is_namespaced: spec["scope"] == "Namespaced",
                has_status: version["subresources"]["status"].is_object(),
                is_built_in: false,
                schema: version["schema"]["openAPIV3Schema"].clone(),
            })
    }

    /// Returns the API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or(&self.api_version, |(_, version)| version)
    }

    /// Returns the name of a built-in kind, or the empty string for a custom resource, which may
    /// share a built-in kind's name but has none of its rules.
    pub fn built_in_kind(&self) -> &str {
        if self.is_built_in { &self.kind } else { "" }
    }

    /// Returns the `details` of a `Status` about the object with this name.
    pub fn details(&self, name: &str) -> Value {
        let mut details = json!({"name": name, "kind": self.plural});
        if !self.group().is_empty() {
            set(&mut details, "group", self.group());
        }
        details
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
