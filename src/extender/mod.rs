//! Extenders: mocks, users' own, and real ones over HTTP.
