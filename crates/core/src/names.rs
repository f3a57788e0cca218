//! The names that appear in injected pods. All are part of the public contract.

pub const BIN_VOLUME: &str = "op-bin";
pub const STATE_VOLUME: &str = "op-state";
pub const WORK_VOLUME: &str = "op-fetch-work";
pub const SECRETS_PREFIX: &str = "op-secrets-";
pub const TEMP_PREFIX: &str = "op-tmp-";
pub const RENDERED_PREFIX: &str = "op-rendered-";
const TWIN_PREFIX: &str = "op-source-";
pub const TOKEN_PREFIX: &str = "op-refresh-token-";
pub const CA_VOLUME: &str = "op-ca";

pub const COPY_OP: &str = "copy-op-bin";
pub const COPY_LAUNCH: &str = "copy-op-launch";
pub const FETCH_PREFIX: &str = "op-fetch-";
pub const REFRESH: &str = "op-refresh";
/// For those after the first, where one cannot serve all.
pub const REFRESH_PREFIX: &str = "op-refresh-";

pub const MAX_NAME_LENGTH: usize = 63;

pub fn fetch_container(container: &str) -> String {
    fit(FETCH_PREFIX, container)
}

pub fn refresh_container(container: &str) -> String {
    fit(REFRESH_PREFIX, container)
}

pub fn token_volume(container: &str) -> String {
    fit(TOKEN_PREFIX, container)
}

pub fn secrets_volume(container: &str) -> String {
    fit(SECRETS_PREFIX, container)
}

pub fn temp_volume(container: &str) -> String {
    fit(TEMP_PREFIX, container)
}

pub fn rendered_volume(container: &str) -> String {
    fit(RENDERED_PREFIX, container)
}

pub fn twin_volume(volume: &str) -> String {
    fit(TWIN_PREFIX, volume)
}

fn fit(prefix: &str, container: &str) -> String {
    let name = [prefix, container].concat();
    if name.len() <= MAX_NAME_LENGTH {
        return name;
    }
    // FNV-1a, spelled out: stored pods carry these names, so the hash may never change.
    let hash = container.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!(
        "{}-{hash:08x}",
        &name[..name.floor_char_boundary(MAX_NAME_LENGTH - 9)]
    )
}
