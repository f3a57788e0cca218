//! A stand-in for the read routes of 1Password Connect, written from its API description. Tokens
//! must start with `test-`.
//!
//! An account is a list of vaults as Connect gives them, each with its whole `items`. A file has
//! its bytes as `hex`, and a vault with `outOfScope` exists but is not the token's. Missing ids are
//! made up. A field whose value is `TOKEN` holds what follows `test-` in the token that asks.
//!
//! The double for `op` reads the same account, if this is its Connect host or its proxy.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::certificates::Pair;
use super::doubles::{from_hex, hex};
use super::mock::{Mock, Reply, Request};
use super::{items, key, op_account, until};

#[derive(Clone)]
pub struct Connect {
    mock: Arc<Mock>,
    pub url: String,
    state: Arc<Mutex<State>>,
}

pub struct State {
    pub account: Value,
    /// The status of every answer, while it is set.
    pub outage: Option<u16>,
    /// A service account's daily limit. Each call of the double for `op` adds its cost to `used`.
    pub daily_limit: u64,
    pub used: u64,
}

impl State {
    /// Finds an item by its title, in any vault.
    pub fn item(&mut self, title: &str) -> &mut Value {
        let vaults = self.account.as_array_mut().unwrap().iter_mut();
        vaults
            .flat_map(|vault| vault["items"].as_array_mut().unwrap())
            .find(|item| item["title"] == title)
            .unwrap()
    }

    /// Gives fields and files of an item new contents, by their names.
    pub fn edit(&mut self, title: &str, contents: &[(&str, &str)]) -> &mut Value {
        let item = self.item(title);
        for (name, content) in contents {
            let mut fields = item
                .get_mut("fields")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            if let Some(field) = fields.find(|field| field["label"] == *name) {
                field["value"] = (*content).into();
            } else {
                let file = item["files"]
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .find(|file| file["name"] == *name)
                    .unwrap();
                *file = json!({"id": id_of(content), "name": name, "size": content.len(), "hex": hex(content.as_bytes())});
            }
        }
        item["version"] = (item["version"].as_u64().unwrap() + 1).into();
        item["updatedAt"] = humantime::format_rfc3339_seconds(SystemTime::now())
            .to_string()
            .into();
        item
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let cost = request.header("cost").parse::<u64>().unwrap_or(0);
        self.used += cost;
        match self.outage {
            Some(status) => Reply::status(status),
            None if request.header("names") == "?ratelimit" => {
                op_account::rate_limits(self.daily_limit, self.used)
            }
            None if cost > 0 && self.used > self.daily_limit => Reply::status(429),
            None => answer(&self.account, request),
        }
    }
}

impl Connect {
    pub fn start(ip: &str, account: &Value) -> Self {
        Self::with_faults(ip, None, account, |_| None)
    }

    /// If `fault` returns a reply for a request, the server sends that reply and not its own.
    pub fn with_faults(
        ip: &str,
        tls: Option<&Pair>,
        account: &Value,
        fault: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::new(Mutex::new(State {
            account: completed(account),
            outage: None,
            daily_limit: 1000,
            used: 0,
        }));
        let own = state.clone();
        let mock = Mock::start(ip, tls, move |request| {
            fault(request).unwrap_or_else(|| own.lock().unwrap().answer(request))
        });
        Self {
            url: format!(
                "http{}://{}",
                if tls.is_some() { "s" } else { "" },
                mock.host
            ),
            mock: mock.into(),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Waits for `count` further requests whose paths end in `path`.
    pub fn await_requests(&self, path: &str, count: usize) {
        let so_far = || {
            self.requests()
                .iter()
                .filter(|request| request.path.ends_with(path))
                .count()
        };
        let wanted = so_far() + count;
        until(&format!("requests for {path}"), || so_far() >= wanted);
    }

    /// Rewrites a pod, or an object that holds a token, to use this server in place of a service
    /// account.
    pub fn serving(&self, object: &Value, resolver: &str) -> Value {
        let text = object
            .to_string()
            .replace("OP_SERVICE_ACCOUNT_TOKEN", "OP_CONNECT_TOKEN");
        let mut adapted: Value =
            serde_json::from_str(&text.replace("service-account-secret", "connect-secret"))
                .unwrap();
        if object["metadata"]["annotations"]
            .get(key("inject"))
            .is_some()
        {
            adapted["metadata"]["annotations"][key("resolver")] = resolver.into();
            adapted["metadata"]["annotations"][key("connect-host")] = self.url.clone().into();
        }
        adapted
    }

    pub fn requests(&self) -> Vec<Request> {
        self.mock.requests()
    }

    /// The path of each request. A call of `op` counts as one request, whose path is its
    /// subcommand.
    pub fn paths(&self) -> Vec<String> {
        self.requests()
            .into_iter()
            .map(|request| request.path)
            .filter(|path| path != "/look-up")
            .collect()
    }
}

/// The id that is made up for a vault's name, an item's title, a field's label or a file's name.
pub fn id_of(name: &str) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("{:a>26x}", hasher.finish())
}

pub fn completed(account: &Value) -> Value {
    fn each<'a>(parent: &'a mut Value, list: &str, name: &str) -> Vec<&'a mut Value> {
        let mut entries: Vec<_> = parent
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .collect();
        for entry in &mut entries {
            let id = id_of(entry[name].as_str().unwrap_or_default());
            entry
                .as_object_mut()
                .unwrap()
                .entry("id")
                .or_insert(id.into());
        }
        entries
    }
    let mut all = json!({"vaults": account});
    for vault in each(&mut all, "vaults", "name") {
        let of_vault = json!({"id": vault["id"]});
        for item in each(vault, "items", "title") {
            let usual = json!({"vault": of_vault, "category": "LOGIN", "version": 1, "updatedAt": "2026-01-02T03:04:05Z"});
            for (name, value) in usual.as_object().unwrap() {
                item.as_object_mut()
                    .unwrap()
                    .entry(name)
                    .or_insert(value.clone());
            }
            each(item, "fields", "label");
            for file in each(item, "files", "name") {
                let size = file["hex"].as_str().unwrap().len() / 2;
                file.as_object_mut()
                    .unwrap()
                    .entry("size")
                    .or_insert(size.into());
                file["content_path"] = "/v1/as/reported/wrong".into();
            }
        }
    }
    all["vaults"].take()
}

