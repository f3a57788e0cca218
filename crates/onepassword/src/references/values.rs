//! What is done with a reference before its item is read, and with its value afterwards. This is
//! the same whether the item comes from Connect or through the gateway.

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{UNUSABLE_REFERENCE, VALUE_TOO_LARGE};
use op_contract::reference::{self, Reference, ReferenceError};
use op_contract::template::{self, TemplateError, TemplatePart};

use super::ssh;
use crate::error::{ReadError, StoreFailure};
use crate::op_env::OpEnv;
use crate::resolver::{MAX_VARIABLE_BYTES, Resolver};
use crate::store::StoreError;

/// Refuses the references that `op` refuses, so that a pod works the same under either resolver.
pub fn parse_reference(text: &str) -> Result<Reference<'_>, StoreError> {
    // `flaw` lets variables pass, but by now every variable should have been filled in.
    let flaw = if text.contains('$') {
        Some(ReferenceError::Malformed)
    } else {
        reference::flaw(text)
    };
    match (Reference::split(text), flaw) {
        (Some(reference), None) => Ok(reference),
        (_, flaw) => {
            let flaw = flaw.unwrap_or(ReferenceError::Malformed);
            let cause = format!("it has {}", flaw.what());
            Err(StoreError::unusable(
                UNUSABLE_REFERENCE,
                cause,
                flaw.remedy(),
            ))
        }
    }
}

/// Converts the value if the reference has `?ssh-format=`.
pub fn apply_format(value: Vec<u8>, reference: &Reference<'_>) -> Result<Vec<u8>, StoreError> {
    if reference.query_value(&["ssh-format"]).is_none() {
        return Ok(value);
    }
    ssh::to_openssh(&value).ok_or_else(|| {
        StoreError::unusable(
            UNUSABLE_REFERENCE,
            "the value is no Ed25519 or RSA private key",
            "name the item's field \"private key\"",
        )
    })
}

/// [`Resolver::resolve`] for a resolver whose [`Resolver::read`] costs no further request.
pub(crate) fn resolve(
    resolver: &dyn Resolver,
    references: &[&[u8]],
) -> Result<Vec<Vec<u8>>, ReadError> {
    let mut values = Vec::new();
    for reference in references {
        let value = check_fits_a_variable(resolver.read(reference)?);
        values.push(
            value.map_err(|error| to_read_error(error, &String::from_utf8_lossy(reference)))?,
        );
    }
    Ok(values)
}

/// [`Resolver::render`] for such a resolver.
pub(crate) fn render(
    resolver: &dyn Resolver,
    template: &[u8],
    variables: &OpEnv,
) -> Result<Vec<u8>, ReadError> {
    let template = String::from_utf8_lossy(template);
    // The whole template is parsed first, so that a broken template costs no request.
    let parts: Vec<TemplatePart<'_>> = template::pieces(&template)
        .collect::<Result<_, _>>()
        .map_err(diagnose_template)?;
    let mut rendered = Vec::new();
    for part in parts {
        match part {
            TemplatePart::Text(text) => rendered.extend(text.bytes()),
            TemplatePart::Quoted(quoted) => rendered.extend(template::unquote(quoted).bytes()),
            TemplatePart::Reference(written) => {
                let reference = variables.fill_reference(written);
                rendered.extend(resolver.read(reference.as_bytes())?);
            }
        }
    }
    Ok(rendered)
}

fn check_fits_a_variable(value: Vec<u8>) -> Result<Vec<u8>, StoreError> {
    if value.contains(&0) || value.len() >= MAX_VARIABLE_BYTES {
        return Err(StoreError::unusable(
            VALUE_TOO_LARGE,
            "the value is binary, or too long for a variable or for {{ }}",
            "deliver it as a whole file, as file.<name> does",
        ));
    }
    Ok(value)
}

/// `reference` is what was being read. It is kept only if it is to blame.
pub(crate) fn to_read_error(error: StoreError, reference: &str) -> ReadError {
    ReadError::Store(Box::new(StoreFailure {
        diagnostic: error.diagnostic(),
        reference: error.is_about_a_reference().then(|| reference.into()),
        suggestion: match error {
            StoreError::Missing { suggestion, .. } => suggestion,
            _ => None,
        },
    }))
}

fn diagnose_template(error: TemplateError) -> Diagnostic {
    let cause = match error {
        TemplateError::OtherBraces => "its template has a {{ }} that is no reference",
        TemplateError::Unclosed => "its template has a {{ that is not closed",
    };
    Diagnostic::new(UNUSABLE_REFERENCE, cause)
        .with_remedy(r#"to keep other text, write it as {{ "{{ x }}" }}"#)
}
