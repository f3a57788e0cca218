//! The annotations by which a restart changes a pod template, and which its pods inherit.

use op_core::settings::restarts::{LAST_RESTARTED, RESTARTED_AT};

#[derive(Clone, Default, PartialEq)]
pub struct RestartMark([Option<Box<str>>; 2]);

impl RestartMark {
    /// `annotation` gives the value of one annotation of a template or a pod.
    pub fn read<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self([LAST_RESTARTED, RESTARTED_AT].map(|key| annotation(key).map(Box::from)))
    }
}
