//! `make demo`: takes `direct.yaml` through the webhook, its own fetch and its start, all on loopback.

mod node;
mod programs;
mod vault;
mod webhook;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use node::Node;
use programs::Programs;

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let folder = paths
        .next()
        .context("usage: demo FOLDER-WITH-THE-PROGRAMS [EMULATOR]")?;
    let programs = Programs {
        folder,
        emulator: paths.next(),
    };
    let mut pod: Value = serde_saphyr::from_str(include_str!("../direct.yaml"))?;
    pod["metadata"]["annotations"]["operator.1password.io/connect-host"] = vault::serve()?.into();
    // The sample is no secret, so this app may show it.
    pod["spec"]["containers"][0]["command"][2] = r#"echo "Started with PASSWORD=$PASSWORD""#.into();
    println!(
        "# 1. The pod, as written\n{}",
        serde_saphyr::to_string(&pod)?
    );

    webhook::admit(
        programs.command(&programs.folder.join("op-injector")),
        &mut pod,
    )?;
    println!(
        "# 2. The pod, as the webhook admits it\n{}",
        serde_saphyr::to_string(&pod)?
    );

    let node = Node::new(programs, vault::TOKEN)?;
    println!(
        "# 3. Its init container reads the sample vault, whose password is {}",
        vault::PASSWORD
    );
    node.fetch(&pod["spec"]["initContainers"][0])?;
    println!("\n# 4. Its app starts");
    node.start(&pod["spec"]["containers"][0])
}
