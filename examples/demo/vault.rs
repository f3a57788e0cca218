//! 1Password's part: one vault with one item, behind Connect's routes.

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

pub const TOKEN: &str = "sample-token";
pub const PASSWORD: &str = "correct-horse-battery-staple";
const VAULT: &str = "samplevault000000000000000";
const ITEM: &str = "sampleitem0000000000000000";

/// Returns its URL. It runs until the demo ends.
pub fn serve() -> Result<String> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    let routes =
        Router::new().fallback(async |uri: Uri, headers: HeaderMap| answer(&uri, &headers));
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
    Ok(url)
}

fn answer(uri: &Uri, headers: &HeaderMap) -> Result<String, StatusCode> {
    println!("GET {uri}");
    if headers
        .get("authorization")
        .is_none_or(|given| *given != format!("Bearer {TOKEN}"))
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let body = match uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["v1", "vaults"] => json!([{"id": VAULT, "name": "demo"}]),
        ["v1", "vaults", VAULT, "items"] => json!([{"id": ITEM, "title": "database"}]),
        ["v1", "vaults", VAULT, "items", ITEM] => {
            json!({"id": ITEM, "fields": [{"id": "password", "label": "password", "value": PASSWORD}]})
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(body.to_string())
}
