//! Plays 1Password. It serves one vault with one item, by the routes of Connect's API.

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

pub const TOKEN: &str = "sample-token";
pub const PASSWORD: &str = "correct-horse-battery-staple";
const VAULT_ID: &str = "samplevault000000000000000";
const ITEM_ID: &str = "sampleitem0000000000000000";

/// Starts the server, which runs until the demo ends. Returns its URL.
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
    let expected = format!("Bearer {TOKEN}");
    if headers
        .get("authorization")
        .is_none_or(|given| *given != expected)
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
    let body = match segments[..] {
        ["v1", "vaults"] => json!([{"id": VAULT_ID, "name": "demo"}]),
        ["v1", "vaults", VAULT_ID, "items"] => json!([{"id": ITEM_ID, "title": "database"}]),
        ["v1", "vaults", VAULT_ID, "items", ITEM_ID] => {
            let field = json!({"id": "password", "label": "password", "value": PASSWORD});
            json!({"id": ITEM_ID, "fields": [field]})
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(body.to_string())
}
