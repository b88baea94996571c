//! Handles panics. A panic on any thread stops the command as SIGTERM does, but with the exit
//! status of a run that could not finish.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Exit, output, signals};

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

/// Runs the command, and turns any panic into an error message and a status. The panic unwinds, so
/// the command's temporary files are removed and its child processes are ended.
pub(super) fn catch_panics(command: impl FnOnce() -> Exit) -> Exit {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        HAS_PANICKED.store(true, Ordering::Relaxed);
        // Tokio catches a task's panic, so the run would otherwise go on without that task.
        signals::interrupt();
    }));
    match panic::catch_unwind(AssertUnwindSafe(command)) {
        Ok(exit) if !HAS_PANICKED.load(Ordering::Relaxed) => exit,
        _ => {
            output::note(
                "error",
                "schedbench stopped at a bug of its own; please report the message above",
            );
            Exit::Unfinished
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::temporary::CleanupList;

    #[test]
    fn a_panic_leaves_no_temporary_file_and_fails_the_command_even_from_another_thread() {
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = folder.path().join("kubeconfig");
        let exit = catch_panics(|| {
            let note = CleanupList::new();
            let _copy = note.private_file(&kubeconfig, b"token").unwrap();
            panic!("on purpose")
        });
        assert_eq!(exit, Exit::Unfinished);
        assert!(!kubeconfig.exists());

        HAS_PANICKED.store(false, Ordering::Relaxed);
        let exit = catch_panics(|| {
            _ = std::thread::spawn(|| panic!("on purpose")).join();
            Exit::Success
        });
        assert_eq!(exit, Exit::Unfinished);
    }
}
