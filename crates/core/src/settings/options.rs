//! One container's settings, as values that can work.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::time::Duration;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_token};
use op_contract::diagnostic::Diagnostic;
use op_contract::layout::RESERVED_PREFIX;
use op_contract::literal;

use super::key::{Fit, Key, Reach, remedy_for_unknown};
use super::mode::Mode;
use super::sources::{Setting, SettingSource};
use super::values;
use crate::codes;
use crate::message::{Denial, DenialReason};
use op_contract::backend::Backend;

/// Linux refuses to start a program with an argument or variable of 128 KiB.
pub const MAX_VALUE_BYTES: usize = 120 * 1024;
pub const DEFAULT_FILE_MODE: u32 = 0o444;

/// An env entry that a setting asks for.
#[derive(Clone, Copy)]
pub struct EnvAddition<'a> {
    pub name: &'a str,
    pub value: EnvValue<'a>,
    pub setting: Setting<'a>,
}

#[derive(Clone, Copy)]
pub enum EnvValue<'a> {
    Literal(&'a str),
    Secret { name: &'a str, key: &'a str },
}

/// How a container gets its secrets. Each mode has only the options that it can use.
pub enum Delivery<'a> {
    Run(RunOptions<'a>),
    Isolated(FileOptions<'a>),
    Files(FileOptions<'a>),
}

pub struct RunOptions<'a> {
    pub masking: bool,
    pub env_files: Vec<&'a str>,
}

pub struct FileOptions<'a> {
    /// File names, each with its reference.
    pub references: Vec<(&'a str, &'a str)>,
    /// File names, each with its text.
    pub templates: Vec<(&'a str, &'a str)>,
    /// As written.
    pub items: Vec<&'a str>,
    pub mode: u32,
    /// The names of the volumes to render. `None` if the setting is absent.
    pub volumes: Option<BTreeSet<&'a str>>,
    /// As asked for. The container and its credentials decide too.
    pub refresh: Option<(Duration, Setting<'a>)>,
    pub refresh_signal: Option<&'static str>,
}

/// The options that every mode has.
pub struct Options<'a> {
    /// As asked for. The credentials decide too.
    pub resolver: Option<(Backend, Setting<'a>)>,
    pub version: &'a str,
    pub init_first: bool,
    pub command: Option<Vec<String>>,
    pub env: Vec<EnvAddition<'a>>,
    /// As written.
    pub env_items: Vec<&'a str>,
    /// `None` leaves the usual patterns.
    pub literal: Option<Vec<&'a str>>,
}

/// All that the settings say, before the mode is settled. A container that is already injected keeps its mode.
pub struct Parsed<'a> {
    pub mode: Option<(Mode, Setting<'a>)>,
    options: Options<'a>,
    run: RunOptions<'a>,
    files: FileOptions<'a>,
}

impl Default for Parsed<'_> {
    fn default() -> Self {
        Self {
            mode: None,
            options: Options {
                resolver: None,
                version: "2",
                init_first: false,
                command: None,
                env: Vec::new(),
                env_items: Vec::new(),
                literal: None,
            },
            run: RunOptions {
                masking: true,
                env_files: Vec::new(),
            },
            files: FileOptions {
                references: Vec::new(),
                templates: Vec::new(),
                items: Vec::new(),
                mode: DEFAULT_FILE_MODE,
                volumes: None,
                refresh: None,
                refresh_signal: None,
            },
        }
    }
}

