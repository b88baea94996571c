//! Tests of extenders.
