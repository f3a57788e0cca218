//! Answers the double for `op` from an account of the double for Connect.

use serde_json::{Value, json};

use super::connect::{vault_summary, whole};
use super::doubles::from_hex;
use super::items;
use super::mock::{Reply, Request};

/// Returns `None` if the request does not come from the double for `op`.
pub fn answer(account: &Value, request: &Request) -> Option<Reply> {
    if request.path == "/look-up" {
        let names: Vec<&str> = request.header("names").split('/').collect();
        let heeds_case = request.header("through") == "connect";
        return Some(
            look_up(account, &names, heeds_case, request.header("account"))
                .map_or_else(|error| Reply(404, Vec::new(), error.into()), Reply::ok),
        );
    }
    (!request.header("cost").is_empty()).then(|| Reply::ok("").with("holds", "values"))
}

/// An archived item is found only by its id.
fn find<'a>(list: &'a Value, member: &str, name: &str, heeds_case: bool) -> Option<&'a Value> {
    let is_named = |entry: &&Value| {
        let own = entry[member].as_str().filter(|_| entry["state"].is_null());
        own.is_some_and(|own| own == name || (!heeds_case && own.eq_ignore_ascii_case(name)))
    };
    items(list)
        .iter()
        .find(|entry| entry["id"] == name || is_named(entry))
}

pub fn rate_limits(daily: u64, used: u64) -> Reply {
    let row = |holder: &str, action: &str, limit: u64, used: u64| json!({"type": holder, "action": action, "limit": limit, "used": used, "remaining": limit.saturating_sub(used), "reset": if used < limit { 3000 } else { 10 }});
    Reply::ok(
        json!([
            row("token", "write", 100, 0),
            row("token", "read", daily, used),
            row("account", "read_write", daily, used)
        ])
        .to_string(),
    )
}

fn name_in_op(name_in_connect: &str) -> &str {
    match name_in_connect {
        "updatedAt" => "updated_at",
        "contentVersion" => "content_version",
        other => other,
    }
}

fn summaries(list: &Value) -> Vec<u8> {
    let summary = |entry: &Value| {
        let members =
            entry.as_object().unwrap().iter().filter(|(name, _)| {
                !["items", "sections", "fields", "files"].contains(&name.as_str())
            });
        members
            .map(|(name, value)| (name_in_op(name), value.clone()))
            .collect::<Value>()
    };
    let shown = items(list)
        .iter()
        .filter(|entry| entry["outOfScope"] != true && entry["state"].is_null());
    format!("{:#}\n", shown.map(summary).collect::<Value>()).into()
}

/// With one name, this lists a vault's items. With two it gives an item, and with more a field or
/// file.
fn look_up(
    account: &Value,
    names: &[&str],
    heeds_case: bool,
    token: &str,
) -> Result<Vec<u8>, String> {
    if names == ["?vaults"] {
        return Ok(summaries(
            &items(account).iter().map(vault_summary).collect(),
        ));
    }
    let vault = find(account, "name", names[0], heeds_case)
        .ok_or(format!("\"{}\" isn't a vault in this account", names[0]))?;
    if names.len() == 1 {
        return Ok(summaries(&vault["items"]));
    }
    let item = find(&vault["items"], "title", names[1], heeds_case).ok_or(format!(
        "could not find item {} in vault {}",
        names[1],
        vault["id"].as_str().unwrap()
    ))?;
    let Some(name) = names[2..].last() else {
        let mut printed = whole(item, token);
        printed["updated_at"] = printed
            .as_object_mut()
            .unwrap()
            .remove("updatedAt")
            .unwrap();
        return Ok(format!("{printed:#}\n").into());
    };
    match (
        find(&item["fields"], "label", name, heeds_case),
        find(&item["files"], "name", name, heeds_case),
    ) {
        (Some(field), _) => Ok(field["value"].as_str().unwrap_or_default().into()),
        (_, Some(file)) => Ok(from_hex(file["hex"].as_str().unwrap())),
        _ => Err(format!(
            "item '{}/{}' does not have a field '{name}'",
            names[0], names[1]
        )),
    }
}
