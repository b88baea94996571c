//! The types that a selector's parts are known to have before it runs, and the types that CEL's
//! operators take and give.

use std::fmt;

use cel::common::ast::operators;
use cel::common::types::{Kind, Type as DeclaredType};

use super::quantity;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// The type is known only when the selector runs, as that of an attribute is.
    Unknown,
    Device,
    /// A type without parts, by its name in CEL.
    Plain(String),
    List(Box<Type>),
    /// A map with values of this type. The type of its keys is not followed.
    Map(Box<Type>),
    Optional(Box<Type>),
}

impl Type {
    pub fn plain(name: &str) -> Self {
        Self::Plain(name.to_owned())
    }

    /// Converts the type of a function's parameter or result, whose parts are not followed.
    pub fn of_declared(declared: &DeclaredType) -> Self {
        let unknown = Box::new(Self::Unknown);
        match declared.kind() {
            Kind::Any | Kind::Dyn | Kind::TypeParam => Self::Unknown,
            Kind::List => Self::List(unknown),
            Kind::Map => Self::Map(unknown),
            _ if declared.name() == "optional_type" => Self::Optional(unknown),
            _ => Self::plain(declared.name()),
        }
    }

    /// Whether a value could have both types.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::List(own), Self::List(other))
            | (Self::Map(own), Self::Map(other))
            | (Self::Optional(own), Self::Optional(other)) => own.agrees_with(other),
            _ => self == other,
        }
    }

    pub fn may_be(&self, names: &[&str]) -> bool {
        match self {
            Self::Unknown => true,
            Self::Plain(name) => names.contains(&name.as_str()),
            _ => false,
        }
    }

    /// Returns the type of a field, or `None` if a value of this type cannot have that field.
    pub fn field(&self, name: &str) -> Option<Self> {
        let by_domain = |value| Self::Map(Box::new(Self::Map(Box::new(value))));
        match (self, name) {
            (Self::Device, "driver") => Some(Self::plain("string")),
            (Self::Device, "allowMultipleAllocations") => Some(Self::plain("bool")),
            (Self::Device, "attributes") => Some(by_domain(Self::Unknown)),
            (Self::Device, "capacity") => Some(by_domain(Self::plain(quantity::TYPE_NAME))),
            (Self::Optional(inner), _) => inner.field(name).map(Self::made_optional),
            (Self::List(_), _) => None,
            _ => self.item(),
        }
    }

    /// Returns the type that indexing gives, or `None` if a value of this type has no items.
    pub fn item(&self) -> Option<Self> {
        match self {
            Self::Unknown => Some(Self::Unknown),
            Self::List(item) | Self::Map(item) => Some(Self::clone(item)),
            Self::Optional(inner) => inner.item().map(Self::made_optional),
            Self::Device | Self::Plain(_) => None,
        }
    }

    fn made_optional(self) -> Self {
        match self {
            Self::Optional(_) => self,
            _ => Self::Optional(Box::new(self)),
        }
    }

    /// Returns the type that an operator gives, or `None` if it does not take such operands.
    pub fn of_operator(operator: &str, operands: &[Self]) -> Option<Self> {
        const BOOL: &[&str] = &["bool"];
        const NUMBERS: &[&str] = &["int", "uint", "double"];
        const OTHERS_WITH_ORDER: &[&str] = &["string", "bytes", "bool"];
        let all_may_be = |names| operands.iter().all(|operand| operand.may_be(names));
        let bool_if = |is_valid: bool| is_valid.then(|| Self::plain("bool"));
        match (operator, operands) {
            (
                operators::LOGICAL_AND
                | operators::LOGICAL_OR
                | operators::LOGICAL_NOT
                | operators::NOT_STRICTLY_FALSE,
                _,
            ) => bool_if(all_may_be(BOOL)),
            (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
                bool_if(left.agrees_with(right))
            }
            (
                operators::LESS
                | operators::LESS_EQUALS
                | operators::GREATER
                | operators::GREATER_EQUALS,
                [left, right],
            ) => bool_if(
                all_may_be(NUMBERS) || (all_may_be(OTHERS_WITH_ORDER) && left.agrees_with(right)),
            ),
            (operators::IN, [item, Self::List(listed)]) => bool_if(item.agrees_with(listed)),
            (operators::IN, [_, Self::Map(_) | Self::Unknown]) => bool_if(true),
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                let is_valid = condition.may_be(BOOL) && then.agrees_with(otherwise);
                let common = if then == otherwise {
                    then
                } else {
                    &Self::Unknown
                };
                is_valid.then(|| common.clone())
            }
            (operators::INDEX, [container, _]) => container.item(),
            (operators::OPT_INDEX, [container, _]) => container.item().map(Self::made_optional),
            (operators::OPT_SELECT, [Self::Device, _]) => Some(Self::Unknown.made_optional()),
            (operators::OPT_SELECT, [container, _]) => container.item().map(Self::made_optional),
            (operators::NEGATE, [number]) => number.may_be(NUMBERS).then(|| number.clone()),
            (
                operators::ADD
                | operators::SUBSTRACT
                | operators::MULTIPLY
                | operators::DIVIDE
                | operators::MODULO,
                [left, right],
            ) => {
                let known = if *left == Self::Unknown { right } else { left };
                let can_join = matches!(known, Self::List(_)) || known.may_be(&["string", "bytes"]);
                let is_valid = known.may_be(NUMBERS) || (operator == operators::ADD && can_join);
                (is_valid && left.agrees_with(right)).then(|| known.clone())
            }
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => formatter.write_str("any"),
            Self::Device => formatter.write_str("device"),
            Self::Plain(name) => formatter.write_str(name.trim_start_matches("kubernetes.")),
            Self::List(item) => write!(formatter, "list({item})"),
            Self::Map(value) => write!(formatter, "map({value})"),
            Self::Optional(inner) => write!(formatter, "optional({inner})"),
        }
    }
}
