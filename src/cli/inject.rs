//! `op-injector inject`: prints manifests with their pods and pod templates injected.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use op_core::gateway::GatewayFacts;
use op_core::patch::Patch;
use op_core::pod::{Entrypoints, ImageQuery};
use op_runtime::logging;
use op_webhook::registry::{Keyring, LookupContext, Registry};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::flags::{PodFlags, RegistryFlags};
use super::input::{
    Examination, FileText, InputIndex, InputObject, ManifestFile, examine, objects_in,
    template_path,
};
use super::output::print;
use super::{diff, manifests};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// A file of YAML or JSON manifests, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The namespace of objects that name none. They are printed without it
    #[arg(short, long)]
    namespace: Option<String>,
    /// The form of the output
    #[arg(short, long, default_value = "yaml", value_name = "FORMAT")]
    output: ManifestFormat,
    /// Show only what changes, as a unified diff
    #[arg(long)]
    diff: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Never ask a registry for an entrypoint
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    pod: PodFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ManifestFormat {
    Yaml,
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    logging::init_for_terminal();
    let mut registry_config = args.registry.into_config();
    registry_config.docker_config = registry_config.docker_config.or_else(user_docker_config);
    let registry = if args.offline {
        None
    } else {
        Some(Registry::new(registry_config, Arc::default())?)
    };
    let config = args.pod.into_config()?;

    let mut files = Vec::new();
    for path in &args.files {
        files.push(read_file(path)?);
    }
    // A failed `helm template` in front of the pipe must not pass as clean.
    ensure!(
        files.iter().any(|file| !file.documents.is_empty()),
        "the input holds no manifest"
    );

    let objects = objects_in(&files);
    let mut injector = ManifestInjector {
        config,
        registry,
        index: InputIndex::of(&objects, args.namespace.as_deref()),
        has_warned: false,
    };
    let mut injected: Vec<Vec<Value>> = files.iter().map(|file| file.documents.clone()).collect();
    let mut has_failed = false;
    // The work goes on after an error, so that one run shows all errors.
    for object in &objects {
        let position = &object.position;
        let copy = injected[position.file][position.document]
            .pointer_mut(&position.pointer)
            .context("an object is not in its document")?;
        let examination = injector.examine_with_lookups(object).await;
        injector.print_warnings(object, &examination);
        if let Some(error) = &examination.error {
            eprintln!("error: {}: {}", object.description, error.message());
            has_failed = true;
        } else if let Err(error) = injector.apply(&examination.patch, object, copy) {
            eprintln!("error: {}: {error:#}", object.description);
            has_failed = true;
        }
    }
    // No manifest is printed after an error, so that `| kubectl apply` cannot apply half of them.
    if has_failed {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(
        !(args.strict && injector.has_warned),
        "--strict is set, and there are warnings"
    );
    let output = if args.diff {
        render_diff(&files, &injected, args.output)?
    } else {
        render(&injected.concat(), args.output)?
    };
    print(&output)?;
    Ok(ExitCode::SUCCESS)
}

fn read_file(path: &Path) -> Result<ManifestFile> {
    let text = FileText::read(path)?;
    let name = text.name.clone();
    text.parse().context(name)
}

fn user_docker_config() -> Option<PathBuf> {
    let folder = match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir()?.join(".docker"),
    };
    Some(folder.join("config.json"))
}

/// `injected` has the new documents of each file.
fn render_diff(
    files: &[ManifestFile],
    injected: &[Vec<Value>],
    format: ManifestFormat,
) -> Result<String> {
    let mut text = String::new();
    for (file, new_documents) in files.iter().zip(injected) {
        for (index, (old, new)) in file.documents.iter().zip(new_documents).enumerate() {
            if old != new {
                let before = render(std::slice::from_ref(old), format)?;
                let after = render(std::slice::from_ref(new), format)?;
                text += &diff::unified(&before, &after, &file.describe_document(index));
            }
        }
    }
    Ok(text)
}

