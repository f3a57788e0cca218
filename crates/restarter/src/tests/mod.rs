//! Tests the restarter's decisions one situation at a time. The simulation tests them together, and
//! the cluster tests cover the watches and the writes.

mod decisions;
mod fairness;
mod proof;
mod world;

const NONE: [&str; 0] = [];
