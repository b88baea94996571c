//! Mock extenders. A scenario file or a [`MockExtender`] fills in a [`MockSpec`], and the `check`
//! module validates that and turns it into a [`Mock`] with its rules. `behaviour` answers calls by
//! those rules, and `link` lets the simulated scheduler make the calls.

mod behaviour;
mod builder;
mod call_times;
mod check;
mod checked;
mod link;
mod pool;
mod rules;
mod spec;

pub use builder::MockExtender;
pub(crate) use checked::Mock;
pub(super) use link::in_process;
pub(crate) use spec::MockSpec;
