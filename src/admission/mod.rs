//! From an `AdmissionReview` to its answer. Nothing here knows HTTP.

mod decide;
mod lookups;
pub mod review;
mod service;
mod shape;
mod slow_lane;
#[cfg(test)]
mod tests;

pub use decide::{Case, Stop, decide};
pub use lookups::Lookups;
pub use service::{Admission, NoAnswer, Webhook};
pub use slow_lane::SlowLane;
