//! Sets up the logs of a server, or of a command.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// Logs a server's events to the stream that `writer` gives, such as `std::io::stdout`.
///
/// A JSON line has the event's fields at its top level, where users' queries expect them. If the
/// event happens inside a span, the span's fields are in the object `span`.
pub fn init(
    format: LogFormat,
    level: Level,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) {
    let subscriber = tracing_subscriber::registry().with(our_crates_only(level));
    let layer = fmt::layer().with_target(false).with_writer(writer);
    match format {
        LogFormat::Json => {
            let json = layer.json().flatten_event(true).with_span_list(false);
            subscriber.with(json).init();
        }
        LogFormat::Text => subscriber.with(layer).init(),
    }
}

/// Logs warnings on standard error, for a command whose standard output is its result.
pub fn init_for_terminal() {
    let layer = fmt::layer()
        .with_target(false)
        .without_time()
        .with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(our_crates_only(Level::WARN))
        .with(layer)
        .init();
}

/// Libraries' events are left out, because kube logs any reply that it cannot decode, and that
/// reply may be a Secret.
fn our_crates_only(level: Level) -> Targets {
    // A target matches by prefix, and the name of each of our crates starts with `op_`.
    Targets::new().with_target("op_", level)
}
