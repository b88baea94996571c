//! The terminal: text, the progress bar and Ctrl-C.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::model::{Error, Result};
use crate::target::Control;

/// Names and messages come from files and extenders, and must not steer the terminal.
pub(super) fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

/// A reader that has gone away, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::run(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// To standard error, where a failure has nowhere to be reported.
pub(super) fn note(label: &str, text: &str) {
    _ = writeln!(std::io::stderr(), "{label}: {}", plain(text));
}

pub(super) fn print_error(error: &Error) {
    error.faults().iter().for_each(|fault| note("error", fault));
}

/// From now on Ctrl-C asks the run to stop, and a second one ends the process.
pub(super) fn interrupt_on_ctrl_c(control: Arc<Control>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let runtime = runtime.map_err(|error| Error::run(format!("cannot listen for Ctrl-C: {error}")))?;
    std::thread::spawn(move || {
        while runtime.block_on(stop_signal()).is_ok() {
            if control.is_interrupted() {
                std::process::exit(130);
            }
            control.interrupt();
        }
    });
    Ok(())
}

/// Ctrl-C, or the SIGTERM with which a CI job is cancelled.
async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        let mut termination = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        tokio::select! {
            outcome = tokio::signal::ctrl_c() => outcome,
            _ = termination.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

/// Follows one run's binds until dropped. It shows only on a terminal.
pub(super) struct Bar(ProgressBar);

impl Bar {
    /// For runs that go side by side, whose binds cannot be told apart.
    pub fn of_runs(title: &str, finished: usize, runs: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, now {msg:40!}");
        let bar = ProgressBar::new(runs as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let bar = bar.with_message(plain(title)).with_position(finished as u64);
        bar.tick();
        Self(bar)
    }

    pub fn start(title: &str, pods: u64, control: Arc<Control>) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} pods bound, {elapsed}");
        let bar = ProgressBar::new(pods)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(plain(title));
        if !bar.is_hidden() {
            let bar = bar.clone();
            std::thread::spawn(move || {
                while !bar.is_finished() {
                    bar.set_length(pods.max(control.binds()));
                    bar.set_position(control.binds());
                    std::thread::sleep(Duration::from_millis(100));
                }
            });
        }
        Self(bar)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
