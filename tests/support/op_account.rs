//! Answers the double for `op` from an account of the double for Connect.

use serde_json::{Value, json};

use super::doubles::from_hex;
use super::items;
use super::mock::{Reply, Request};

/// Returns `None` if the request does not come from the double for `op`.
pub fn answer(account: &Value, request: &Request) -> Option<Reply> {
    if request.path == "/look-up" {
        let names: Vec<&str> = request.header("names").split('/').collect();
        return Some(
            look_up(account, &names)
                .map_or_else(|error| Reply(404, Vec::new(), error.into()), Reply::ok),
        );
    }
    (!request.header("cost").is_empty()).then(|| Reply::ok("").with("holds", "values"))
}

fn find<'a>(list: &'a Value, member: &str, name: &str) -> Option<&'a Value> {
    let is_named = |entry: &&Value| {
        entry[member]
            .as_str()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    items(list)
        .iter()
        .find(|entry| entry["id"] == name || is_named(entry))
}

pub fn rate_limits(daily: u64, used: u64) -> Reply {
    let row = |holder: &str, action: &str, limit: u64, used: u64| json!({"type": holder, "action": action, "limit": limit, "used": used, "remaining": limit.saturating_sub(used), "reset": 60});
    Reply::ok(
        json!([
            row("token", "write", 100, 0),
            row("token", "read", daily, 0),
            row("account", "read_write", daily, used)
        ])
        .to_string(),
    )
}

fn summaries(list: &Value) -> Vec<u8> {
    let summary = |entry: &Value| {
        let members =
            entry.as_object().unwrap().iter().filter(|(name, _)| {
                !["items", "sections", "fields", "files"].contains(&name.as_str())
            });
        members
            .map(|(name, value)| (name.replace("updatedAt", "updated_at"), value.clone()))
            .collect::<Value>()
    };
    let shown = items(list)
        .iter()
        .filter(|entry| entry["outOfScope"] != true && entry["state"].is_null());
    format!("{:#}\n", shown.map(summary).collect::<Value>()).into()
}

/// With one name, this lists a vault's items. With two it gives an item, and with more a field or
/// file.
fn look_up(account: &Value, names: &[&str]) -> Result<Vec<u8>, String> {
    if names == ["?vaults"] {
        return Ok(summaries(account));
    }
    let vault = find(account, "name", names[0])
        .ok_or(format!("\"{}\" isn't a vault in this account", names[0]))?;
    if names.len() == 1 {
        return Ok(summaries(&vault["items"]));
    }
    let item = find(&vault["items"], "title", names[1]).ok_or(format!(
        "could not find item {} in vault {}",
        names[1],
        vault["id"].as_str().unwrap()
    ))?;
    let Some(name) = names[2..].last() else {
        let mut printed = item.clone();
        printed["updated_at"] = printed
            .as_object_mut()
            .unwrap()
            .remove("updatedAt")
            .unwrap();
        for file in printed
            .get_mut("files")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            file.as_object_mut().unwrap().remove("hex");
        }
        return Ok(format!("{printed:#}\n").into());
    };
    match (
        find(&item["fields"], "label", name),
        find(&item["files"], "name", name),
    ) {
        (Some(field), _) => Ok(field["value"].as_str().unwrap_or_default().into()),
        (_, Some(file)) => Ok(from_hex(file["hex"].as_str().unwrap())),
        _ => Err(format!(
            "item '{}/{}' does not have a field '{name}'",
            names[0], names[1]
        )),
    }
}
