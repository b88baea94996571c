//! Lists a cluster's objects for a snapshot. It only reads.
