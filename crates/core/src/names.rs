//! The names of the containers and volumes that we add to pods. Users rely on all of them.

pub const BIN_VOLUME: &str = "op-bin";
pub const STATE_VOLUME: &str = "op-state";
pub const WORK_VOLUME: &str = "op-fetch-work";
pub const CA_VOLUME: &str = "op-ca";
pub const GATEWAY_TOKEN_VOLUME: &str = "op-gateway-token";
pub const SECRETS_PREFIX: &str = "op-secrets-";
pub const TEMP_PREFIX: &str = "op-tmp-";
pub const RENDERED_PREFIX: &str = "op-rendered-";
pub const TOKEN_PREFIX: &str = "op-refresh-token-";
const TWIN_PREFIX: &str = "op-source-";

pub const COPY_OP: &str = "copy-op-bin";
pub const COPY_LAUNCH: &str = "copy-op-launch";
pub const FETCH_PREFIX: &str = "op-fetch-";
/// The name of a pod's first sidecar.
pub const REFRESH: &str = "op-refresh";
/// Further sidecars get this prefix, in a pod that needs more than one.
pub const REFRESH_PREFIX: &str = "op-refresh-";

/// Kubernetes' limit on the name of a container or volume.
pub const MAX_NAME_LENGTH: usize = 63;
/// A name that is too long ends in a hyphen and eight hexadecimal digits.
const HASH_SUFFIX_LENGTH: usize = 9;

pub fn fetch_container(container: &str) -> String {
    prefixed(FETCH_PREFIX, container)
}

pub fn refresh_container(container: &str) -> String {
    prefixed(REFRESH_PREFIX, container)
}

pub fn token_volume(container: &str) -> String {
    prefixed(TOKEN_PREFIX, container)
}

pub fn secrets_volume(container: &str) -> String {
    prefixed(SECRETS_PREFIX, container)
}

pub fn temp_volume(container: &str) -> String {
    prefixed(TEMP_PREFIX, container)
}

pub fn rendered_volume(container: &str) -> String {
    prefixed(RENDERED_PREFIX, container)
}

pub fn twin_volume(volume: &str) -> String {
    prefixed(TWIN_PREFIX, volume)
}

/// If the result would be too long, its end is replaced by a hash of `name`.
fn prefixed(prefix: &str, name: &str) -> String {
    let whole = [prefix, name].concat();
    if whole.len() <= MAX_NAME_LENGTH {
        return whole;
    }
    let start = &whole[..whole.floor_char_boundary(MAX_NAME_LENGTH - HASH_SUFFIX_LENGTH)];
    format!("{start}-{:08x}", fnv_1a(name))
}

/// The hash is written out here because stored pods carry its results, so it may never change.
fn fnv_1a(text: &str) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;
    text.bytes().fold(OFFSET_BASIS, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(PRIME)
    })
}
