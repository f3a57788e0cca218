//! Makes the calls to 1Password. If a call fails, this works out which variable or file is at fault
//! from the error alone, because a further call would cost quota.

use std::collections::BTreeSet;
use std::io;

use anyhow::Result;
use op_contract::diagnostic::Diagnostic;
use op_contract::item_path::ItemName;
use op_contract::quota::REFERENCES_IN_A_BATCH;
use op_onepassword::error::{Failure, ReadError};
use op_onepassword::op::home::{self, Home};
use op_onepassword::resolver::{GatewayAccess, OpenResolver, Resolver, ResolverSetup};

use super::answers::Answers;
use super::flags::Flags;
use super::groups::{CredentialGroup, FileRequest, Origin};
use super::last_failure::{FailedRequest, Suspect};
use super::notes::note;

/// If an error fits more variables than this, the message names only the first of them.
const MAX_BLAMED_VARIABLES: usize = 8;

/// A failure, and what the next attempt should ask for first.
pub struct FailedStep {
    pub failure: Failure,
    pub suspect: Suspect,
}

struct Call<'a> {
    group_index: usize,
    request: Request<'a>,
}

/// Each index is a position in the group's `files` or `items`.
enum Request<'a> {
    Values(Vec<&'a [u8]>),
    File(usize, &'a FileRequest<'a>),
    Item(usize, &'a ItemName),
}

/// Makes the folder in which `op` keeps its files.
pub fn create_home(flags: &Flags, groups: &[CredentialGroup<'_>]) -> Result<Home> {
    let Some(work_dir) = &flags.work_dir else {
        // A pod of format 1 has no work volume, so the container's secrets volume must serve.
        return Home::create(&groups[0].shares[0].job.secrets_dir);
    };
    let home = Home::create(work_dir)?;
    home::register_user(work_dir, home.path())?;
    Ok(home)
}

/// One resolver for each group, in the same order.
pub fn open_resolvers<'a>(
    flags: &'a Flags,
    groups: &'a [CredentialGroup<'a>],
    home: &Home,
    open_resolver: OpenResolver,
) -> io::Result<Vec<Box<dyn Resolver + 'a>>> {
    let mut resolvers = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        resolvers.push(open_resolver(ResolverSetup {
            connection_env: &group.connection_env,
            ca_dir: flags.ca_dir.as_deref(),
            gateway: flags.gateway.as_ref().map(|endpoint| GatewayAccess {
                endpoint,
                token_file: &flags.gateway_token,
            }),
            time_limit: flags.time_limit,
            retry_policy: flags.retry_policy(),
            op_path: &flags.op,
            folder: home.folder_for_credentials(index)?,
            references: group.references().into_keys().collect(),
            whole_items: group
                .items
                .iter()
                .map(|(name, request)| (*name, request.with_attachments))
                .collect(),
        }));
    }
    Ok(resolvers)
}

/// Returns the answers of each group, or stops at the first call that fails.
///
/// `suspect` is what failed in the last attempt. It is asked for first, so that nothing else is paid
/// for while it still fails. No call is made unless `may_call` succeeds just before it.
pub fn ask_for_everything<'a>(
    groups: &'a [CredentialGroup<'a>],
    resolvers: &[Box<dyn Resolver + 'a>],
    suspect: Option<&Suspect>,
    may_call: &dyn Fn() -> Result<(), Box<Diagnostic>>,
) -> Result<Vec<Answers<'a>>, Box<FailedStep>> {
    let mut all_answers: Vec<Answers<'a>> = groups.iter().map(|_| Answers::default()).collect();
    for call in plan_calls(groups, suspect) {
        let group = &groups[call.group_index];
        let resolver = &*resolvers[call.group_index];
        let answers = &mut all_answers[call.group_index];
        may_call().map_err(|refusal| explain_failure(&call, group, &(*refusal).into()))?;
        let outcome = match &call.request {
            Request::Values(references) => answers.ask_for_values(resolver, references),
            Request::File(_, file) => answers.ask_for_file(resolver, file),
            Request::Item(_, name) => {
                answers.ask_for_item(resolver, name, group.items[name].with_attachments)
            }
        };
        outcome.map_err(|error| explain_failure(&call, group, &error))?;
    }
    for (group, resolver) in groups.iter().zip(resolvers) {
        note_namesakes(group, &**resolver);
        if let Some(age) = resolver.stale_age() {
            note(format_args!(
                "the gateway could not read 1Password, and gave copies that were last confirmed \
                 {} seconds before; restart the pod if its items were edited in that time",
                age.as_secs()
            ));
        }
    }
    Ok(all_answers)
}

