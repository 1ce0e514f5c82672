//! Stops, starts, restarts and replaces static pods, with proof from the runtime.
