//! The resolver of `resolver: op`, which lets the `op` CLI turn references into values.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{OP_FAILED, UNUSABLE_REFERENCE};
use op_contract::item_path::ItemName;
use op_contract::op_error::OpErrorKind;
use op_contract::receipt::ItemVersion;
use op_contract::records::{File, Item};
use op_contract::reference::{Reference, SCHEME};
use op_contract::template;

use super::cli::{OpCli, add_variables};
use crate::error::{ReadError, StoreFailure, attachment_of_wrong_size, no_such_item};
use crate::op_env::OpEnv;
use crate::resolver::{Resolver, ResolverSetup};
use crate::shadowing::find_hidden_field;
use crate::whole_item::WholeItem;

/// The pauses before each new attempt to reach a Connect server that may still be starting.
const RETRY_PAUSES_IN_SECONDS: [u64; 4] = [1, 2, 4, 8];
/// The variables that we set for `op`, and whose names a template may well use for its own ends.
const VARIABLES_SET_FOR_OP: [&str; 3] = ["HOME", "USER", "PATH"];

struct OpResolver<'a> {
    op: OpCli<'a>,
    /// True once a call has got past signing in, and so may have cost requests.
    got_past_sign_in: Cell<bool>,
}

pub fn open_resolver(setup: ResolverSetup<'_>) -> Box<dyn Resolver + '_> {
    Box::new(OpResolver {
        op: OpCli {
            program: setup.op_path,
            folder: setup.folder,
            connection_env: setup.connection_env,
            ca_dir: setup.ca_dir,
            time_limit: setup.time_limit,
            logs_long_waits: true,
        },
        got_past_sign_in: Cell::new(false),
    })
}

impl Resolver for OpResolver<'_> {
    /// Makes one call of `op run`, with each reference in a variable. The child of that call is
    /// `op-launch report`, which runs [`write_resolved_values`].
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, ReadError> {
        let mut command = self.op.command();
        command
            .args(["run", "--"])
            .arg(std::env::current_exe()?)
            .arg("report")
            .arg(self.op.output_file());
        for (index, reference) in references.iter().enumerate() {
            command.env(value_variable(index), OsStr::from_bytes(reference));
        }
        let output = self.output_of(command)?;
        let mut values: Vec<Vec<u8>> = output.split(|byte| *byte == 0).map(Vec::from).collect();
        // The last NUL is followed by an empty piece.
        values.pop();
        if values.len() != references.len() {
            return Err(Diagnostic::new(OP_FAILED, "op did not pass every value on").into());
        }
        for (reference, value) in references.iter().zip(&values) {
            self.check_empty_password(reference, value)?;
        }
        Ok(values)
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, ReadError> {
        // Without this prefix, `op` might parse the text as a flag.
        if !reference.starts_with(SCHEME.as_bytes()) {
            let cause = "a reference must start with op://";
            return Err(Diagnostic::new(UNUSABLE_REFERENCE, cause).into());
        }
        let value = self.output_of(self.op.read_command(reference))?;
        self.check_empty_password(reference, &value)?;
        Ok(value)
    }

    fn render(&self, template: &[u8], variables: &OpEnv) -> Result<Vec<u8>, ReadError> {
        let input = self.op.folder.join("template");
        fs::write(&input, template)?;
        let mut command = self.op.command();
        command
            .args(["inject", "-f", "-i"])
            .arg(&input)
            .arg("-o")
            .arg(self.op.output_file());
        remove_shadowing_variables(&mut command, &String::from_utf8_lossy(template));
        add_variables(&mut command, variables);
        self.output_of(command)
    }

    fn item(&self, name: &ItemName, with_attachments: bool) -> Result<WholeItem, ReadError> {
        let item = self.read_item(&name.vault, &name.item)?;
        let vault_id = item.vault.as_ref().map(|vault| &vault.id);
        let version = vault_id.map(|vault_id| ItemVersion {
            vault_id: vault_id.clone(),
            item_id: item.id.clone(),
            version: item.version,
        });
        WholeItem::of(&item, version, with_attachments, |file| {
            self.read_attachment(vault_id.unwrap_or(&name.vault), &item.id, file)
        })
    }

    /// `op run`, `op read` and `op inject` do not say which version they have read.
    fn item_version(&self, _: &ItemName) -> Option<ItemVersion> {
        None
    }

    fn has_namesake(&self, _: &str) -> bool {
        false
    }

    fn may_have_spent_quota(&self) -> bool {
        self.got_past_sign_in.get() && !self.uses_connect()
    }
}

impl OpResolver<'_> {
    fn uses_connect(&self) -> bool {
        self.op.connection_env.credentials().is_connect()
    }

    fn read_item(&self, vault: &str, item: &str) -> Result<Item, ReadError> {
        let command = self.op.item_command(vault, item)?;
        let item = OpCli::decode_item(&self.output_of(command)?)?;
        // `op` returns an archived item if it is named by its id.
        if item.state.is_gone() {
            return Err(no_such_item().into());
        }
        Ok(item)
    }

    /// `op` does not say which field it has read. Reading the item costs requests, so that is done
    /// only where an empty value does the most harm.
    fn check_empty_password(&self, reference: &[u8], value: &[u8]) -> Result<(), ReadError> {
        let text = String::from_utf8_lossy(reference);
        let Some(reference) = Reference::split(&text) else {
            return Ok(());
        };
        let first_name = reference.field().next().unwrap_or_default();
        if !value.is_empty() || !first_name.eq_ignore_ascii_case("password") {
            return Ok(());
        }
        let item = self.read_item(reference.vault(), reference.item())?;
        match find_hidden_field(&item, &reference) {
            None => Ok(()),
            Some(diagnostic) => Err(ReadError::Store(Box::new(StoreFailure {
                diagnostic,
                reference: Some(text.into()),
                suggestion: None,
            }))),
        }
    }

    /// The attachment is read by its id, because some file names are not valid in a reference.
    fn read_attachment(&self, vault: &str, item: &str, file: &File) -> Result<Vec<u8>, ReadError> {
        let reference = format!("{SCHEME}{vault}/{item}/{}", file.id);
        let content = self.output_of(self.op.read_command(reference.as_bytes()))?;
        // Some versions of `op` exit with 0 after a server's error.
        if !file.has_size_of(&content) {
            return Err(attachment_of_wrong_size().into());
        }
        Ok(content)
    }

    fn output_of(&self, mut command: Command) -> Result<Vec<u8>, ReadError> {
        if self.uses_connect() {
            self.run_until_connect_is_up(&mut command)?;
        } else {
            // Every request of a service account counts against its quota, so nothing is repeated.
            self.run_once(&mut command)?;
        }
        Ok(self.op.take_output()?)
    }

    fn run_until_connect_is_up(&self, command: &mut Command) -> Result<(), ReadError> {
        for (attempt, seconds) in RETRY_PAUSES_IN_SECONDS.into_iter().enumerate() {
            match self.run_once(command) {
                Err(ReadError::OpFailed(error)) if may_be_starting(&error.cause, attempt) => {
                    std::thread::sleep(Duration::from_secs(seconds));
                }
                outcome => return outcome,
            }
        }
        self.run_once(command)
    }

    fn run_once(&self, command: &mut Command) -> Result<(), ReadError> {
        let mut child = self.op.spawn(command)?;
        let outcome = self.op.wait(&mut child);
        let was_free = matches!(&outcome, Err(ReadError::OpFailed(error)) if error.cost_no_quota);
        if !was_free {
            self.got_past_sign_in.set(true);
        }
        outcome
    }
}

