//! Semantic versions as CEL values, and their functions.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::types::{CelBool, CelInt, CelString, Kind, Type};
use cel::common::value::{StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

pub(super) const TYPE_NAME: &str = "kubernetes.Semver";
static TYPE: Type = Type::simple_type(Kind::Opaque, TYPE_NAME);

#[derive(Clone, Debug)]
pub(super) struct Version(pub semver::Version);

impl Version {
    /// Orders two versions as SemVer does, which takes no notice of build data.
    fn order(&self, other: &Self) -> Ordering {
        self.0.cmp_precedence(&other.0)
    }
}

impl Val for Version {
    fn get_type(&self) -> &Type {
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let other = other.downcast_ref::<Self>();
        other.is_some_and(|other| self.order(other).is_eq())
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Version {}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn strict: (CelString) -> Result<Version>, name = "semver")?;
    add_overload!(env, fn parse: (CelString, CelBool) -> Result<Version>, name = "semver")?;
    add_overload!(env, fn is_strict: (CelString) -> CelBool, name = "isSemver")?;
    add_overload!(env, fn can_parse: (CelString, CelBool) -> CelBool, name = "isSemver")?;
    add_member_overload!(env, fn compare_to: (Version, Version) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (Version, Version) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Version, Version) -> CelBool)?;
    add_member_overload!(env, fn major: (Version) -> CelInt)?;
    add_member_overload!(env, fn minor: (Version) -> CelInt)?;
    add_member_overload!(env, fn patch: (Version) -> CelInt)
}

fn strict(text: &CelString<'_>) -> Result<Version, ExecutionError> {
    parse(text, &false.into())
}

fn parse(text: &CelString<'_>, normalizes: &CelBool) -> Result<Version, ExecutionError> {
    let parsed = if *normalizes.inner() {
        normalized(text.inner()).parse()
    } else {
        text.inner().parse()
    };
    parsed
        .map(Version)
        .map_err(|error| ExecutionError::function_error("semver", error))
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts: Vec<String> = Vec::new();
    for part in numbers.split('.') {
        let number = part.parse::<u64>();
        parts.push(number.map_or(part.to_owned(), |number| number.to_string()));
    }
    // A short version may have neither a pre-release nor build data.
    while parts.len() < 3 && suffix.is_empty() {
        parts.push("0".to_owned());
    }
    parts.join(".") + suffix
}

fn is_strict(text: &CelString<'_>) -> CelBool {
    strict(text).is_ok().into()
}

fn can_parse(text: &CelString<'_>, normalizes: &CelBool) -> CelBool {
    parse(text, normalizes).is_ok().into()
}

fn compare_to(version: &Version, other: &Version) -> CelInt {
    (version.order(other) as i64).into()
}

fn is_greater_than(version: &Version, other: &Version) -> CelBool {
    version.order(other).is_gt().into()
}

fn is_less_than(version: &Version, other: &Version) -> CelBool {
    version.order(other).is_lt().into()
}

fn major(version: &Version) -> CelInt {
    (version.0.major as i64).into()
}

fn minor(version: &Version) -> CelInt {
    (version.0.minor as i64).into()
}

fn patch(version: &Version) -> CelInt {
    (version.0.patch as i64).into()
}
