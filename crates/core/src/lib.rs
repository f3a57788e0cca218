//! From a pod to the patch that injects it. Every function here is pure.
//!
//! [`decide`] runs these stages in order:
//!
//! 1. [`observe`] finds what an earlier pass has left in the pod.
//! 2. [`settings`] finds the nearest source of each setting.
//! 3. [`targets`] decides which containers are injected, and how.
//! 4. [`lint`] warns of likely mistakes.
//! 5. [`plan`] works out what the pod must become, and raises every remaining denial.
//! 6. [`patch`] writes the JSON Patch from the pod to the plan.

pub mod codes;
mod config;
pub mod decide;
pub mod description;
pub mod gateway;
pub mod lint;
pub mod message;
pub mod mount;
pub mod names;
pub mod observe;
pub mod patch;
pub mod plan;
pub mod pod;
pub mod scope;
pub mod settings;
mod size;
pub mod syntax;
pub mod targets;
#[cfg(test)]
mod tests;

pub use config::Config;
