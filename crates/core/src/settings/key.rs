//! Every setting, and the facts about it that do not depend on its value.

use super::mode::Mode;
use crate::pod::DOMAIN;
use op_contract::spelling::closest;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Key {
    Inject,
    Exclude,
    Status,
    Mode,
    Resolver,
    Version,
    InitFirst,
    ServiceAccountSecret,
    ConnectSecret,
    ConnectHost,
    Command,
    Env,
    Literal,
    Masking,
    EnvFile,
    File,
    Template,
    FileMode,
    RenderVolumes,
    EnvFromItem,
    FilesFromItem,
    Refresh,
    RefreshSignal,
}

/// What one value of a setting applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The whole pod, and only the pod itself can set it.
    OwnPod,
    /// The whole pod.
    Pod,
    /// Each container, so it can be scoped to one.
    Container,
}

/// The modes in which a setting has an effect.
#[derive(Clone, Copy)]
pub enum Fit {
    Every,
    /// In another mode a secret would go missing, so the pod is denied.
    Needs(&'static [Mode]),
    /// In another mode nothing is lost, so an inherited value is ignored.
    Tunes(&'static [Mode]),
}

#[derive(Clone, Copy)]
pub struct Facts {
    name: &'static str,
    /// Whether it is written as `name.<member>`.
    is_family: bool,
    pub reach: Reach,
    pub fit: Fit,
    /// Whether reports, which get pasted into tickets, may show its value.
    pub is_shown: bool,
}

const RUN: &[Mode] = &[Mode::Run];
const FETCHING: &[Mode] = &[Mode::Isolated, Mode::Files];

const fn plain(name: &'static str) -> Facts {
    Facts {
        name,
        is_family: false,
        reach: Reach::Container,
        fit: Fit::Every,
        is_shown: true,
    }
}

const fn family(name: &'static str) -> Facts {
    Facts {
        is_family: true,
        ..plain(name)
    }
}

static KEYS: &[(Key, Facts)] = &[
    (
        Key::Inject,
        Facts {
            reach: Reach::OwnPod,
            ..plain("inject")
        },
    ),
    (
        Key::Exclude,
        Facts {
            reach: Reach::Pod,
            ..plain("exclude")
        },
    ),
    (
        Key::Status,
        Facts {
            reach: Reach::OwnPod,
            ..plain("status")
        },
    ),
    (Key::Mode, plain("mode")),
    (
        Key::Resolver,
        Facts {
            fit: Fit::Tunes(FETCHING),
            ..plain("resolver")
        },
    ),
    (Key::Version, plain("version")),
    (Key::InitFirst, plain("injector-init-first")),
    (Key::ServiceAccountSecret, plain("service-account-secret")),
    (Key::ConnectSecret, plain("connect-secret")),
    (Key::ConnectHost, plain("connect-host")),
    (
        Key::Command,
        Facts {
            is_shown: false,
            ..plain("command")
        },
    ),
    (
        Key::Env,
        Facts {
            is_shown: false,
            ..family("env")
        },
    ),
    (Key::Literal, plain("literal")),
    (
        Key::Masking,
        Facts {
            fit: Fit::Tunes(RUN),
            ..plain("masking")
        },
    ),
    (
        Key::EnvFile,
        Facts {
            fit: Fit::Needs(RUN),
            ..plain("env-file")
        },
    ),
    (
        Key::File,
        Facts {
            fit: Fit::Needs(FETCHING),
            ..family("file")
        },
    ),
    (
        Key::Template,
        Facts {
            fit: Fit::Needs(FETCHING),
            is_shown: false,
            ..family("template")
        },
    ),
    (
        Key::FileMode,
        Facts {
            fit: Fit::Tunes(FETCHING),
            ..plain("file-mode")
        },
    ),
    (
        Key::RenderVolumes,
        Facts {
            fit: Fit::Needs(FETCHING),
            ..plain("render-volumes")
        },
    ),
    (
        Key::EnvFromItem,
        Facts {
            fit: Fit::Needs(&[Mode::Isolated]),
            ..plain("env-from-item")
        },
    ),
    (
        Key::FilesFromItem,
        Facts {
            fit: Fit::Needs(FETCHING),
            ..plain("files-from-item")
        },
    ),
    (
        Key::Refresh,
        Facts {
            fit: Fit::Tunes(FETCHING),
            ..plain("refresh")
        },
    ),
    (
        Key::RefreshSignal,
        Facts {
            fit: Fit::Tunes(&[Mode::Isolated]),
            ..plain("refresh-signal")
        },
    ),
];

impl Key {
    /// `name` is what follows the domain, such as `mode` or `env.STAGE`.
    pub fn parse(name: &str) -> Option<Self> {
        let (stem, is_family) = name
            .split_once('.')
            .map_or((name, false), |(stem, _)| (stem, true));
        KEYS.iter()
            .find(|(_, facts)| facts.is_family == is_family && facts.name == stem)
            .map(|(key, _)| *key)
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn facts(self) -> &'static Facts {
        KEYS.iter()
            .find_map(|(key, facts)| (*key == self).then_some(facts))
            .expect("every key has a row")
    }
}

pub fn remedy_for_unknown(name: &str) -> String {
    let names = |is_family| {
        KEYS.iter()
            .filter(move |(_, facts)| facts.is_family == is_family)
            .map(|(_, facts)| facts.name)
    };
    let in_family = || {
        let (family, member) = name.split_once(['.', '-', '_'])?;
        Some(format!("{}.{member}", closest(family, names(true))?))
    };
    // A proposal for the old injector spells it so.
    if let Some(rest) = name.strip_prefix("run-env-file") {
        let scope = rest
            .strip_prefix('.')
            .map(|container| format!("{container:.63}."))
            .unwrap_or_default();
        return format!("use {scope}{DOMAIN}/env-file");
    }
    match closest(name, names(false))
        .map(String::from)
        .or_else(in_family)
    {
        Some(meant) => format!("did you mean \"{meant}\"?"),
        None => "remove it".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::{KEYS, Key, Reach};

    #[test]
    fn every_key_is_found_by_its_name_and_stands_in_the_manual_and_the_chart() {
        let schema = include_str!("../../../../charts/op-injector/values.schema.json");
        let defaults =
            serde_json::from_str::<serde_json::Value>(schema).unwrap()["properties"]["defaults"]
                .to_string();
        let (manual, examples) = (
            include_str!("../../../../docs/settings.md"),
            include_str!("../../../../docs/examples.md"),
        );
        for (key, facts) in KEYS {
            let (name, row) = if facts.is_family {
                (format!("{}.X", facts.name), format!("| `{}.<", facts.name))
            } else {
                (facts.name.to_owned(), format!("| `{}` |", facts.name))
            };
            assert_eq!(Key::parse(&name), Some(*key));
            assert!(manual.contains(&row), "{row}");
            let written = format!("/{}{}", facts.name, if facts.is_family { '.' } else { ':' });
            assert!(
                examples.contains(&written) || *key == Key::Status,
                "{name} has no example"
            );
            let in_chart = defaults.contains(&if facts.is_family {
                format!("^{}", facts.name)
            } else {
                format!("\"{name}\"")
            });
            assert_eq!(in_chart, facts.reach != Reach::OwnPod, "{name}");
        }
        assert_eq!([Key::parse("env"), Key::parse("mode.x")], [None, None]);
    }
}
