//! Values that differ from one object to the next: quantities and durations drawn from a seed.
//!
//! A scenario file or the public [`Distribution`] fills in a [`DistributionSpec`]. Planning checks
//! the spec and turns it into a [`Sampler`], from which a run draws.

mod builder;
mod curve;
mod sampler;
mod spec;

pub use builder::Distribution;
pub(crate) use sampler::Sampler;
pub(crate) use spec::DistributionSpec;
