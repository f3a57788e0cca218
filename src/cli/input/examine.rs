//! Runs the core on one object of the input.

use op_contract::diagnostic::Diagnostic;
use op_contract::reference::SCHEME;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::gateway::GatewayFacts;
use op_core::lint::{self, imported};
use op_core::message::Warnings;
use op_core::observe::Observation;
use op_core::patch::Patch;
use op_core::pod::{DOMAIN, Entrypoints, ImageQuery, workload};
use op_core::settings::{self, Defaults, Sources};
use op_core::{Config, codes};
use serde_json::Value;

use super::file::InputObject;
use super::index::NamespaceView;

#[derive(Default)]
pub struct Examination {
    /// The warnings that admission would give.
    pub warnings: Warnings,
    /// The mistakes that show only beside the Secrets and `ConfigMap`s in the input.
    pub import_findings: Vec<imported::Finding>,
    /// Why the object would be denied, or cannot be read.
    pub error: Option<Diagnostic>,
    /// The patch for the object's pod or pod template. It is empty after an error.
    pub patch: Patch,
}

impl Examination {
    fn with_error(mut self, error: Diagnostic) -> Self {
        self.error = Some(error);
        self
    }
}

/// The fields that lead to the object's pod, or `None` if its kind has no pod.
pub fn template_path(object: &Value) -> Result<Option<&'static [&'static str]>, Box<Diagnostic>> {
    let Some(kind) = object["kind"].as_str() else {
        return Err(Box::new(
            Diagnostic::new(codes::MALFORMED_INPUT, "field kind is missing")
                .with_remedy("this is not a Kubernetes object"),
        ));
    };
    let Some(api_version) = object["apiVersion"].as_str() else {
        return Err(Box::new(Diagnostic::new(
            codes::MALFORMED_INPUT,
            "field apiVersion is missing",
        )));
    };
    let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
    Ok(workload::template_path(group, kind))
}

/// `look_up` gives the entrypoints of images, as for [`decide`]. Its error is the only error that
/// this function returns.
pub fn examine<W>(
    object: &InputObject<'_>,
    view: NamespaceView<'_>,
    config: &Config,
    gateway: GatewayFacts<'_>,
    look_up: impl FnOnce(Vec<ImageQuery>) -> Result<Entrypoints, W>,
) -> Result<Examination, W> {
    let mut examination = Examination::default();
    let path = match template_path(object.value) {
        Ok(Some(path)) => path,
        Ok(None) => return Ok(examination),
        Err(error) => return Ok(examination.with_error(*error)),
    };
    let json = object.value.to_string();
    let workload = match workload::read(&json, path) {
        Ok(workload) => workload,
        Err(error) if json.contains(DOMAIN) || json.contains(SCHEME) => {
            return Ok(examination.with_error(*error));
        }
        // A malformed workload with no setting and no reference is left to the API server.
        Err(_) => return Ok(examination),
    };
    lint::about_workload(&workload, &mut examination.warnings);

    let pod = &workload.pod;
    let no_settings = Defaults::default();
    let namespace_settings = match view.namespace() {
        Some(manifest) => &manifest.namespace.defaults,
        None => &no_settings,
    };
    let observation = &Observation::of(pod);
    let mut targets = Vec::new();
    if settings::is_requested(&pod.metadata) {
        let input = DecisionInput {
            observation,
            pod_bytes: json.len(),
            namespace: namespace_settings,
            config,
            gateway,
        };
        match decide(input, look_up, &mut examination.warnings) {
            Ok(decision) => {
                targets = decision.targets;
                examination.patch = decision.patch;
            }
            Err(Undecided::Denied(denial)) => return Ok(examination.with_error(*denial.diagnostic)),
            Err(Undecided::Waiting(error)) => return Err(error),
        }
    } else {
        lint::about_unrequested(pod, &mut examination.warnings);
    }

    let known = imported::KnownNamespace {
        contents: &view,
        has_settings: view.namespace().is_some(),
        is_served: false,
        gateway,
    };
    let sources = Sources::new(&pod.metadata, namespace_settings, &config.defaults);
    examination.import_findings = imported::about_imports(observation, &sources, &targets, known);
    Ok(examination)
}
