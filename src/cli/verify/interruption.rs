//! Ctrl-C and its kin. Once they are listened for, they no longer end the program, so it can delete its pod first.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Interruption {
    signals: [Signal; 3],
    pub has_come: bool,
}

impl Interruption {
    pub fn listen() -> std::io::Result<Self> {
        let signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        Ok(Self {
            signals,
            has_come: false,
        })
    }

    /// Also returns for one that came while nobody waited.
    pub async fn wait(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
        self.has_come = true;
    }
}
