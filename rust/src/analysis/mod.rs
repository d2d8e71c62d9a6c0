//! Analyses that are linear in the size of a module.

pub mod dependencies;
pub mod lookup;
mod reachability;

pub use reachability::Reachability;