fn note_namesakes(group: &CredentialGroup<'_>, resolver: &dyn Resolver) {
    for (reference, origin) in group.references() {
        if resolver.has_namesake(&reference) {
            note(format_args!(
                "{} names a field that its item has more than once, and gets the best match; \
                 to get another, name its section or its id",
                origin.label()
            ));
        }
    }
}

fn plan_calls<'a>(groups: &'a [CredentialGroup<'a>], suspect: Option<&Suspect>) -> Vec<Call<'a>> {
    let mut first_calls = Vec::new();
    let mut other_calls = Vec::new();
    for (group_index, group) in groups.iter().enumerate() {
        let failed = suspect
            .filter(|suspect| suspect.group_index == group_index)
            .map(|suspect| &suspect.request);
        for request in requests_of(group, failed) {
            let is_suspect = failed.is_some_and(|failed| request.repeats(failed));
            let call = Call {
                group_index,
                request,
            };
            if is_suspect {
                first_calls.push(call);
            } else {
                other_calls.push(call);
            }
        }
    }
    first_calls.append(&mut other_calls);
    first_calls
}

/// The references that have `failed` before get cheap calls of their own. One call has the rest.
fn requests_of<'a>(
    group: &'a CredentialGroup<'a>,
    failed: Option<&FailedRequest>,
) -> Vec<Request<'a>> {
    let (suspects, others): (Vec<&[u8]>, Vec<&[u8]>) = group
        .values
        .keys()
        .partition(|reference| failed.is_some_and(|failed| failed.includes(reference)));
    let mut requests = Vec::new();
    for batch in suspects.chunks(REFERENCES_IN_A_BATCH) {
        requests.push(Request::Values(batch.into()));
    }
    if !others.is_empty() {
        requests.push(Request::Values(others));
    }
    for (index, file) in group.files.keys().enumerate() {
        requests.push(Request::File(index, file));
    }
    for (index, name) in group.items.keys().enumerate() {
        requests.push(Request::Item(index, name));
    }
    requests
}

impl Request<'_> {
    fn repeats(&self, failed: &FailedRequest) -> bool {
        match self {
            Self::Values(references) => failed.includes(references[0]),
            Self::File(index, _) => *failed == FailedRequest::File(*index),
            Self::Item(index, _) => *failed == FailedRequest::Item(*index),
        }
    }
}

fn explain_failure(
    call: &Call<'_>,
    group: &CredentialGroup<'_>,
    error: &ReadError,
) -> Box<FailedStep> {
    let (request, blamed) = match &call.request {
        Request::Values(references) => blame_among_values(references, group, error),
        Request::File(index, file) => (
            FailedRequest::File(*index),
            blame(&group.files[*file], error),
        ),
        Request::Item(index, name) => (
            FailedRequest::Item(*index),
            blame(&group.items[name].origin, error),
        ),
    };
    let mut failure = error.explain(&group.connection_env, &group.private_values());
    failure.message = format!("cannot fetch {blamed}: {}", failure.message);
    let suspect = Suspect {
        group_index: call.group_index,
        request,
    };
    Box::new(FailedStep { failure, suspect })
}

/// Names the file or item of a failed call, unless any other call would have failed too.
fn blame(origin: &Origin<'_>, error: &ReadError) -> String {
    if error.may_be_about_the_request() {
        origin.label()
    } else {
        origin.job.label("secrets")
    }
}

/// Narrows `references` down to those that the error fits, and names their variables.
fn blame_among_values(
    references: &[&[u8]],
    group: &CredentialGroup<'_>,
    error: &ReadError,
) -> (FailedRequest, String) {
    let mut suspects = references.to_vec();
    suspects.retain(|reference| error.points_to(&String::from_utf8_lossy(reference)));
    if suspects.is_empty() {
        let job = group.values[references[0]].job;
        return (FailedRequest::of_values(references), job.label("secrets"));
    }
    let labels: BTreeSet<String> = suspects
        .iter()
        .take(MAX_BLAMED_VARIABLES)
        .map(|reference| group.values[reference].label())
        .collect();
    let blamed = Vec::from_iter(labels).join(" or ");
    (FailedRequest::of_values(&suspects), blamed)
}
