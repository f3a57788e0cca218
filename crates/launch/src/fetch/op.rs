//! The resolver that calls the real `op`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::records::Item;
use op_contract::reference::SCHEME;
use op_contract::template;

use super::op_cli::{OpCli, pass};
use super::passed::Passed;
use super::resolver::{Failure, Resolver};
use super::setup::Setup;

/// Linux limits the length of a name and its value together, so these names leave the value all that they can.
const VALUE_PREFIX: &str = "V";

pub fn open(setup: Setup<'_>) -> Box<dyn Resolver + '_> {
    Box::new(OpCli::new(
        setup.op,
        setup.folder,
        setup.credentials,
        setup.ca_dir,
        setup.time_limit,
    ))
}

impl Resolver for OpCli<'_> {
    /// In one `op run`, whose child is [`report`].
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, Failure> {
        let mut command = self.command();
        command
            .args(["run", "--"])
            .arg(std::env::current_exe()?)
            .arg("report")
            .arg(self.output());
        for (index, reference) in references.iter().enumerate() {
            command.env(
                format!("{VALUE_PREFIX}{index}"),
                OsStr::from_bytes(reference),
            );
        }
        let mut values: Vec<Vec<u8>> = self
            .output_of(command)?
            .split(|byte| *byte == 0)
            .map(<[u8]>::to_vec)
            .collect();
        values.pop();
        if values.len() != references.len() {
            return Err(std::io::Error::other("op did not pass every value on").into());
        }
        Ok(values)
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, Failure> {
        if !reference.starts_with(SCHEME.as_bytes()) {
            return Err(std::io::Error::other("a reference must start with op://").into());
        }
        let mut command = self.command();
        command
            .args(["read", "-n", "-f", "-o"])
            .arg(self.output())
            .arg(OsStr::from_bytes(reference));
        self.output_of(command)
    }

    fn render(&self, text: &[u8], variables: &Passed<'_>) -> Result<Vec<u8>, Failure> {
        let input = self.folder.join("template");
        fs::write(&input, text)?;
        let mut command = self.command();
        command
            .args(["inject", "-f", "-i"])
            .arg(&input)
            .arg("-o")
            .arg(self.output());
        let text = String::from_utf8_lossy(text);
        // `${user}` in a reference means the container's variable, and must not find the one that we set.
        for name in template::references(&text)
            .flatten()
            .flat_map(template::variables)
        {
            if let Some(ours) = ["HOME", "USER", "PATH"]
                .iter()
                .find(|ours| ours.eq_ignore_ascii_case(name))
            {
                command.env_remove(ours);
            }
        }
        pass(&mut command, variables);
        self.output_of(command)
    }

    fn item(&self, name: &ItemName) -> Result<Item, Failure> {
        let mut command = self.command();
        command.args([
            "item",
            "get",
            "--format",
            "json",
            "--vault",
            &name.vault,
            "--",
            &name.item,
        ]);
        command.stdout(fs::File::create(self.output())?);
        // The decoder's own words may quote a value.
        serde_json::from_slice(&self.output_of(command)?).map_err(|_| {
            std::io::Error::other("op printed something other than an item; try another version")
                .into()
        })
    }

    fn item_version(&self, _: &ItemName) -> Option<ItemVersion> {
        None
    }

    fn has_spent_quota(&self) -> bool {
        OpCli::has_spent_quota(self)
    }
}

/// Writes the values that `op run` resolved to a file, each ended by NUL. On stdout they would be masked.
pub fn report(path: &Path) -> std::io::Result<()> {
    let values = (0..).map_while(|index| std::env::var_os(format!("{VALUE_PREFIX}{index}")));
    fs::write(
        path,
        values
            .flat_map(|value| value.into_vec().into_iter().chain([0]))
            .collect::<Vec<u8>>(),
    )
}