impl<'a> Parsed<'a> {
    /// `settings` are sorted by name.
    pub fn new(container: &str, settings: &[Setting<'a>]) -> Result<Self, Denial> {
        let mut parsed = Self::default();
        for setting in settings.iter().filter(|setting| !setting.value.is_empty()) {
            parsed.set(*setting).map_err(|invalid| {
                DenialReason::InvalidSetting
                    .deny(invalid.diagnostic(setting).in_container(container))
            })?;
        }
        Ok(parsed)
    }

    fn set(&mut self, setting: Setting<'a>) -> Result<(), InvalidValue> {
        let (text, word, member) = (setting.value, setting.value.trim(), setting.member());
        if text.len() > MAX_VALUE_BYTES || text.contains('\0') {
            return Err("must be at most 120 KiB, with no NUL character".into());
        }
        let mut add = |name: &'a str, value: EnvValue<'a>| {
            self.options.env.push(EnvAddition {
                name,
                value,
                setting,
            })
        };
        let secret = || values::secret(word).map(|(name, key)| EnvValue::Secret { name, key });
        match setting.key {
            None | Some(Key::Inject | Key::Exclude | Key::Status) => {}
            Some(Key::Mode) => self.mode = Some((word.parse()?, setting)),
            Some(Key::Resolver) => self.options.resolver = Some((word.parse()?, setting)),
            Some(Key::Version) => self.options.version = values::image_tag(word)?,
            Some(Key::InitFirst) => self.options.init_first = values::boolean(word)?,
            Some(Key::ServiceAccountSecret) => add(SERVICE_ACCOUNT_TOKEN, secret()?),
            Some(Key::ConnectSecret) => add(CONNECT_TOKEN, secret()?),
            Some(Key::ConnectHost) => add(CONNECT_HOST, EnvValue::Literal(word)),
            Some(Key::Command) => self.options.command = Some(values::command(text)?),
            Some(Key::Env) => add(env_name(setting)?, EnvValue::Literal(text)),
            Some(Key::Literal) => self.options.literal = Some(values::patterns(text)?),
            Some(Key::Masking) => self.run.masking = values::boolean(word)?,
            Some(Key::EnvFile) => self.run.env_files = values::paths(text)?,
            Some(Key::File) => {
                let reference = values::reference(word)?;
                self.files
                    .references
                    .push((values::file_name(member)?, reference));
            }
            Some(Key::Template) => {
                if self
                    .files
                    .references
                    .binary_search_by_key(&member, |(file, _)| file)
                    .is_ok()
                {
                    return Err(InvalidValue {
                        rule: "writes the same file as a file.<name> setting",
                        remedy: Some("rename one"),
                    });
                }
                self.files
                    .templates
                    .push((values::file_name(member)?, text));
            }
            Some(Key::FileMode) => self.files.mode = values::file_mode(word)?,
            Some(Key::RenderVolumes) => self.files.volumes = Some(values::volume_names(text)?),
            Some(Key::EnvFromItem) => self.options.env_items = values::items(text)?,
            Some(Key::FilesFromItem) => self.files.items = values::items(text)?,
            Some(Key::Refresh) => self.files.refresh = Some((values::interval(word)?, setting)),
            Some(Key::RefreshSignal) => self.files.refresh_signal = Some(values::signal(word)?),
        }
        Ok(())
    }

    pub fn in_mode(self, mode: Mode) -> (Options<'a>, Delivery<'a>) {
        let delivery = match mode {
            Mode::Run => Delivery::Run(self.run),
            Mode::Isolated => Delivery::Isolated(self.files),
            Mode::Files => Delivery::Files(self.files),
        };
        (self.options, delivery)
    }
}

impl<'a> Delivery<'a> {
    pub fn mode(&self) -> Mode {
        match self {
            Self::Run(_) => Mode::Run,
            Self::Isolated(_) => Mode::Isolated,
            Self::Files(_) => Mode::Files,
        }
    }

    /// `Some` in the modes that have a fetch container.
    pub fn file_options(&self) -> Option<&FileOptions<'a>> {
        match self {
            Self::Run(_) => None,
            Self::Isolated(files) | Self::Files(files) => Some(files),
        }
    }
}

impl Options<'_> {
    pub fn is_literal(&self, variable: &str) -> bool {
        literal::is_among(
            self.literal.as_deref().unwrap_or(literal::DEFAULT_PATTERNS),
            variable,
        )
    }
}

impl FileOptions<'_> {
    /// Whether nothing is written to the secrets volume.
    pub fn is_empty(&self) -> bool {
        self.references.is_empty() && self.templates.is_empty() && self.items.is_empty()
    }

    pub fn may_write(&self, name: &str) -> bool {
        !self.items.is_empty()
            || [&self.references, &self.templates]
                .iter()
                .any(|files| files.binary_search_by_key(&name, |(file, _)| file).is_ok())
    }
}

