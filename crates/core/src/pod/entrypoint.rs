//! The questions that the core asks about images, and the answers that it gets.

use std::collections::BTreeMap;
use std::sync::Arc;

/// An image's `ENTRYPOINT` and `CMD`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Entrypoint {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
}

/// Maps an image to its entrypoint, or to a sentence that tells the pod's author why the look-up
/// failed.
pub type Entrypoints = BTreeMap<String, Result<Arc<Entrypoint>, String>>;

/// An image whose entrypoint is needed, because a container has no `command`.
pub struct ImageQuery {
    pub image: String,
    /// The architectures that the pod can be scheduled on. An empty list means any.
    pub architectures: Vec<String>,
    /// True if the kubelet will ask the registry for the image, so that a cached entrypoint may be
    /// of another image than the one that runs.
    pub always_pulled: bool,
}

/// Gives every image a placeholder for an entrypoint. This is for the commands that only look for
/// mistakes, and ask no registry.
pub fn any_entrypoints(images: Vec<ImageQuery>) -> Entrypoints {
    let entrypoint = Arc::new(Entrypoint {
        entrypoint: vec!["unknown".into()],
        cmd: Vec::new(),
    });
    images
        .into_iter()
        .map(|query| (query.image, Ok(entrypoint.clone())))
        .collect()
}
