//! Cordons a node and evicts its pods, or lifts that cordon.

mod budget;
mod cordon;
mod drain;
mod eviction;
mod explanation;
mod module;
mod objects;
mod obstacle;
mod options;
mod owners;
mod queue;
mod results;
mod room;
mod selector;
mod spec;
#[cfg(test)]
mod tests;
mod view;
mod volumes;
mod watches;

pub use self::module::NodeDrain;
