//! Warnings about likely mistakes that do not stop a pod from being injected.

use std::collections::BTreeSet;

use super::expansion;
use super::layout::{RESERVED_PREFIX, SCHEME};
use super::message::{Quoted, Warnings, closest};
use super::options::{self, Mode, Value};
use super::pod::{Container, Metadata, Pod};
use super::reference;
use super::settings::{self, Setting, Sources};
use super::targets::Target;
use super::wrap;

pub fn about_pod(pod: &Pod<'_>, sources: &Sources<'_>, targets: &[Target<'_>], warnings: &mut Warnings) {
    about_settings(pod, sources.all().iter().copied(), warnings);
    for (place, container) in pod.containers() {
        match targets.binary_search_by_key(&place, |target| target.place) {
            Ok(index) => about_target(&targets[index], warnings),
            Err(_) => about_bystander(container, warnings),
        }
    }
}

/// For a pod that names no container to inject.
pub fn about_keys(pod: &Pod<'_>, warnings: &mut Warnings) {
    let settings = || settings::on_object(&pod.metadata);
    about_settings(pod, settings(), warnings);
    let is_meant = settings().any(|setting| setting.name != "status" && options::is_known(setting.name));
    if is_meant && warnings.lines().is_empty() && settings::inject(&pod.metadata).is_none() {
        warnings.add(format_args!(
            "the pod has injector settings but is not injected; add the annotation {}",
            settings::INJECT
        ));
    }
}

/// For a workload's own metadata, which its pods do not inherit.
pub fn about_misplaced_keys(workload: &Metadata<'_>, template: &Pod<'_>, template_path: &str, warnings: &mut Warnings) {
    // Charts often put the same annotations in both places.
    let on_template: BTreeSet<&str> = settings::on_object(&template.metadata).map(|setting| setting.key).collect();
    for setting in
        settings::on_object(workload).filter(|setting| setting.name != "status" && !on_template.contains(setting.key))
    {
        warnings.add(format_args!("{setting} has no effect on the workload; move it to {template_path}.metadata"));
    }
}

fn about_settings<'a>(pod: &Pod<'_>, settings: impl Iterator<Item = Setting<'a>>, warnings: &mut Warnings) {
    let containers = || pod.containers().map(|(_, container)| &*container.name);
    let names = std::cell::LazyCell::new(|| containers().collect::<BTreeSet<_>>());
    for setting in settings {
        if warnings.is_full() {
            return;
        }
        if !options::is_known(setting.name) {
            warnings.add(format_args!("{setting} is not a setting; {}", options::remedy_for_unknown(setting.name)));
        } else if setting.name == "inject" && !setting.source.is_pod() {
            warnings.add(format_args!("{setting} is ignored; put it on the pod"));
        } else if setting.scope.is_some() && options::POD_WIDE.contains(&setting.name) {
            warnings.add(format_args!(
                "{setting} cannot be scoped to a container; use {}/{}",
                settings::DOMAIN,
                setting.name
            ));
        } else if let Some(scope) = setting.scope.filter(|scope| setting.source.is_pod() && !names.contains(scope)) {
            match closest(scope, containers()) {
                Some(meant) => {
                    warnings.add(format_args!("{setting} names no container; did you mean {}?", Quoted(meant)));
                }
                None => warnings.add(format_args!("{setting} names no container; correct or remove it")),
            }
        }
    }
}

fn about_bystander(container: &Container<'_>, warnings: &mut Warnings) {
    if let Some(entry) = container.env.iter().find(|entry| entry.value().starts_with(SCHEME))
        && !container.is_helper()
        && wrap::mode_of(container).is_none()
    {
        let message = format_args!(
            "env {} is a reference, but the container is not injected; add it to inject",
            Quoted(&entry.name)
        );
        warnings.about(&container.name, message);
    }
}

