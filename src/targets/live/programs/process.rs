//! A child process that cannot outlive schedbench.

use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use super::log_file::LogFile;
use super::usage::{ResourceUsage, members_of_group};
use crate::base::{Error, Result};

/// A running program, killed with everything it started when this is dropped. On Linux it also dies
/// with the thread that started it.
pub(crate) struct Process {
    pub name: String,
    child: Child,
    /// The shell that leads the child's process group, and kills the group when schedbench ends.
    /// Only Unix has one.
    watchdog: Option<Child>,
    pub log: LogFile,
}

impl Process {
    /// Starts the command, with its output going to `NAME.log` in `folder`.
    pub fn start(name: &str, mut command: Command, folder: &Path) -> Result<Self> {
        let program = Path::new(command.get_program()).display().to_string();
        let failed =
            |error: std::io::Error| Error::run(format!("cannot start {name} ({program}): {error}"));
        let log = LogFile::of(name, folder);
        let output = log.create().map_err(failed)?;
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().map_err(failed)?)
            .stderr(output);
        // Inside a pod, these would lead the program to the surrounding cluster.
        command
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("KUBERNETES_SERVICE_PORT");
        let mut watchdog = tie_to_this_process(&mut command).map_err(failed)?;
        let child = command
            .spawn()
            .inspect_err(|_| stop_watchdog(&mut watchdog))
            .map_err(failed)?;
        Ok(Self {
            name: name.to_owned(),
            child,
            watchdog,
            log,
        })
    }

    /// Returns `None` while the program is running.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok()?
    }

    pub fn check_alive(&mut self) -> Result<()> {
        match self.child.try_wait() {
            Ok(None) => Ok(()),
            Ok(Some(status)) => Err(self.fault(&format!("ended early ({status})"))),
            Err(error) => Err(self.fault(&format!("cannot be waited for ({error})"))),
        }
    }

    /// Returns an error that says `what` went wrong with the program and quotes the tail of its
    /// log.
    pub fn fault(&self, what: &str) -> Error {
        let tail = self.log.tail().unwrap_or_default();
        if tail.is_empty() {
            Error::run(format!("{} {what}, and its log is empty", self.name))
        } else {
            Error::run(format!("{} {what}; its log ends:\n{tail}", self.name))
        }
    }

    /// Returns the ids of the program's process and of those that it has started.
    pub fn members(&self) -> Vec<u32> {
        match &self.watchdog {
            Some(watchdog) => members_of_group(watchdog.id()),
            None => Vec::new(),
        }
    }

    /// Returns the usage of the whole process group, so that a wrapper script counts as the program
    /// that it runs.
    pub fn usage(&self) -> Option<ResourceUsage> {
        ResourceUsage::of_group(self.watchdog.as_ref()?.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if the child has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
        stop_watchdog(&mut self.watchdog);
    }
}

/// Makes the watchdog kill its process group. Waiting for the watchdog closes its stdin, which is
/// its signal to do so.
fn stop_watchdog(watchdog: &mut Option<Child>) {
    if let Some(mut watchdog) = watchdog.take() {
        let _ = watchdog.wait();
    }
}

/// Starts a watchdog, and puts the command in its process group.
///
/// The watchdog is a shell that kills its group once its input closes, and the kernel closes that
/// input however schedbench ends. The separate group also keeps Ctrl-C from the child, so that its
/// metrics can still be read.
#[cfg(unix)]
fn tie_to_this_process(command: &mut Command) -> std::io::Result<Option<Child>> {
    use std::os::unix::process::CommandExt;

    let mut watchdog = Command::new("/bin/sh");
    watchdog
        .args(["-c", "read _; kill -s KILL 0"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let watchdog = watchdog.process_group(0).spawn()?;
    command.process_group(watchdog.id().cast_signed());
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    // SAFETY: the closure runs between fork and exec, and makes one system call that neither
    // allocates nor locks.
    unsafe {
        command.pre_exec(|| {
            match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
    Ok(Some(watchdog))
}

#[cfg(not(unix))]
fn tie_to_this_process(_: &mut Command) -> std::io::Result<Option<Child>> {
    Ok(None)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Duration;

    use super::*;

    fn shell(script: &str, folder: &Path) -> Process {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Process::start("script", command, folder).unwrap()
    }

    fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
        let mut looks = (0..2000).inspect(|_| std::thread::sleep(Duration::from_millis(5)));
        looks.find_map(|_| look()).expect("it never happened")
    }

    #[test]
    fn a_program_that_ends_is_reported_with_the_tail_of_its_log() {
        let folder = tempfile::tempdir().unwrap();
        let mut process = shell("seq 1 100; echo bad flag >&2; exit 7", folder.path());
        let message = eventually(|| process.check_alive().err()).to_string();
        assert!(
            message.starts_with("script ended early (exit status: 7); its log ends:\n  82\n"),
            "{message}"
        );
        assert!(message.ends_with("  100\n  bad flag"), "{message}");
    }

    #[test]
    fn dropping_a_process_ends_what_it_started() {
        let folder = tempfile::tempdir().unwrap();
        let process = shell("sleep 60 & echo $!; wait", folder.path());
        let grandchild: u32 = eventually(|| process.log.tail().ok()?.trim().parse().ok());
        assert!(process.usage().unwrap().peak_memory_bytes > 0);
        drop(process);
        eventually(|| ResourceUsage::read(grandchild).is_none().then_some(()));
    }
}
