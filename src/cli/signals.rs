//! Stops a command gracefully on Ctrl-C, on the SIGTERM that cancels a CI job, and on the SIGHUP of
//! a terminal that closes.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::consts::signal;

use super::Exit;
use crate::base::{Error, Result};
use crate::targets::Control;

/// Signals this soon after the first count as the same request. The `timeout` program, for one,
/// signals its child and then the child's process group.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(500);

/// The handle that interrupts this command's runs, if it has any.
static CONTROL: OnceLock<Arc<Control>> = OnceLock::new();

/// From now on, calls `handle` on a thread of its own for each signal that asks the program to
/// stop.
#[cfg(unix)]
pub(super) fn on_stop(mut handle: impl FnMut() + Send + 'static) -> Result<()> {
    let mut stop_signals = vec![signal::SIGINT, signal::SIGTERM];
    if !ignores_hangup() {
        stop_signals.push(signal::SIGHUP);
    }
    let mut signals = signal_hook::iterator::Signals::new(stop_signals).map_err(cannot_listen)?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            handle();
        }
    });
    Ok(())
}

/// From now on, calls `handle` on a thread of its own for each Ctrl-C. Only on Unix can a thread
/// wait for a signal, so this version polls for it.
#[cfg(not(unix))]
pub(super) fn on_stop(mut handle: impl FnMut() + Send + 'static) -> Result<()> {
    use std::sync::atomic::{AtomicBool, Ordering};

    const POLL_INTERVAL: Duration = Duration::from_millis(50);
    let was_signalled = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal::SIGINT, was_signalled.clone()).map_err(cannot_listen)?;
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(POLL_INTERVAL);
            if was_signalled.swap(false, Ordering::Relaxed) {
                handle();
            }
        }
    });
    Ok(())
}

/// Whether the process was started with SIGHUP ignored. `nohup` does that so that a run outlasts
/// its terminal, and listening for the signal would undo it.
#[cfg(unix)]
#[allow(unsafe_code)]
fn ignores_hangup() -> bool {
    // SAFETY: zeroes are a valid `sigaction`. Given no new action, the call only writes the current
    // one into it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Asks this command's runs to stop, as a signal does.
pub(super) fn interrupt() {
    if let Some(control) = CONTROL.get() {
        control.interrupt();
    }
}

fn cannot_listen(error: std::io::Error) -> Error {
    Error::run(format!("cannot listen for Ctrl-C: {error}"))
}

/// From now on a signal asks the run to stop, and a second one ends the process.
pub(super) fn interrupt_on_stop(control: Arc<Control>) -> Result<()> {
    CONTROL.get_or_init(|| control);
    let mut first_signal: Option<Instant> = None;
    on_stop(move || match first_signal {
        None => {
            interrupt();
            first_signal = Some(Instant::now());
        }
        Some(time) if time.elapsed() < DUPLICATE_SIGNAL_WINDOW => {}
        Some(_) => std::process::exit(Exit::Interrupted.code().into()),
    })
}
