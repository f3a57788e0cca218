//! Looks through the layers in which an HTTP client wraps the cause of a failure.

use std::error::Error;
use std::io;

/// The error itself, and then each error that it wraps.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| wrapped_error(error))
}

fn wrapped_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        // `io::Error::source` would skip the wrapped error, and return that error's own source.
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    }
}

/// The words of the innermost error, such as "Connection refused".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = causes(error).last();
    innermost.map(ToString::to_string).unwrap_or_default()
}
