//! Tells our init containers from the pod's own.

use op_contract::paths::{OP_INJECTOR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};

use crate::names::{COPY_LAUNCH, COPY_OP, FETCH_PREFIX, REFRESH, REFRESH_PREFIX};
use crate::pod::Container;
use op_contract::backend::Backend;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum HelperRole {
    /// Copies `op` for mode `run`. The old injector adds one too.
    CopyOp,
    /// Copies `op-launch`.
    CopyLaunch,
    Fetch,
    /// The sidecar that keeps files current.
    Refresh,
}

impl HelperRole {
    /// A name is not enough, as the pod's author may have chosen the same.
    pub fn of(container: &Container<'_>) -> Option<Self> {
        let role = match &*container.name {
            COPY_OP => Self::CopyOp,
            COPY_LAUNCH => Self::CopyLaunch,
            name if name.starts_with(FETCH_PREFIX) => Self::Fetch,
            name if name == REFRESH || name.starts_with(REFRESH_PREFIX) => {
                return runs(container, &[OP_LAUNCH, OP_LAUNCH_IN_IMAGE], "refresh")
                    .then_some(Self::Refresh);
            }
            _ => return None,
        };
        let is_ours = container.argv().any(|word| word.contains("/op/bin"))
            || (role == Self::Fetch && resolver_of(container) == Backend::Connect);
        is_ours.then_some(role)
    }
}

/// Another webhook may have wrapped the command, or quoted it for a shell.
fn runs(helper: &Container<'_>, programs: &[&str], subcommand: &str) -> bool {
    let mut words = helper
        .argv()
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches(['\'', '"']));
    words.any(|word| programs.contains(&word)) && words.next() == Some(subcommand)
}

pub fn resolver_of(fetch: &Container<'_>) -> Backend {
    if runs(fetch, &[OP_INJECTOR], "fetch") {
        Backend::Connect
    } else {
        Backend::Op
    }
}
