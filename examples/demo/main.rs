//! `make demo`: takes `direct.yaml` through the webhook, its own fetch and its start, all on loopback.

mod node;
mod vault;
mod webhook;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use node::Node;

fn main() -> Result<()> {
    let programs: PathBuf = std::env::args_os().nth(1).context("usage: demo FOLDER-WITH-THE-PROGRAMS")?.into();
    let mut pod: Value = serde_saphyr::from_str(include_str!("../direct.yaml"))?;
    pod["metadata"]["annotations"]["operator.1password.io/connect-host"] = vault::serve()?.into();
    // The sample is no secret, so this app may show it.
    pod["spec"]["containers"][0]["command"][2] = r#"echo "Started with PASSWORD=$PASSWORD""#.into();
    println!("# 1. The pod, as written\n{}", serde_saphyr::to_string(&pod)?);

    webhook::admit(&programs.join("op-injector"), &mut pod)?;
    println!("# 2. The pod, as the webhook admits it\n{}", serde_saphyr::to_string(&pod)?);

    let node = Node::new(programs, vault::TOKEN)?;
    println!("# 3. Its init container reads the sample vault, whose password is {}", vault::PASSWORD);
    node.fetch(&pod["spec"]["initContainers"][0])?;
    println!("\n# 4. Its app starts");
    node.start(&pod["spec"]["containers"][0])
}
