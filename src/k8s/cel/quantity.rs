//! Kubernetes' quantities as CEL values, and their functions.

use std::any::Any;

use cel::common::types::{CelBool, CelDouble, CelInt, CelString, Kind, Type};
use cel::common::value::{StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use crate::k8s::quantity::Quantity;

pub(super) const TYPE_NAME: &str = "kubernetes.Quantity";
static TYPE: Type = Type::simple_type(Kind::Opaque, TYPE_NAME);
const MILLIS_PER_UNIT: i128 = 1000;

/// An amount in thousandths. Unlike a [`Quantity`], it may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Amount(i128);

impl From<Quantity> for Amount {
    fn from(quantity: Quantity) -> Self {
        Self(quantity.millis() as i128)
    }
}

impl From<&CelInt> for Amount {
    fn from(units: &CelInt) -> Self {
        Self(i128::from(*units.inner()) * MILLIS_PER_UNIT)
    }
}

impl Val for Amount {
    fn get_type(&self) -> &Type {
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Amount {}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn quantity: (CelString) -> Result<Amount>)?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    add_overload!(env, fn sign: (Amount) -> CelInt)?;
    add_member_overload!(env, fn compare_to: (Amount, Amount) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (Amount, Amount) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Amount, Amount) -> CelBool)?;
    add_member_overload!(env, fn add: (Amount, Amount) -> Amount)?;
    add_member_overload!(env, fn add_units: (Amount, CelInt) -> Amount, name = "add")?;
    add_member_overload!(env, fn sub: (Amount, Amount) -> Amount)?;
    add_member_overload!(env, fn sub_units: (Amount, CelInt) -> Amount, name = "sub")?;
    add_member_overload!(env, fn is_integer: (Amount) -> CelBool)?;
    add_member_overload!(env, fn as_integer: (Amount) -> Result<CelInt>)?;
    add_member_overload!(env, fn as_approximate_float: (Amount) -> CelDouble)
}

fn quantity(text: &CelString<'_>) -> Result<Amount, ExecutionError> {
    let (sign, unsigned) = match text.inner().strip_prefix('-') {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.inner()),
    };
    if unsigned.ends_with(['n', 'u']) {
        let problem = "schedbench keeps quantities in thousandths; write this one with `m`";
        return Err(ExecutionError::function_error("quantity", problem));
    }
    match unsigned.parse::<Quantity>() {
        Ok(size) => Ok(Amount(sign * Amount::from(size).0)),
        Err(problem) => Err(ExecutionError::function_error("quantity", problem)),
    }
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    quantity(text).is_ok().into()
}

fn sign(amount: &Amount) -> CelInt {
    compare_to(amount, &Amount(0))
}

fn compare_to(amount: &Amount, other: &Amount) -> CelInt {
    (amount.cmp(other) as i64).into()
}

fn is_greater_than(amount: &Amount, other: &Amount) -> CelBool {
    (amount > other).into()
}

fn is_less_than(amount: &Amount, other: &Amount) -> CelBool {
    (amount < other).into()
}

fn add(amount: &Amount, other: &Amount) -> Amount {
    Amount(amount.0.saturating_add(other.0))
}

fn add_units(amount: &Amount, units: &CelInt) -> Amount {
    add(amount, &units.into())
}

fn sub(amount: &Amount, other: &Amount) -> Amount {
    Amount(amount.0.saturating_sub(other.0))
}

fn sub_units(amount: &Amount, units: &CelInt) -> Amount {
    sub(amount, &units.into())
}

fn is_integer(amount: &Amount) -> CelBool {
    as_integer(amount).is_ok().into()
}

fn as_integer(amount: &Amount) -> Result<CelInt, ExecutionError> {
    match i64::try_from(amount.0 / MILLIS_PER_UNIT) {
        Ok(units) if amount.0 % MILLIS_PER_UNIT == 0 => Ok(units.into()),
        _ => Err(ExecutionError::function_error(
            "asInteger",
            "cannot convert value to integer",
        )),
    }
}

fn as_approximate_float(amount: &Amount) -> CelDouble {
    (amount.0 as f64 / MILLIS_PER_UNIT as f64).into()
}