/// `account` must be [`completed`].
pub fn answer(account: &Value, request: &Request) -> Reply {
    if let Some(reply) = op_account::answer(account, request) {
        return reply;
    }
    route(account, request).unwrap_or_else(|status| {
        // The error quotes the token, which is the worst that it could do.
        let message = format!("TEXT-FROM-THE-SERVER {}", request.header("authorization"));
        Reply(
            status,
            Vec::new(),
            json!({"status": status, "message": message})
                .to_string()
                .into(),
        )
    })
}

fn route(account: &Value, request: &Request) -> Result<Reply, u16> {
    let token = request
        .header("authorization")
        .strip_prefix("Bearer test-")
        .filter(|token| !token.contains(' '));
    let token = token.ok_or(401_u16)?;
    if request.method != "GET" {
        return Err(405);
    }
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let steps: Vec<&str> = path
        .strip_prefix("/v1/vaults")
        .ok_or(404_u16)?
        .split('/')
        .skip(1)
        .collect();
    let reply =
        |body: Value| Ok(Reply::ok(body.to_string()).with("content-type", "application/json"));

    let [vault, steps @ ..] = &steps[..] else {
        let in_scope =
            matching(account, "name", query)?.filter(|vault| vault["outOfScope"] != true);
        return reply(in_scope.map(vault_summary).collect());
    };
    let vault = by_id(account, vault)?;
    if vault["outOfScope"] == true {
        return Err(403);
    }
    let (item, steps) = match steps {
        [] => return reply(vault_summary(vault)),
        ["items"] => {
            let summary = |item| without(item, &["sections", "fields", "files"]);
            return reply(
                matching(&vault["items"], "title", query)?
                    .map(summary)
                    .collect(),
            );
        }
        ["items", item, steps @ ..] => (by_id(&vault["items"], item)?, steps),
        _ => return Err(404),
    };
    match steps {
        [] => reply(whole(item, token)),
        ["files"] => reply(items(&whole(item, token)["files"]).into()),
        ["files", file, "content"] => Ok(Reply::ok(from_hex(
            by_id(&item["files"], file)?["hex"].as_str().unwrap(),
        ))),
        _ => Err(404),
    }
}

/// The content version moves when an item is added or edited. Nothing promises that it moves when
/// an item is archived, so here it does not.
pub fn vault_summary(vault: &Value) -> Value {
    let versions = items(&vault["items"]).iter().map(|item| &item["version"]);
    let mut summary = without(vault, &["items"]);
    summary["contentVersion"] = versions.filter_map(Value::as_u64).sum::<u64>().into();
    summary
}

/// The item without the contents of its files.
pub fn whole(item: &Value, token: &str) -> Value {
    let mut item = item.clone();
    for field in item
        .get_mut("fields")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        match field["value"].as_str() {
            Some("TOKEN") => field["value"] = token.into(),
            Some("") => *field = without(field, &["value"]),
            _ => {}
        }
    }
    for file in item
        .get_mut("files")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        *file = without(file, &["hex"]);
    }
    item
}

fn without(object: &Value, members: &[&str]) -> Value {
    let kept = object
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, _)| !members.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Paths take only ids.
fn by_id<'a>(list: &'a Value, id: &str) -> Result<&'a Value, u16> {
    if id.len() != 26
        || !id
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    {
        return Err(400);
    }
    items(list)
        .iter()
        .find(|entry| entry["id"] == id)
        .ok_or(404)
}

/// A filter heeds case, and must be percent-encoded.
fn matching<'a>(
    list: &'a Value,
    member: &'a str,
    query: &str,
) -> Result<impl Iterator<Item = &'a Value>, u16> {
    if query.contains(['"', '+']) {
        return Err(400);
    }
    let wanted =
        match url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "filter") {
            Some((_, filter)) => {
                let name = filter
                    .strip_prefix(&format!("{member} eq \""))
                    .and_then(|rest| rest.strip_suffix('"'));
                Some(name.ok_or(400_u16)?.to_owned())
            }
            None => None,
        };
    Ok(items(list).iter().filter(move |entry| {
        wanted
            .as_ref()
            .is_none_or(|wanted| entry[member] == *wanted)
    }))
}
