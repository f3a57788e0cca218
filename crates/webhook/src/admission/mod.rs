//! From an `AdmissionReview` to its answer. Nothing here knows HTTP.

mod lookups;
pub mod review;
mod service;
mod shape;
mod slow_lane;

pub use lookups::Lookups;
pub use service::{Admission, NoAnswer, Webhook};
pub use slow_lane::SlowLane;
