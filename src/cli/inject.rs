//! `op-injector inject`

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use op_contract::layout::SCHEME;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::diff;
use super::flags::{PodFlags, RegistryFlags};
use super::manifests;
use crate::admission::{Case, Stop, decide};
use crate::inject::observe::Observation;
use crate::inject::{self, lint};
use crate::message::Warnings;
use crate::pod::{DOMAIN, Entrypoints, ImageQuery, workload};
use crate::registry::{Asker, Keyring, Registry};
use crate::server::logging;
use crate::settings::{self, Defaults};

const LARGEST_INPUT: u64 = 64 << 20;
const LOOKUP_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// A file of YAML or JSON manifests, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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

struct Injector {
    config: inject::Config,
    registry: Option<Arc<Registry>>,
    warnings: usize,
    errors: usize,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    logging::init_for_terminal();
    let mut registry = args.registry.into_config();
    registry.docker_config = registry.docker_config.or_else(own_docker_config);
    let registry = if args.offline { None } else { Some(Registry::new(registry, Arc::default())?) };
    let mut injector = Injector { config: args.pod.into_config()?, registry, warnings: 0, errors: 0 };

    let (mut documents, mut diff) = (Vec::new(), String::new());
    for path in &args.files {
        let file = if path == "-" { "standard input".into() } else { path.display().to_string() };
        for (index, before) in read(path).with_context(|| file.clone())?.into_iter().enumerate() {
            let place = format!("{file}: document {}", index + 1);
            let mut after = before.clone();
            injector.document(&mut after, &place).await;
            if args.diff && after != before {
                let title = format!("{place}{}", title(&before));
                let (before, after) =
                    (render(&[before], args.output)?, render(std::slice::from_ref(&after), args.output)?);
                diff += &diff::unified(&before, &after, &title);
            }
            documents.push(after);
        }
    }
    // A failed `helm template` in front of the pipe must not pass as clean.
    ensure!(!documents.is_empty(), "the input holds no manifest");
    // Nothing is printed on failure, so `| kubectl apply` cannot apply half of it.
    if injector.errors > 0 {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(!args.strict || injector.warnings == 0, "--strict is set, and there are warnings");
    super::output::print(&if args.diff { diff } else { render(&documents, args.output)? })?;
    Ok(ExitCode::SUCCESS)
}

fn own_docker_config() -> Option<PathBuf> {
    let folder =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    Some(folder?.join("config.json"))
}

fn read(path: &Path) -> Result<Vec<Value>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_INPUT, "it is larger than 64 MiB; split it");
    // Windows PowerShell's `>` writes UTF-16 with a byte order mark, which kubectl accepts.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "it is not valid UTF-8; save it as UTF-8");
    manifests::parse(&text)
}

fn render(documents: &[Value], format: Format) -> Result<String> {
    Ok(match (format, documents) {
        (Format::Yaml, _) => documents.iter().map(manifests::to_yaml).collect::<Result<Vec<_>>>()?.join("---\n"),
        (Format::Json, [only]) => format!("{only:#}\n"),
        (Format::Json, _) => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": documents})),
    })
}

fn title(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().or(object["metadata"]["generateName"].as_str());
    object["kind"].as_str().zip(name).map(|(kind, name)| format!(" ({kind} {name})")).unwrap_or_default()
}

impl Injector {
    /// Reports each fault and goes on, so that one run shows them all.
    async fn document(&mut self, object: &mut Value, place: &str) {
        let place = format!("{place}{}", title(object));
        let list_of = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(String::from);
        let api_version = object["apiVersion"].clone();
        if let Some((kind, items)) = list_of.zip(object.get_mut("items").and_then(Value::as_array_mut)) {
            for (index, item) in items.iter_mut().enumerate() {
                // The items of a typed list, such as a PodList, need not repeat their kind.
                if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                    fields.entry("apiVersion").or_insert(api_version.clone());
                    fields.entry("kind").or_insert(kind.clone().into());
                }
                Box::pin(self.document(item, &format!("{place}, items[{index}]"))).await;
            }
            return;
        }
        let mut warnings = Warnings::default();
        let outcome = self.object(object, &mut warnings).await;
        for warning in warnings.lines() {
            eprintln!("warning: {place}: {warning}");
            self.warnings += 1;
        }
        if let Err(error) = outcome {
            eprintln!("error: {place}: {error:#}");
            self.errors += 1;
        }
    }

    async fn object(&self, object: &mut Value, warnings: &mut Warnings) -> Result<()> {
        let kind = object["kind"].as_str().context("field kind is missing; this is not a Kubernetes object")?;
        let api_version = object["apiVersion"].as_str().context("field apiVersion is missing")?;
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let json = object.to_string();
        let Some(path) =
            workload::template_path(group, kind).filter(|_| json.contains(DOMAIN) || json.contains(SCHEME))
        else {
            return Ok(());
        };
        let workload = workload::read(&json, path)?;
        lint::about_workload(&workload, warnings);
        if !settings::is_requested(&workload.pod.metadata) {
            lint::about_unrequested(&workload.pod, warnings);
            return Ok(());
        }
        let no_namespace = Defaults::default();
        let case = Case {
            observation: &Observation::of(&workload.pod),
            pod_bytes: json.len(),
            namespace: &no_namespace,
            config: &self.config,
        };
        let mut entrypoints = None;
        let decision = loop {
            match decide(case, |images| entrypoints.take().ok_or(images), warnings) {
                Ok(decision) => break decision,
                Err(Stop::Denied(denial)) => return Err(denial.into()),
                Err(Stop::Waiting(images)) => entrypoints = Some(self.entrypoints(images).await),
            }
        };
        let template = path.iter().fold(object, |value, field| &mut value[field]);
        decision.patch.apply(template)
    }

    async fn entrypoints(&self, images: Vec<ImageQuery>) -> Entrypoints {
        let look_up = async |mut query: ImageQuery| {
            // One run sees one state of the registry.
            query.always_pulled = false;
            let answer = match &self.registry {
                Some(registry) => registry
                    .look_up(
                        &query,
                        Asker { namespace: "", keyring: &Keyring::default(), deadline: Instant::now() + LOOKUP_TIME },
                    )
                    .await
                    .map_err(|failure| failure.for_command_line()),
                None => Err("--offline forbids look-ups; leave the flag out".into()),
            };
            (query.image, answer.map(|found| found.entrypoint))
        };
        futures::future::join_all(images.into_iter().map(look_up)).await.into_iter().collect()
    }
}
