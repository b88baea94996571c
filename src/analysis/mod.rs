//! Verdicts over results.
