//! Tells our init containers from the pod's own.

use op_contract::paths::OP_INJECTOR;

use crate::inject::names::{COPY_LAUNCH, COPY_OP, FETCH_PREFIX};
use crate::pod::Container;
use crate::settings::Resolver;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Copies `op` for mode `run`. The old injector adds one too.
    CopyOp,
    /// Copies `op-launch`.
    CopyLaunch,
    Fetch,
}

impl Role {
    /// A name is not enough, as the pod's author may have chosen the same.
    pub fn of(container: &Container<'_>) -> Option<Self> {
        let role = match &*container.name {
            COPY_OP => Self::CopyOp,
            COPY_LAUNCH => Self::CopyLaunch,
            name if name.starts_with(FETCH_PREFIX) => Self::Fetch,
            _ => return None,
        };
        let is_ours = container.argv().any(|word| word.contains("/op/bin"))
            || (role == Self::Fetch && resolver_of(container) == Resolver::Connect);
        is_ours.then_some(role)
    }
}

/// Another webhook may have wrapped the fetch's command, or quoted it for a shell.
pub fn resolver_of(fetch: &Container<'_>) -> Resolver {
    let mut words = fetch.argv().flat_map(str::split_whitespace).map(|word| word.trim_matches(['\'', '"']));
    let runs_our_fetch = words.any(|word| word == OP_INJECTOR) && words.next() == Some("fetch");
    if runs_our_fetch { Resolver::Connect } else { Resolver::Op }
}
