//! `op-injector inject`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::diff;
use super::flags::{PodFlags, RegistryFlags};
use super::input::{Examined, File, Object, Surroundings, examine, template_path};
use super::manifests;
use op_core::pod::{Entrypoints, ImageQuery};
use op_runtime::logging;
use op_webhook::registry::{Asker, Keyring, Registry};

const LOOKUP_TIME: Duration = Duration::from_secs(30);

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
    output: Format,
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
enum Format {
    Yaml,
    Json,
}

struct Injector<'a> {
    config: op_core::Config,
    registry: Option<Arc<Registry>>,
    surroundings: Surroundings<'a>,
    warnings: usize,
    errors: usize,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    logging::init_for_terminal();
    let mut registry = args.registry.into_config();
    registry.docker_config = registry.docker_config.or_else(own_docker_config);
    let registry = if args.offline {
        None
    } else {
        Some(Registry::new(registry, Arc::default())?)
    };
    let config = args.pod.into_config()?;

    let read = |path: &PathBuf| File::parse(path, File::read_text(path)?);
    let files = args
        .files
        .iter()
        .map(|path| read(path).with_context(|| File::name_of(path)));
    let files = files.collect::<Result<Vec<File>>>()?;
    // A failed `helm template` in front of the pipe must not pass as clean.
    ensure!(
        files.iter().any(|file| !file.documents.is_empty()),
        "the input holds no manifest"
    );

    let objects = File::objects(&files);
    let surroundings = Surroundings::of(&objects, args.namespace.as_deref());
    let mut injector = Injector {
        config,
        registry,
        surroundings,
        warnings: 0,
        errors: 0,
    };
    let mut injected: Vec<Vec<Value>> = files.iter().map(|file| file.documents.clone()).collect();
    for object in &objects {
        let document = &mut injected[object.spot.file][object.spot.document];
        let copy = document
            .pointer_mut(&object.spot.pointer)
            .context("an object is not in its document")?;
        // Each fault is reported and the work goes on, so that one run shows them all.
        if let Err(error) = injector.inject(object, copy).await {
            eprintln!("error: {}: {error:#}", object.place);
            injector.errors += 1;
        }
    }
    // Nothing is printed on failure, so `| kubectl apply` cannot apply half of it.
    if injector.errors > 0 {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(
        !args.strict || injector.warnings == 0,
        "--strict is set, and there are warnings"
    );
    let output = if args.diff {
        changes(&files, &injected, args.output)
    } else {
        render(&injected.concat(), args.output)
    };
    super::output::print(&output?)?;
    Ok(ExitCode::SUCCESS)
}

fn changes(files: &[File], injected: &[Vec<Value>], format: Format) -> Result<String> {
    let mut text = String::new();
    for (file, documents) in files.iter().zip(injected) {
        for (index, pair) in file
            .documents
            .iter()
            .zip(documents)
            .enumerate()
            .filter(|(_, (old, new))| old != new)
        {
            let [before, after] = <[&Value; 2]>::from(pair)
                .map(|document| render(std::slice::from_ref(document), format));
            text += &diff::unified(&before?, &after?, &file.place(index));
        }
    }
    Ok(text)
}

fn own_docker_config() -> Option<PathBuf> {
    let folder = std::env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")));
    Some(folder?.join("config.json"))
}

fn render(documents: &[Value], format: Format) -> Result<String> {
    Ok(match (format, documents) {
        (Format::Yaml, _) => documents
            .iter()
            .map(manifests::to_yaml)
            .collect::<Result<Vec<_>>>()?
            .join("---\n"),
        (Format::Json, [only]) => format!("{only:#}\n"),
        (Format::Json, _) => format!(
            "{:#}\n",
            json!({"apiVersion": "v1", "kind": "List", "items": documents})
        ),
    })
}

impl<'a> Injector<'a> {
    /// Changes `copy`, which starts as the object.
    async fn inject(&mut self, object: &Object<'a>, copy: &mut Value) -> Result<()> {
        let neighbours = self.surroundings.around(object);
        let mut entrypoints = None;
        let Examined {
            warnings,
            findings,
            patch,
        } = loop {
            match examine(object, neighbours, &self.config, |images| {
                entrypoints.take().ok_or(images)
            }) {
                Ok(examined) => break examined,
                Err(images) => entrypoints = Some(self.entrypoints(images).await),
            }
        };
        let mut warn = |message: &str, is_certain: bool| {
            eprintln!(
                "{}: {}: {message}",
                if is_certain { "warning" } else { "note" },
                object.place
            );
            self.warnings += usize::from(is_certain);
        };
        for warning in warnings.messages() {
            warn(warning, true);
        }
        for finding in findings {
            warn(&finding.diagnostic.message(), finding.is_certain);
        }

        let patch = patch?;
        let Some(path) = template_path(object.value)?.filter(|_| !patch.is_empty()) else {
            return Ok(());
        };
        let template = path.iter().fold(copy, |value, field| &mut value[field]);
        let had_pull_secrets = !template["spec"]["imagePullSecrets"][0].is_null();
        patch.apply(template)?;
        // The API server adds the account's only to a pod that has none, and it does so before any webhook.
        if !had_pull_secrets && !template["spec"]["imagePullSecrets"][0].is_null() {
            let account = template["spec"]["serviceAccountName"]
                .as_str()
                .unwrap_or("default");
            let has_some = neighbours.has_pull_secrets(account);
            if has_some != Some(false) {
                let loss = format!(
                    "the pod no longer gets the pull secrets of service account \"{account}\""
                );
                let message = format!(
                    "with --init-image-pull-secrets, {loss}; list any in its imagePullSecrets"
                );
                eprintln!("warning: {}: {message}", object.place);
                self.warnings += usize::from(has_some.is_some());
            }
        }
        Ok(())
    }

    async fn entrypoints(&self, images: Vec<ImageQuery>) -> Entrypoints {
        let look_up = async |mut query: ImageQuery| {
            // One run sees one state of the registry.
            query.always_pulled = false;
            let answer = match &self.registry {
                Some(registry) => registry
                    .look_up(
                        &query,
                        Asker {
                            namespace: "",
                            keyring: &Keyring::default(),
                            deadline: Instant::now() + LOOKUP_TIME,
                        },
                    )
                    .await
                    .map_err(|failure| failure.for_command_line()),
                None => Err("--offline forbids look-ups; leave the flag out".into()),
            };
            (query.image, answer.map(|found| found.entrypoint))
        };
        futures::future::join_all(images.into_iter().map(look_up))
            .await
            .into_iter()
            .collect()
    }
}