fn render(documents: &[Value], format: ManifestFormat) -> Result<String> {
    match (format, documents) {
        (ManifestFormat::Yaml, _) => {
            let texts: Result<Vec<String>> = documents.iter().map(manifests::to_yaml).collect();
            Ok(texts?.join("---\n"))
        }
        (ManifestFormat::Json, [only]) => Ok(format!("{only:#}\n")),
        (ManifestFormat::Json, _) => {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": documents});
            Ok(format!("{list:#}\n"))
        }
    }
}

struct ManifestInjector<'a> {
    config: op_core::Config,
    /// This is `None` under `--offline`.
    registry: Option<Arc<Registry>>,
    index: InputIndex<'a>,
    /// Whether there has been a warning that fails `--strict`.
    has_warned: bool,
}

impl<'a> ManifestInjector<'a> {
    /// Patches `copy`, which starts as a copy of the object.
    fn apply(&mut self, patch: &Patch, object: &InputObject<'a>, copy: &mut Value) -> Result<()> {
        if patch.is_empty() {
            return Ok(());
        }
        let Some(path) = template_path(object.value)? else {
            return Ok(());
        };
        let pod = path.iter().fold(copy, |value, field| &mut value[field]);
        let had_pull_secrets = has_pull_secrets(pod);
        patch.apply(pod)?;
        if !had_pull_secrets && has_pull_secrets(pod) {
            self.warn_of_lost_pull_secrets(object, pod);
        }
        Ok(())
    }

    /// The core never waits for a registry. It asks for the images that it needs, and is then run
    /// again with their entrypoints.
    async fn examine_with_lookups(&self, object: &InputObject<'a>) -> Examination {
        let view = self.index.view_from(object);
        let mut entrypoints = None;
        loop {
            match examine(
                object,
                view,
                &self.config,
                GatewayFacts::default(),
                |images| entrypoints.take().ok_or(images),
            ) {
                Ok(examination) => return examination,
                Err(images) => entrypoints = Some(self.look_up(images).await),
            }
        }
    }

    fn print_warnings(&mut self, object: &InputObject<'a>, examination: &Examination) {
        let description = &object.description;
        for warning in examination.warnings.diagnostics() {
            eprintln!("warning: {description}: {}", warning.message());
            self.has_warned = true;
        }
        for finding in &examination.import_findings {
            let level = if finding.is_certain {
                "warning"
            } else {
                "note"
            };
            eprintln!("{level}: {description}: {}", finding.diagnostic.message());
            self.has_warned |= finding.is_certain;
        }
    }

    /// The API server gives a pod its service account's pull secrets only if the pod has none. It
    /// does so before it calls any webhook, so only a pod that `inject` has changed loses them.
    fn warn_of_lost_pull_secrets(&mut self, object: &InputObject<'a>, pod: &Value) {
        let account = pod["spec"]["serviceAccountName"]
            .as_str()
            .unwrap_or("default");
        match self.index.view_from(object).has_pull_secrets(account) {
            Some(false) => return,
            Some(true) => self.has_warned = true,
            // The account is not in the input, and may well have none. `--strict` lets that pass.
            None => {}
        }
        eprintln!(
            "warning: {}: with --init-image-pull-secrets, the pod no longer gets the pull secrets \
             of service account \"{account}\"; list any in its imagePullSecrets",
            object.description
        );
    }

    async fn look_up(&self, images: Vec<ImageQuery>) -> Entrypoints {
        let lookups = images.into_iter().map(async |mut query| {
            // The cache answers a repeated query, so that one run sees one state of the registry.
            query.always_pulled = false;
            let Some(registry) = &self.registry else {
                let refusal = "--offline forbids look-ups; leave the flag out";
                return (query.image, Err(refusal.into()));
            };
            let context = LookupContext {
                namespace: "",
                keyring: &Keyring::default(),
                deadline: Instant::now() + LOOKUP_TIMEOUT,
            };
            let entrypoint = match registry.look_up(&query, context).await {
                Ok(found) => Ok(found.entrypoint),
                Err(failure) => Err(failure.for_command_line()),
            };
            (query.image, entrypoint)
        });
        futures::future::join_all(lookups)
            .await
            .into_iter()
            .collect()
    }
}

fn has_pull_secrets(pod: &Value) -> bool {
    !pod["spec"]["imagePullSecrets"][0].is_null()
}
