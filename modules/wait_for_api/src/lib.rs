//! Waits until an API server is usable.
