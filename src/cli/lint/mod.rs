//! `op-injector lint`

mod findings;
mod folders;
mod lines;
mod locate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use op_contract::reference::SCHEME;
use serde_json::{Value, json};

use super::flags::DefaultFlags;
use super::input::{File, Surroundings};
use super::manifests::Unreadable;
use super::output::{Format, print};
use lines::Lines;
use op_contract::diagnostic::one_line;
use op_core::Config;
use op_core::pod::DOMAIN;

#[derive(clap::Args)]
pub struct Args {
    /// Files of YAML or JSON manifests, folders of them, or - for standard input
    #[arg(required_unless_present = "files", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same, as kubectl takes them
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The namespace of objects that name none
    #[arg(short, long)]
    namespace: Option<String>,
    /// Leave out the findings whose line of output has this text. May be repeated
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ignore: Vec<String>,
    /// The form of the output
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    defaults: DefaultFlags,
}

#[derive(serde::Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    file: String,
    line: u64,
    /// `error` if the pod would be denied or the file cannot be read, and otherwise `warning`.
    severity: &'static str,
    object: Option<String>,
    message: String,
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let object = self
            .object
            .as_ref()
            .map(|object| format!("{object}: "))
            .unwrap_or_default();
        write!(
            f,
            "{}:{}: {}: {object}{}",
            one_line(&self.file),
            self.line,
            self.severity,
            self.message
        )
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Config {
        defaults: args.defaults.into_defaults()?,
        ..Config::default()
    };
    let (files, mut rows) = read(&[args.paths, args.files].concat())?;
    // A failed `helm template` in front of the pipe must not pass as clean.
    ensure!(
        !rows.is_empty() || files.iter().any(|file| !file.documents.is_empty()),
        "the input holds no manifest"
    );

    let objects = File::objects(&files);
    let surroundings = Surroundings::of(&objects, args.namespace.as_deref());
    let lines: Vec<_> = files
        .iter()
        .map(|file| std::cell::LazyCell::new(|| Lines::of(&file.text)))
        .collect();
    rows.extend(
        findings::all(&objects, &surroundings, &config)
            .into_iter()
            .map(|finding| Row {
                file: files[finding.spot.file].name.clone(),
                line: lines[finding.spot.file].find(finding.spot.document, &finding.spot.pointer),
                severity: if finding.is_error { "error" } else { "warning" },
                object: finding.object.map(one_line),
                message: one_line(finding.message),
            }),
    );
    rows.retain(|row| {
        !args
            .ignore
            .iter()
            .any(|text| row.to_string().contains(text))
    });
    rows.sort();
    rows.dedup();
    print(&match args.output {
        Format::Text => rows
            .iter()
            .flat_map(|row| [row.to_string(), "\n".into()])
            .collect(),
        Format::Json => format!("{:#}\n", json!({"ok": rows.is_empty(), "findings": rows})),
    })?;
    Ok(if rows.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The files that can be parsed, and a finding for each of the others.
fn read(paths: &[PathBuf]) -> Result<(Vec<File>, Vec<Row>)> {
    let (mut files, mut rows) = (Vec::new(), Vec::new());
    for path in paths {
        // A folder also holds values files, templates and the like, which are none of our business.
        let is_searched = path.is_dir();
        for path in if is_searched {
            folders::manifests_in(path)?
        } else {
            vec![path.clone()]
        } {
            let text = File::read_text(&path).with_context(|| File::name_of(&path))?;
            let is_ours = text.text.contains(DOMAIN) || text.text.contains(SCHEME);
            let is_template = text.text.contains("{{");
            let is_object = |document: &Value| {
                document["kind"].is_string() && document["apiVersion"].is_string()
            };
            match File::parse(&path, text) {
                Ok(file) if is_searched && !file.documents.iter().any(is_object) => {}
                Ok(file) => files.push(file),
                Err(_) if is_searched && !is_ours => {}
                Err(error) => {
                    let hint = if is_template {
                        "; if it is a Helm template, lint the output of helm template"
                    } else {
                        ""
                    };
                    let line = error
                        .downcast_ref()
                        .and_then(|error: &Unreadable| error.line)
                        .unwrap_or(1);
                    let (file, message) = (
                        File::name_of(&path),
                        one_line(format_args!("{error}{hint}")),
                    );
                    rows.push(Row {
                        file,
                        line,
                        severity: "error",
                        object: None,
                        message,
                    });
                }
            }
        }
    }
    Ok((files, rows))
}
