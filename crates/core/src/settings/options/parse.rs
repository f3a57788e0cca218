//! Parses each of a container's settings, and stores the value in its option.

use op_contract::backend::Backend;
use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN, is_token};
use op_contract::layout::RESERVED_PREFIX;

use super::invalid::InvalidValue;
use super::typed::{Delivery, EnvAddition, EnvValue, FileOptions, Options, RunOptions};
use crate::message::{Denial, DenialReason};
use crate::settings::mode::Mode;
use crate::settings::setting::{Setting, SettingSource};
use crate::settings::table::Key;
use crate::settings::values;

/// Linux refuses to start a program that has an argument or variable of 128 KiB. This limit leaves
/// room for a name or a flag in front of the value.
pub const MAX_VALUE_BYTES: usize = 120 * 1024;

pub const DEFAULT_FILE_MODE: u32 = match u32::from_str_radix(Key::FileMode.facts().default, 8) {
    Ok(mode) => mode,
    Err(_) => panic!("the default of file-mode must be octal"),
};

/// The options of all modes. The mode is chosen afterwards, because a container that is already
/// injected keeps its mode whatever the settings say.
pub struct OptionsOfAllModes<'a> {
    /// The mode that a setting asks for.
    pub mode: Option<(Mode, Setting<'a>)>,
    options: Options<'a>,
    run: RunOptions<'a>,
    files: FileOptions<'a>,
}

impl Default for OptionsOfAllModes<'_> {
    fn default() -> Self {
        Self {
            mode: None,
            options: Options {
                // With no setting, the back end depends on what an earlier pass has chosen.
                resolver: None,
                version: default_of(Key::Version, values::image_tag),
                init_first: default_of(Key::InitFirst, values::boolean),
                command: None,
                env: Vec::new(),
                env_items: Vec::new(),
                literal: None,
            },
            run: RunOptions {
                masking: default_of(Key::Masking, values::boolean),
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
                fetch_timeout: default_of(Key::FetchTimeout, values::timeout),
            },
        }
    }
}

fn default_of<T>(key: Key, parse: impl Fn(&'static str) -> Result<T, &'static str>) -> T {
    parse(key.facts().default).expect("each default in the table is valid")
}

impl<'a> OptionsOfAllModes<'a> {
    /// `settings` must be sorted by name. A setting with an empty value leaves the default.
    pub fn new(container: &str, settings: &[Setting<'a>]) -> Result<Self, Denial> {
        let mut parsed = Self::default();
        for setting in settings.iter().filter(|setting| !setting.value.is_empty()) {
            if let Err(invalid) = parsed.set(*setting) {
                let diagnostic = invalid.diagnostic(setting).in_container(container);
                return Err(DenialReason::InvalidSetting.deny(diagnostic));
            }
        }
        Ok(parsed)
    }

    /// Drops the options that `mode` cannot use.
    pub fn in_mode(self, mode: Mode) -> (Options<'a>, Delivery<'a>) {
        let delivery = match mode {
            Mode::Run => Delivery::Run(self.run),
            Mode::Isolated => Delivery::Isolated(self.files),
            Mode::Files => Delivery::Files(self.files),
        };
        (self.options, delivery)
    }

    pub(super) fn set(&mut self, setting: Setting<'a>) -> Result<(), InvalidValue> {
        let text = setting.value;
        let trimmed = text.trim();
        if text.len() > MAX_VALUE_BYTES || text.contains('\0') {
            return Err("must be at most 120 KiB, with no NUL character".into());
        }
        // An unknown key only gets a warning, from `lint`.
        let Some(key) = setting.key else {
            return Ok(());
        };
        match key {
            // These settings are about the whole pod, and no container has an option for them.
            Key::Inject | Key::Exclude | Key::Status => {}
            Key::Mode => self.mode = Some((trimmed.parse::<Mode>()?, setting)),
            Key::Resolver => self.options.resolver = Some((trimmed.parse::<Backend>()?, setting)),
            Key::Version => self.options.version = values::image_tag(trimmed)?,
            Key::InitFirst => self.options.init_first = values::boolean(trimmed)?,
            Key::ServiceAccountSecret => self.add_token(SERVICE_ACCOUNT_TOKEN, setting)?,
            Key::ConnectSecret => self.add_token(CONNECT_TOKEN, setting)?,
            Key::ConnectHost => self.add_env(CONNECT_HOST, EnvValue::Plain(trimmed), setting),
            Key::Command => self.options.command = Some(values::command(text)?),
            Key::Env => self.add_env(env_name(setting)?, EnvValue::Plain(text), setting),
            Key::Literal => self.options.literal = Some(values::name_patterns(text)?),
            Key::Masking => self.run.masking = values::boolean(trimmed)?,
            Key::EnvFile => self.run.env_files = values::paths(text)?,
            Key::File => self.add_file(setting)?,
            Key::Template => self.add_template(setting)?,
            Key::FileMode => self.files.mode = values::file_mode(trimmed)?,
            Key::RenderVolumes => self.files.volumes = Some(values::volume_names(text)?),
            Key::EnvFromItem => self.options.env_items = values::items(text)?,
            Key::FilesFromItem => self.files.items = values::items(text)?,
            Key::FetchTimeout => self.files.fetch_timeout = values::timeout(trimmed)?,
            Key::Refresh => self.files.refresh = Some((values::interval(trimmed)?, setting)),
            Key::RefreshSignal => self.files.refresh_signal = Some(values::signal(trimmed)?),
        }
        Ok(())
    }

    fn add_env(&mut self, name: &'a str, value: EnvValue<'a>, setting: Setting<'a>) {
        self.options.env.push(EnvAddition {
            name,
            value,
            setting,
        });
    }

    fn add_token(&mut self, variable: &'a str, setting: Setting<'a>) -> Result<(), InvalidValue> {
        let (name, key) = values::secret_key(setting.value.trim())?;
        self.add_env(variable, EnvValue::Secret { name, key }, setting);
        Ok(())
    }

    fn add_file(&mut self, setting: Setting<'a>) -> Result<(), InvalidValue> {
        let reference = values::reference(setting.value.trim())?;
        let name = values::file_name(setting.suffix())?;
        self.files.references.push((name, reference));
        Ok(())
    }

    /// Every `file.<name>` has been added by this point, because `file` sorts before `template`.
    fn add_template(&mut self, setting: Setting<'a>) -> Result<(), InvalidValue> {
        let name = values::file_name(setting.suffix())?;
        if self.files.has_reference_for(name) {
            return Err(InvalidValue {
                rule: "writes the same file as a file.<name> setting",
                remedy: Some("rename one"),
            });
        }
        self.files.templates.push((name, setting.value));
        Ok(())
    }
}

/// Checks and returns the suffix of `env.<NAME>`.
fn env_name(setting: Setting<'_>) -> Result<&str, InvalidValue> {
    let name = setting.suffix();
    if !values::is_variable_name(name) {
        return Err("must end in a variable's name".into());
    }
    if name.starts_with(RESERVED_PREFIX) {
        return Err(InvalidValue {
            rule: "uses the reserved prefix OP_LAUNCH_",
            remedy: Some("rename the variable"),
        });
    }
    // The patch can take a value from the pod's own annotation with a `copy` operation. From any
    // other source it would have to spell the token out, and patches reach the audit log.
    if is_token(name) && setting.source != SettingSource::PodAnnotation {
        return Err(InvalidValue {
            rule: "would put a token in the audit log",
            remedy: Some("use service-account-secret or connect-secret"),
        });
    }
    Ok(name)
}