fn env_name(setting: Setting<'_>) -> Result<&str, InvalidValue> {
    let name = setting.member();
    if name.is_empty()
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'=')
    {
        return Err("must end in a variable's name".into());
    }
    if name.starts_with(RESERVED_PREFIX) {
        return Err(InvalidValue {
            rule: "uses the reserved prefix OP_LAUNCH_",
            remedy: Some("rename the variable"),
        });
    }
    // Only a pod's own annotation can be carried over without passing through the patch.
    if is_token(name) && setting.source != SettingSource::PodAnnotation {
        return Err(InvalidValue {
            rule: "would put a token in the audit log",
            remedy: Some("use service-account-secret or connect-secret"),
        });
    }
    Ok(name)
}

/// The modes that `setting` needs, if `mode` would ignore it and that must not happen silently.
pub fn misfit(setting: &Setting<'_>, mode: Mode) -> Option<String> {
    let fitting = match setting
        .key
        .filter(|_| !setting.value.is_empty())?
        .facts()
        .fit
    {
        _ if asks_for_nothing(setting) => return None,
        Fit::Needs(modes) => modes,
        Fit::Tunes(modes) if setting.source.is_pod() => modes,
        _ => return None,
    };
    (!fitting.contains(&mode)).then(|| {
        fitting
            .iter()
            .map(|mode| mode.name())
            .collect::<Vec<_>>()
            .join(" or ")
    })
}

/// Mode `run` is `op` anyway, and renders no volume.
fn asks_for_nothing(setting: &Setting<'_>) -> bool {
    matches!(
        (setting.key, setting.value.trim()),
        (Some(Key::Resolver), "op") | (Some(Key::RenderVolumes), values::NONE)
    )
}

/// Why the value cannot work.
pub fn fault(setting: Setting<'_>) -> Option<InvalidValue> {
    Parsed::default()
        .set(setting)
        .err()
        .filter(|_| !setting.value.is_empty())
}

/// Judges a setting of a namespace or of the cluster before any pod meets it.
pub fn check_default(setting: Setting<'_>) -> Result<(), Box<Diagnostic>> {
    let diagnostic = match setting.key {
        None => unknown_setting(&setting),
        Some(key) if key.facts().reach == Reach::OwnPod => Diagnostic::new(
            codes::MISPLACED_SETTING,
            format_args!("{setting} is read from pods only"),
        )
        .with_remedy("remove it"),
        Some(_) => match fault(setting) {
            Some(invalid) => invalid.diagnostic(&setting),
            None => return Ok(()),
        },
    };
    Err(Box::new(diagnostic.at(setting.location())))
}

/// Judges a flag that stands for the setting `name`.
pub fn check_value(name: &str, value: &str) -> Result<(), InvalidValue> {
    let source = SettingSource::PodAnnotation;
    Parsed::default().set(Setting {
        written: name,
        scope: None,
        name,
        key: Key::parse(name),
        value,
        source,
    })
}

/// The warning for a key in our domain that is not the name of a setting.
pub fn unknown_setting(setting: &Setting<'_>) -> Diagnostic {
    let cause = format!("{setting} is not a setting");
    Diagnostic::new(codes::UNKNOWN_SETTING, cause).with_remedy(remedy_for_unknown(setting.name))
}

/// Why a setting's value cannot work. It never quotes the value, which may be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidValue {
    /// Completes a sentence that starts with the setting, such as "must be true or false".
    pub rule: &'static str,
    /// This is `None` if the rule already says what to write.
    pub remedy: Option<&'static str>,
}

impl InvalidValue {
    fn diagnostic(self, setting: &Setting<'_>) -> Diagnostic {
        let cause = format!("{setting} {}", self.rule);
        let mut diagnostic = Diagnostic::new(codes::INVALID_SETTING, cause).at(setting.location());
        diagnostic.remedy = self.remedy.map(String::from);
        diagnostic
    }
}

impl From<&'static str> for InvalidValue {
    fn from(rule: &'static str) -> Self {
        Self { rule, remedy: None }
    }
}

impl Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rule)?;
        if let Some(remedy) = self.remedy {
            write!(f, "; {remedy}")?;
        }
        Ok(())
    }
}
