//! The error for a value that cannot work.

use std::fmt::{self, Display};

use op_contract::diagnostic::Diagnostic;

use crate::codes;
use crate::settings::setting::Setting;

/// Why a setting's value cannot work. It never quotes the value, which may be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidValue {
    /// Completes a sentence that starts with the setting, such as "must be true or false".
    pub rule: &'static str,
    /// This is `None` if the rule already says what to write.
    pub remedy: Option<&'static str>,
}

impl InvalidValue {
    pub(crate) fn diagnostic(self, setting: &Setting<'_>) -> Diagnostic {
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
