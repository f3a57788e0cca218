//! What a container's image says that it runs.

use std::collections::BTreeMap;
use std::sync::Arc;

/// An image's `ENTRYPOINT` and `CMD`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Entrypoint {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
}

/// By image: its entrypoint, or why there is none, in words for the pod's author.
pub type Entrypoints = BTreeMap<String, Result<Arc<Entrypoint>, String>>;

pub struct ImageQuery {
    pub image: String,
    /// Those that the pod can be scheduled on. Empty means any.
    pub architectures: Vec<String>,
    /// The kubelet will ask the registry, so a remembered answer will not do.
    pub always_pulled: bool,
}

/// For commands that ask no registry, and so take every image to have an entrypoint.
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
