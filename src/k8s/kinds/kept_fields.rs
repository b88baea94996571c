//! The fields of an object that a cluster snapshot keeps. Any other field is left out.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::k8s::api::ApiType;

type FieldNames = &'static [&'static str];

/// The fields to keep of an object, or of each object in a list.
pub(crate) struct KeptFields {
    list: FieldList,
    /// The fields of which only a part is kept.
    nested: &'static [(&'static str, &'static KeptFields)],
    /// The rule for each field that `list` and `nested` name. It is built on first use, and stays
    /// valid because neither of them changes.
    rules: OnceLock<FxHashMap<&'static str, Rule>>,
}

/// Where the names of the kept fields come from.
enum FieldList {
    Listed(FieldNames),
    ApiType {
        name: &'static str,
        read: fn() -> FieldNames,
        ignored: fn() -> FieldNames,
    },
}

/// What a snapshot does with one field.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Keep,
    KeepPart(&'static KeptFields),
    /// The field is valid and has no bearing on scheduling.
    Drop,
    /// The field is not kept, and there is no list of valid fields that could tell whether it is
    /// misspelt.
    Unlisted,
    /// The API type of this name has no such field.
    UnknownTo(&'static str),
}

impl KeptFields {
    /// Keeps exactly these fields.
    pub(super) const fn listed(fields: FieldNames) -> Self {
        Self {
            list: FieldList::Listed(fields),
            nested: &[],
            rules: OnceLock::new(),
        }
    }

    /// Keeps every field that `T` reads, so that a field which is added to `T` cannot be missing
    /// from snapshots.
    pub(super) const fn read_by<T: ApiType>() -> Self {
        let list = FieldList::ApiType {
            name: T::NAME,
            read: T::read_fields,
            ignored: T::ignored_fields,
        };
        Self {
            list,
            nested: &[],
            rules: OnceLock::new(),
        }
    }

    /// Also keeps these fields, but of each only the part that its own list names.
    pub(super) const fn and_parts_of(
        mut self,
        nested: &'static [(&'static str, &'static KeptFields)],
    ) -> Self {
        self.nested = nested;
        self
    }

    fn whole_fields(&self) -> FieldNames {
        match self.list {
            FieldList::Listed(fields) => fields,
            FieldList::ApiType { read, .. } => read(),
        }
    }

    /// Returns the names of all fields that are kept, whole or in part.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.whole_fields()
            .iter()
            .copied()
            .chain(self.nested.iter().map(|(field, _)| *field))
    }

    pub fn rule(&self, field: &str) -> Rule {
        let rules = self.rules.get_or_init(|| self.all_rules());
        if let Some(rule) = rules.get(field) {
            return *rule;
        }
        match self.list {
            FieldList::Listed(_) => Rule::Unlisted,
            FieldList::ApiType { name, .. } => Rule::UnknownTo(name),
        }
    }

    fn all_rules(&self) -> FxHashMap<&'static str, Rule> {
        let mut rules = FxHashMap::default();
        if let FieldList::ApiType { ignored, .. } = self.list {
            rules.extend(ignored().iter().map(|field| (*field, Rule::Drop)));
        }
        rules.extend(self.whole_fields().iter().map(|field| (*field, Rule::Keep)));
        rules.extend(
            self.nested
                .iter()
                .map(|(field, part)| (*field, Rule::KeepPart(part))),
        );
        rules
    }
}
