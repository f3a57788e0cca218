//! The columns of the table of settings.

use super::mode::Mode;

/// What is true of a setting whatever its value is.
#[derive(Clone, Copy)]
#[allow(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct Facts {
    /// The part of the key that follows the domain. A family's name lacks the suffix.
    pub name: &'static str,
    /// True if the setting is written as `name.<suffix>`, as `env.STAGE` is.
    pub is_family: bool,
    pub value_type: ValueType,
    /// The value that applies if no source gives one, as a user would write it. It is empty if the
    /// setting has no default.
    pub default: &'static str,
    /// True if one value holds for the whole pod, so that the key cannot name a container.
    pub is_pod_wide: bool,
    /// True if a namespace and the chart's `defaults` may give the setting.
    pub is_inherited: bool,
    pub modes: ModeRule,
    /// True if reports may show the value. People paste reports into tickets.
    pub is_shown: bool,
}

/// The form of a setting's value. The chart's schema has a rule for each type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueType {
    Text,
    /// Any text. The chart also takes a number or a boolean, and writes it as text.
    EnvValue,
    Boolean,
    Mode,
    Backend,
    ImageTag,
    /// A Secret's `name`, or `name/key`.
    SecretKey,
    /// A JSON array of strings.
    Command,
    /// An `op://` reference.
    Reference,
    /// Permission bits, in octal.
    FileMode,
    Interval,
    /// A duration that may be zero.
    Timeout,
    Signal,
    ContainerNames,
    /// Names of variables, in which `*` is a wildcard.
    NamePatterns,
    Paths,
    VolumeNames,
    /// Paths of 1Password items.
    Items,
}

/// The modes in which a setting has an effect, and what happens in the other modes.
#[derive(Clone, Copy)]
pub enum ModeRule {
    EveryMode,
    /// In any other mode a secret would go missing, so the pod is denied.
    Needs(&'static [Mode]),
    /// In any other mode nothing is lost, so an inherited value is ignored. A pod that gives the
    /// setting itself is still denied.
    Tunes(&'static [Mode]),
}

impl Facts {
    /// An ordinary setting: every source may give it, for each container and in every mode.
    pub(super) const fn new(name: &'static str, value_type: ValueType) -> Self {
        Self {
            name,
            is_family: false,
            value_type,
            default: "",
            is_pod_wide: false,
            is_inherited: true,
            modes: ModeRule::EveryMode,
            is_shown: true,
        }
    }

    pub(super) const fn family(name: &'static str, value_type: ValueType) -> Self {
        let mut facts = Self::new(name, value_type);
        facts.is_family = true;
        facts
    }

    pub(super) const fn with_default(mut self, default: &'static str) -> Self {
        self.default = default;
        self
    }

    pub(super) const fn pod_wide(mut self) -> Self {
        self.is_pod_wide = true;
        self
    }

    pub(super) const fn not_inherited(mut self) -> Self {
        self.is_inherited = false;
        self
    }

    pub(super) const fn needs(mut self, modes: &'static [Mode]) -> Self {
        self.modes = ModeRule::Needs(modes);
        self
    }

    pub(super) const fn tunes(mut self, modes: &'static [Mode]) -> Self {
        self.modes = ModeRule::Tunes(modes);
        self
    }

    pub(super) const fn value_hidden_in_reports(mut self) -> Self {
        self.is_shown = false;
        self
    }
}
