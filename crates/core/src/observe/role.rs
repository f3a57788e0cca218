//! Tells our helpers from the pod's own init containers.

use op_contract::paths::{OP_INJECTOR, OP_LAUNCH, OP_LAUNCH_IN_IMAGE};

use crate::names::{COPY_LAUNCH, COPY_OP, FETCH_PREFIX, REFRESH, REFRESH_PREFIX};
use crate::pod::Container;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum HelperRole {
    /// Copies `op` for mode `run`. 1Password's own injector adds such a container too.
    CopyOp,
    /// Copies `op-launch`.
    CopyLaunch,
    Fetch,
    /// The sidecar that keeps files current.
    Refresh,
}

impl HelperRole {
    /// A helper is known by its name and its command together, because the pod's author may have
    /// given the same name to a container of their own.
    pub fn of(container: &Container<'_>) -> Option<Self> {
        let role = Self::by_name(&container.name)?;
        let has_our_command = match role {
            Self::CopyOp | Self::CopyLaunch => mentions_bin_folder(container),
            Self::Fetch => mentions_bin_folder(container) || runs_injector_fetch(container),
            Self::Refresh => runs(container, &[OP_LAUNCH, OP_LAUNCH_IN_IMAGE], "refresh"),
        };
        has_our_command.then_some(role)
    }

    fn by_name(name: &str) -> Option<Self> {
        match name {
            COPY_OP => Some(Self::CopyOp),
            COPY_LAUNCH => Some(Self::CopyLaunch),
            _ if name.starts_with(FETCH_PREFIX) => Some(Self::Fetch),
            _ if name == REFRESH || name.starts_with(REFRESH_PREFIX) => Some(Self::Refresh),
            _ => None,
        }
    }
}

pub(super) fn runs_injector_fetch(container: &Container<'_>) -> bool {
    runs(container, &[OP_INJECTOR], "fetch")
}

fn mentions_bin_folder(container: &Container<'_>) -> bool {
    container.argv().any(|word| word.contains("/op/bin"))
}

/// Whether one of `programs` is followed by `subcommand` anywhere in the container's command.
/// Another webhook may have wrapped the command, or quoted it for a shell.
fn runs(container: &Container<'_>, programs: &[&str], subcommand: &str) -> bool {
    let mut words = container
        .argv()
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches(['\'', '"']));
    words.any(|word| programs.contains(&word)) && words.next() == Some(subcommand)
}
