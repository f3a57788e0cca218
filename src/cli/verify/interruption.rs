//! Catches Ctrl-C, `SIGTERM` and `SIGHUP`, so that `verify` can delete its pod before it exits.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Interruption {
    signals: [Signal; 3],
    pub was_received: bool,
}

impl Interruption {
    /// After this call, the signals no longer end the program.
    pub fn listen() -> std::io::Result<Self> {
        let signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        Ok(Self {
            signals,
            was_received: false,
        })
    }

    /// Returns at once if a signal has arrived since the last call.
    pub async fn wait(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        self.was_received = true;
    }
}
