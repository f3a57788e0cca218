//! Puts an error of the Kubernetes client into words for people.

use std::error::Error;
use std::time::Duration;

use kube::runtime::watcher;

/// The error and its causes, joined by colons. An answer of the API server is given by its message
/// alone, because the client's own text for it is a dump of every field.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut parts = Vec::new();
    for cause in std::iter::successors(Some(error), |cause| (*cause).source()) {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            parts.push(status.message.clone());
            break;
        }
        // The text of each of these errors repeats the text of its cause.
        let is_wrapper = cause.is::<watcher::Error>()
            || matches!(cause.downcast_ref(), Some(kube::Error::Service(_)));
        if !(is_wrapper && cause.source().is_some()) {
            parts.push(cause.to_string());
        }
    }
    parts.join(": ")
}

/// The error for a request that has passed its caller's time limit.
pub fn no_answer(time_limit: Duration) -> kube::Error {
    let seconds = time_limit.as_secs();
    kube::Error::Service(format!("no answer within {seconds} seconds").into())
}

/// Without a limit, kube's client would go on for minutes after a 429.
pub async fn within<T>(
    time_limit: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> kube::Result<T> {
    let outcome = tokio::time::timeout(time_limit, request).await;
    outcome.unwrap_or_else(|_| Err(no_answer(time_limit)))
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::{Duration, describe, no_answer, watcher};

    fn forbidden() -> kube::Error {
        kube::Error::Api(Status::failure("pods is forbidden", "Forbidden").boxed())
    }

    #[test]
    fn a_time_limit_is_named_once() {
        let error = no_answer(Duration::from_secs(9));
        assert_eq!(describe(&error), "no answer within 9 seconds");
    }

    #[test]
    fn an_answer_of_the_api_server_is_its_message_wherever_it_stands() {
        assert_eq!(describe(&forbidden()), "pods is forbidden");
        let in_watch = watcher::Error::InitialListFailed(forbidden());
        assert_eq!(describe(&in_watch), "pods is forbidden");
        let in_context = anyhow::Error::new(forbidden()).context("cannot list pods");
        assert_eq!(
            describe(in_context.as_ref()),
            "cannot list pods: pods is forbidden"
        );
    }
}
