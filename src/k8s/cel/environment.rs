//! The functions that a selector can call.

use std::sync::{Arc, LazyLock};

use cel::common::decls::Signature;
use cel::common::types::{CelBool, DYN_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions, extensions};

use super::{quantity, version};

/// The API server refuses a selector that may cost more, and the scheduler stops one that does.
pub(super) const MAX_COST: u64 = 1_000_000;
/// The function that takes the place of `==`. No selector can name it.
pub(super) const EQUALS: &str = "@equals";

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(declare().expect("every test of a selector declares these")));

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_COST));
    env.add_extension(extensions::bindings)?;
    env.add_extension(extensions::network)?;
    env.add_extension(extensions::sets)?;
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::two_var_comprehensions)?;
    quantity::declare(&mut env)?;
    version::declare(&mut env)?;
    let any_two = Signature::new(vec![DYN_TYPE, DYN_TYPE]);
    env.add_overload(EQUALS, EQUALS, any_two, equals)?;
    Ok(env)
}

/// Compares as CEL does, except that Kubernetes' quantities and versions fail when they are
/// compared with a value of another type.
fn equals<'b, 'v>(operands: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let left = operands[0].get_type().name();
    let is_strict = left == quantity::TYPE_NAME || left == version::TYPE_NAME;
    if is_strict && left != operands[1].get_type().name() {
        return Err(ExecutionError::no_such_overload(EQUALS, Vec::new()));
    }
    Ok(CowVal::owned(CelBool::from(operands[0] == operands[1])))
}
