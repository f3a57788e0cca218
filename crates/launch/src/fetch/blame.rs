//! Words the failure of a call, and finds what to try first next time. It makes no further call.

use std::collections::BTreeSet;

use op_contract::credentials::is_token;
use op_contract::op_error::{OP_SAID, OpErrorKind};

use super::holder::Holder;
use super::last_failure::{Question, Suspect};
use super::passed::Passed;
use super::redaction::redact;
use super::resolver::{Diagnosis, Failure};
use super::steps::{Call, Step};
use super::wanted::Account;

const MOST_NAMES: usize = 8;

pub fn blame(step: &Step<'_>, account: &Account<'_>, failure: &Failure) -> (Suspect, String) {
    let if_its_fault =
        |holder: &Holder<'_>| may_be_the_files_fault(failure).then(|| holder.label());
    let (question, holder, culprit) = match &step.call {
        Call::Values(references) => {
            let (question, culprit) = among_values(references, account, failure);
            (question, &account.values[references[0]], culprit)
        }
        Call::File(number, file) => (
            Question::File(*number),
            &account.files[*file],
            if_its_fault(&account.files[*file]),
        ),
        Call::Item(number, name, _) => {
            let (holder, _) = &account.items[name];
            (Question::Item(*number), holder, if_its_fault(holder))
        }
    };
    let what = culprit.unwrap_or_else(|| holder.job.label("secrets"));
    let why = why(
        failure,
        &account.credentials,
        account.private_values().collect(),
    );
    (
        Suspect {
            account: step.account,
            question,
        },
        format!("cannot fetch {what}: {why}"),
    )
}

/// Narrows `references` down as far as the failure allows, and names their variables.
fn among_values(
    references: &[&[u8]],
    account: &Account<'_>,
    failure: &Failure,
) -> (Question, Option<String>) {
    let text = |reference: &[u8]| String::from_utf8_lossy(reference).into_owned();
    let fits = |reference: &&[u8]| match failure {
        Failure::Refused(complaint) => complaint.cause.fits(&text(reference)),
        Failure::Diagnosed(diagnosis) => diagnosis.reference == Some(text(reference)),
        Failure::Local(_) | Failure::TimedOut => false,
    };
    let fitting: Vec<&[u8]> = references.iter().copied().filter(fits).collect();
    if fitting.is_empty() {
        return (
            Question::Values(references.iter().copied().map(text).collect()),
            None,
        );
    }
    let labels: BTreeSet<String> = fitting
        .iter()
        .take(MOST_NAMES)
        .map(|reference| account.values[reference].label())
        .collect();
    let names = labels.into_iter().collect::<Vec<_>>().join(" or ");
    (
        Question::Values(fitting.into_iter().map(text).collect()),
        Some(names),
    )
}

fn may_be_the_files_fault(failure: &Failure) -> bool {
    match failure {
        Failure::Local(_) => true,
        Failure::TimedOut => false,
        // A template that `op` cannot parse gives an unknown cause.
        Failure::Refused(complaint) => {
            complaint.cause.is_about_a_reference() || complaint.cause == OpErrorKind::Unknown
        }
        Failure::Diagnosed(diagnosis) => diagnosis.reference.is_some(),
    }
}

/// `private` are the values to keep out of it, each with a name to show in its place.
pub fn why(failure: &Failure, credentials: &Passed<'_>, private: Vec<(&str, &[u8])>) -> String {
    match failure {
        Failure::Local(error) => error.to_string(),
        Failure::TimedOut => {
            let (cause, remedy) = OpErrorKind::Silence.explain();
            format!("{cause}; {remedy}")
        }
        Failure::Refused(_) if !credentials.keys().any(|name| is_token(name)) => {
            "there is no token; set service-account-secret or connect-secret, to a Secret that is not empty".into()
        }
        Failure::Refused(complaint) => {
            let (cause, remedy) = complaint.cause.explain();
            format!("{cause}; {remedy}. {OP_SAID}{}", redact(&complaint.words, private.into_iter()))
        }
        Failure::Diagnosed(diagnosis) => explain(diagnosis, private),
    }
}

fn explain(
    Diagnosis {
        cause,
        reference,
        nearest,
    }: &Diagnosis,
    private: Vec<(&str, &[u8])>,
) -> String {
    let Some(reference) = reference else {
        return cause.clone();
    };
    let reference = reference.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = redact(&reference, private.into_iter());
    match nearest {
        // It would all but spell out what was redacted.
        Some(name) if shown == reference => {
            format!("{cause}. The reference is {shown}; did you mean {name:?}?")
        }
        _ => format!("{cause}. The reference is {shown}"),
    }
}
