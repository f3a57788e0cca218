//! Recovers the settings with which an earlier pass injected a container.
//!
//! These settings beat those of the namespace and the chart. So a copy of a pod keeps its mode and
//! its files, even if a default has changed since the original was created.

use op_contract::expansion::unescape;
use op_contract::layout::{LAYOUT_VARIABLE, Layout};
use op_contract::spec::{ContainerSpec, ReferenceHandling, VolumeSpec};

use crate::pod::Container;
use crate::settings::{Defaults, Mode, NONE};

pub fn from_spec(spec: ContainerSpec) -> Defaults {
    let mode = if spec.values {
        Mode::Isolated
    } else {
        Mode::Files
    };
    let mut settings = vec![("mode".to_owned(), mode.to_string())];
    if let Some(file_mode) = spec
        .files
        .as_ref()
        .map(|files| files.mode)
        .or(spec.values_mode)
    {
        settings.push(("file-mode".into(), format!("{file_mode:04o}")));
    }
    if let Some(refresh) = spec.refresh {
        settings.push(("refresh".into(), format!("{}s", refresh.seconds)));
    }
    if let Some(seconds) = spec.timeout_seconds {
        settings.push(("fetch-timeout".into(), format!("{seconds}s")));
    }
    push_list(&mut settings, "env-from-item", &spec.env_items);
    push_list(
        &mut settings,
        "render-volumes",
        &render_volumes(&spec.volumes),
    );
    if let Some(files) = spec.files {
        push_list(&mut settings, "files-from-item", &files.items);
        for (name, reference) in files.references {
            settings.push((format!("file.{name}"), reference));
        }
        for (name, text) in files.templates {
            settings.push((format!("template.{name}"), text));
        }
    }
    Defaults::from_names(settings)
}

/// The setting `literal`, from the layout that the app's own wrapper reads.
pub fn literal(app: &Container<'_>) -> Option<Defaults> {
    let entry = app
        .env
        .iter()
        .rfind(|entry| &*entry.name == LAYOUT_VARIABLE)?;
    let layout: Layout = serde_json::from_str(&unescape(entry.value())).ok()?;
    let patterns = layout.literal?.join(",");
    Some(Defaults::from_names([("literal".into(), patterns)]))
}

fn push_list(settings: &mut Vec<(String, String)>, name: &str, list: &[String]) {
    if !list.is_empty() {
        settings.push((name.into(), list.join(",")));
    }
}

/// Without the setting, a reference in a Secret volume stops the start. So if no volume is rendered
/// and the spec only asks for a note about a Secret volume, the setting was `none`.
fn render_volumes(volumes: &[VolumeSpec]) -> Vec<String> {
    let rendered: Vec<String> = volumes
        .iter()
        .filter(|volume| volume.handling == ReferenceHandling::Render)
        .map(|volume| volume.name.clone())
        .collect();
    let tolerates_references = volumes
        .iter()
        .any(|volume| volume.handling == ReferenceHandling::Mention && volume.is_secret);
    if rendered.is_empty() && tolerates_references {
        return vec![NONE.into()];
    }
    rendered
}