fn about_target(target: &Target<'_>, warnings: &mut Warnings) {
    let (container, options) = (target.container, &target.options);
    let mut warn = |message: std::fmt::Arguments<'_>| warnings.about(&container.name, message);
    if target.mode == Mode::Files && options.files.is_empty() && options.templates.is_empty() {
        warn(format_args!("mode files has nothing to write; add a file.<name> or template.<name> setting"));
    }
    if let Some((_, setting)) =
        options.command.as_ref().filter(|(_, setting)| setting.scope.is_some() && setting.source.is_pod())
        && !container.command.is_empty()
        && !target.was_injected()
    {
        warn(format_args!("its own command overrides {setting}; remove one"));
    }

    // The variables that hold a secret at this point in `env`.
    let mut secrets: BTreeSet<&str> = BTreeSet::new();
    for (name, value) in final_env(target) {
        let mut uses_secret = expansion::variables(value).find(|variable| secrets.contains(variable));
        let is_alias = uses_secret.is_some_and(|variable| value.len() == variable.len() + "$()".len());
        if let Some(remedy) = fault_in_value(value, target.mode) {
            warn(format_args!("env {} {remedy}", Quoted(name)));
        } else if let Some(variable) = uses_secret.take_if(|_| target.mode == Mode::Run && !is_alias) {
            warn(format_args!(
                "$({variable}) in env {} gives the reference, not the secret; use mode isolated",
                Quoted(name)
            ));
        }
        if value.contains(SCHEME) && (value.starts_with(SCHEME) || reference::embedded(value).next().is_some())
            || uses_secret.is_some()
        {
            secrets.insert(name);
        } else {
            secrets.remove(name);
        }
    }

    if target.mode == Mode::Run
        && let Some(variable) =
            container.argv().flat_map(expansion::variables).find(|variable| secrets.contains(variable))
    {
        warn(format_args!("$({variable}) in command or args gives the reference, not the secret; use mode isolated"));
    }
    for (field, command) in container.exec_handlers() {
        let field = field.trim_start_matches("lifecycle/");
        let words = || command.iter().map(|word| &**word);
        if let Some(variable) = words().flat_map(expansion::variables).find(|variable| secrets.contains(variable)) {
            let remedy = if target.mode == Mode::Isolated { "read" } else { "use mode isolated, and read" };
            warn(format_args!("$({variable}) in {field} never gives the secret; {remedy} ${variable} in a shell"));
        } else if target.mode == Mode::Run
            && !wrap::calls_op(command)
            && let Some(variable) = words().flat_map(identifiers).find(|word| secrets.contains(word))
        {
            warn(format_args!("{field} sees the reference in {variable}, not the secret; use mode isolated"));
        }
    }
}

/// Names and literal values, in the order in which the kubelet will see them.
fn final_env<'a>(target: &'a Target<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let added = move |from_pod: bool| {
        target.additions.iter().filter(move |addition| addition.setting.source.is_pod() == from_pod).map(|addition| {
            match addition.value {
                Value::Literal(text) => (addition.name, text),
                Value::Secret { .. } => (addition.name, ""),
            }
        })
    };
    let own = target.container.env.iter().map(|entry| (&*entry.name, entry.value()));
    added(false).chain(own).chain(added(true)).filter(|(name, _)| !name.starts_with(RESERVED_PREFIX))
}

fn fault_in_value(value: &str, mode: Mode) -> Option<&'static str> {
    if reference::looks_intended(value) {
        if !reference::is_well_formed(value) {
            return Some("is a malformed reference; use op://vault/item/[section/]field, with ids for unusual names");
        }
        return (mode == Mode::Files).then_some("is a reference, which mode files does not resolve; use mode isolated");
    }
    let is_braced = |before: &str| before.trim_end().ends_with("{{");
    (value.contains(SCHEME) && reference::embedded(value).any(|before| mode != Mode::Isolated || !is_braced(before)))
        .then_some("has a reference inside other text; that needs mode isolated and the form {{ op://... }}")
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}