/// Whether a Connect server that is still starting could have caused this error.
fn may_be_starting(cause: &OpErrorKind, attempt: usize) -> bool {
    match cause {
        // Old servers answer their very first request with 401.
        OpErrorKind::Token => attempt == 0,
        OpErrorKind::Network | OpErrorKind::SignIn | OpErrorKind::Unknown => true,
        _ => false,
    }
}

/// `${user}` in a template's reference means the container's variable. `op` ignores the case of a
/// name, so it must not find the `USER` that we have set for it.
fn remove_shadowing_variables(command: &mut Command, template: &str) {
    // `flatten` skips the parts of the template that cannot be parsed. `op` reports those itself.
    let names = template::references(template)
        .flatten()
        .flat_map(template::variables);
    for name in names {
        for ours in VARIABLES_SET_FOR_OP {
            if ours.eq_ignore_ascii_case(name) {
                command.env_remove(ours);
            }
        }
    }
}

/// Linux limits the length of a name and its value together, so a short name leaves the most room.
fn value_variable(index: usize) -> String {
    format!("V{index}")
}

/// Runs as the child of `op run`, and writes the resolved values to a file, each ended by NUL.
/// `op` would mask the values if they were printed.
pub fn write_resolved_values(path: &Path) -> io::Result<()> {
    let mut content = Vec::new();
    for value in (0..).map_while(|index| std::env::var_os(value_variable(index))) {
        content.extend(value.as_bytes());
        content.push(0);
    }
    fs::write(path, content)
}
