//! Targets that run a real scheduler.
