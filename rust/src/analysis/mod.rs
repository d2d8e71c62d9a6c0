//! Analyses that are linear in the size of a module.

mod reachability;

pub use reachability::Reachability;
