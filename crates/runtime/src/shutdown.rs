//! The signals that stop a replica, and the phases through which its server stops.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerPhase {
    Serving,
    /// The server still accepts connections, but closes each one after an answer.
    Draining,
    /// The server accepts no connection, and finishes the requests that it has.
    Closing,
}

#[derive(Clone, Copy)]
pub enum StopSignal {
    /// SIGTERM, as the kubelet sends it.
    Terminate,
    /// SIGINT, as a terminal sends it.
    Interrupt,
}

pub struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    /// From this call on, neither signal ends the process by itself.
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub async fn wait(mut self) -> StopSignal {
        tokio::select! {
            _ = self.terminate.recv() => StopSignal::Terminate,
            _ = self.interrupt.recv() => StopSignal::Interrupt,
        }
    }
}
