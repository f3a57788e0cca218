//! Structured logs on standard output. Lines are written whenever a worker runs out of work:
//! at once on a quiet server, and in batches on a busy one.

use std::fmt::Debug;
use std::io::{self, BufWriter, Stdout, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

static OUTPUT: LazyLock<Mutex<BufWriter<Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(32 * 1024, io::stdout())));

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Text,
}

/// kube logs a reply that it cannot decode, and that may be a Secret.
fn only_ours(level: Level) -> Targets {
    // A target is a prefix, and the name of each of our crates starts with this one.
    Targets::new().with_target("op_", level)
}

/// Warnings on standard error, for commands whose output is their result.
pub fn init_for_terminal() {
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .without_time()
        .with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(only_ours(Level::WARN))
        .with(layer)
        .init();
}

pub fn init(format: Format, level: Level) {
    let subscriber = tracing_subscriber::registry().with(only_ours(level));
    match format {
        Format::Json => subscriber.with(JsonLines).init(),
        Format::Text => {
            subscriber
                .with(
                    tracing_subscriber::fmt::layer()
                        .with_target(false)
                        .with_writer(|| Batched),
                )
                .init();
        }
    }
}

pub fn flush() {
    Batched.flush().ok();
}

fn output() -> MutexGuard<'static, BufWriter<Stdout>> {
    OUTPUT.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Batched;

impl Write for Batched {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        output().write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        output().flush()
    }
}

/// Writes each event as one flat object. Every review pays for its line, and tracing-subscriber's JSON costs three times as much.
struct JsonLines;

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Vec::with_capacity(384));
        write!(
            line.0,
            r#"{{"timestamp":"{}""#,
            humantime::format_rfc3339_micros(SystemTime::now())
        )
        .ok();
        line.field("level", event.metadata().level().as_str());
        event.record(&mut line);
        line.0.extend_from_slice(b"}\n");
        Batched.write_all(&line.0).ok();
    }
}

struct Line(Vec<u8>);

impl Line {
    /// Names are identifiers in our source, and need no escaping.
    fn field(&mut self, name: &str, value: impl Serialize) {
        for part in [",\"", name, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        serde_json::to_writer(&mut self.0, &value).ok();
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.field(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.field(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.field(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.field(field.name(), format_args!("{value:?}"));
    }
}
