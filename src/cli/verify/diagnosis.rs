//! Turns the way a pod ended into a cause and a remedy.

use op_contract::op_error::{NO_FIELDS, OP_SAID, OpError, OpErrorKind};

use super::output::{Status, Verdict};
use super::preflight::{APP, Survey};
use super::runner::Ending;
use super::trial::{Trial, Uid};
use op_contract::backend::Backend;
use op_core::settings::Mode;

pub struct Finding {
    pub verdict: Verdict,
    /// Why it is no use to run the remaining pods.
    pub obstacle: Option<&'static str>,
}

impl From<Verdict> for Finding {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            obstacle: None,
        }
    }
}

pub fn version(ending: &Ending) -> Option<String> {
    let Ending::Ended {
        succeeded: true,
        output,
        ..
    } = ending
    else {
        return None;
    };
    output.lines().last().map(|line| line.trim().to_owned())
}

pub fn judge(trial: Trial, ending: &Ending, survey: &Survey) -> Finding {
    let op_image = survey.fetch.image.as_deref().unwrap_or_default();
    match ending {
        Ending::Ended {
            succeeded: true, ..
        } if trial == Trial::Version => {
            let version = version(ending).unwrap_or("unknown (its log could not be read)".into());
            Verdict::ok(format!("version {version}, from {op_image}")).into()
        }
        Ending::Ended {
            succeeded: true, ..
        } => Verdict::ok("the app got the secret").into(),
        Ending::Ended { output, .. } if output.contains(NO_FIELDS) => {
            Verdict::skipped(NO_FIELDS).into()
        }
        Ending::Ended {
            container, output, ..
        } => about_connect(output, survey)
            .unwrap_or_else(|| about_failure(trial, container, output, survey)),
        Ending::CannotPull { image, message } => {
            let remedy = if image == op_image && survey.resolver == Backend::Op {
                "check the version setting and op.imageRepository, and add a private registry's Secret to init.imagePullSecrets"
            } else {
                "make it pullable from this namespace; see init.image and init.imagePullSecrets"
            };
            let verdict = Verdict::fault(format!("image {image} cannot be pulled"), remedy)
                .with_detail(message);
            Finding {
                verdict,
                obstacle: Some("an image cannot be pulled"),
            }
        }
        Ending::CannotStart { container, message } => Finding {
            verdict: Verdict::fault(
                format!("container \"{container}\" cannot start: {message}"),
                "check that the token's Secret and its key exist in this namespace",
            ),
            obstacle: Some("a container cannot start"),
        },
        Ending::Refused(message)
            if trial == Trial::Refresh && message.contains("exceeded quota") =>
        {
            Verdict::skipped("the namespace's quota has no room for the sidecar").into()
        }
        Ending::Refused(message) => Verdict::fault(
            format!("the pod is refused: {message}"),
            "change what refuses it, or try another namespace",
        )
        .into(),
        Ending::TimedOut(waiting_for) => Finding {
            verdict: Verdict::fault(
                format!("time ran out: {waiting_for}"),
                "see the namespace's events; raise --timeout for a slow node or pull",
            ),
            obstacle: Some("an earlier pod ran out of time"),
        },
        Ending::Lost(why) => Verdict::fault(
            format!("the pod was lost: {why}"),
            "see the namespace's events",
        )
        .into(),
        Ending::Interrupted => Verdict::skipped("interrupted").into(),
    }
}

/// That fetch words its own cause and remedy.
fn about_connect(output: &str, survey: &Survey) -> Option<Finding> {
    let (_, message) = output
        .split_once("cannot fetch ")
        .filter(|_| survey.resolver == Backend::Connect)?;
    let (cause, remedy) = message
        .lines()
        .next()?
        .split_once(": ")?
        .1
        .split_once("; ")?;
    Some(Finding {
        verdict: Verdict::fault(cause, remedy),
        obstacle: Some("an earlier fetch failed"),
    })
}

fn about_failure(trial: Trial, container: &str, output: &str, survey: &Survey) -> Finding {
    let ran_op_itself = container == APP && matches!(trial, Trial::Secret(Mode::Run, _));
    // A fetch has redacted what it quotes. In mode `run`, that is left to us.
    let quotable = |words: &str| {
        let redacted = survey
            .tokens
            .iter()
            .try_fold(words.to_owned(), |words, token| token.redact(&words));
        redacted.or_else(|| (!ran_op_itself).then(|| words.to_owned()))
    };
    let (cause, words) = if let Some((_, quoted)) = output.split_once(OP_SAID) {
        let complaint = OpError::read(quoted.lines().next().unwrap_or_default());
        (complaint.cause, quotable(&complaint.words))
    } else if output.contains("[ERROR] ") {
        let complaint = OpError::read(output);
        (complaint.cause, quotable(&complaint.words))
    } else if output.contains(OpErrorKind::Silence.explain().0) {
        (OpErrorKind::Silence, None)
    } else {
        let remedy =
            "check the field's value, and that init.image is of the same release as the injector";
        let mut verdict = Verdict::fault(format!("container \"{container}\" failed"), remedy);
        verdict.detail = quotable(&OpError::read(output).words);
        return verdict.into();
    };

    let (summary, remedy) = cause.explain();
    let mut verdict = Verdict::fault(summary, remedy);
    verdict.detail = words.map(|words| format!("{OP_SAID}{words}"));
    let has_foreign_uid =
        survey.cluster_assigns_uids || matches!(trial, Trial::Secret(_, Uid::Unknown));
    if ran_op_itself && cause == OpErrorKind::UnknownUser && has_foreign_uid {
        verdict.status = Status::Limit;
    } else if ran_op_itself
        && !cause.is_about_a_reference()
        && let Some(hint) = survey
            .tokens
            .iter()
            .find_map(|token| token.line_break_hint(cause == OpErrorKind::Token))
    {
        verdict.remedy = Some(hint);
    }
    let obstacle = match cause {
        OpErrorKind::RateLimit => Some("the rate limit is used up"),
        OpErrorKind::Silence => Some("op did not answer an earlier pod"),
        _ if cause.is_about_a_reference() => Some("the reference cannot be read"),
        _ => None,
    };
    Finding { verdict, obstacle }
}
