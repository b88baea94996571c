//! Ctrl-C, and the SIGTERM with which a CI job is cancelled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Error, Result};
use crate::target::Control;

/// `timeout` signals its child and then the child's group, which is one request and not two.
const ECHO: Duration = Duration::from_millis(500);

pub(super) struct StopSignals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

impl StopSignals {
    /// Needs a runtime. No signal is missed from here on.
    pub fn listen() -> Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            streams: [signal(SignalKind::interrupt()).map_err(deaf)?, signal(SignalKind::terminate()).map_err(deaf)?],
        })
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        futures::future::select_all(self.streams.iter_mut().map(|stream| Box::pin(stream.recv()))).await;
        #[cfg(not(unix))]
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}

fn deaf(error: std::io::Error) -> Error {
    Error::run(format!("cannot listen for Ctrl-C: {error}"))
}

/// From now on a signal asks the run to stop, and a second one ends the process.
pub(super) fn interrupt_on_stop(control: Arc<Control>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().map_err(deaf)?;
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    std::thread::spawn(move || {
        runtime.block_on(signals.next());
        control.interrupt();
        let asked = Instant::now();
        while asked.elapsed() < ECHO {
            runtime.block_on(signals.next());
        }
        std::process::exit(130);
    });
    Ok(())
}
