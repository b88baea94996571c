//! [`RealScheduler`], with which the library's user runs scenarios on a real kube-scheduler.

use std::path::Path;

use super::Runner;
use super::target::Target;
use crate::base::{Result, Span};
use crate::targets::live::{ApiServerKind, Binaries, LiveOptions};

/// A real kube-scheduler, which each run starts on loopback and stops again. Its programs are
/// sought on PATH, and then in the cache that `schedbench setup` fills.
#[derive(Clone, Debug)]
pub struct RealScheduler(LiveOptions);

impl RealScheduler {
    /// The scheduler on schedbench's in-memory API server, as with `--target kube-scheduler`.
    pub fn kube_scheduler() -> Self {
        let api_server = ApiServerKind::Endpoint {
            latency: Span::ZERO,
        };
        Self(LiveOptions::new(api_server, Binaries::default()))
    }

    /// The scheduler with a real kube-apiserver and etcd, as with `--target control-plane`.
    pub fn control_plane() -> Self {
        Self(LiveOptions::new(
            ApiServerKind::ControlPlane,
            Binaries::default(),
        ))
    }

    /// Takes the Kubernetes programs from this folder alone, as `--bin-dir` does.
    pub fn bin_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.binaries.bin_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Runs your own build of kube-scheduler, as `--scheduler-bin` does.
    pub fn program(mut self, path: impl AsRef<Path>) -> Self {
        self.0.scheduler = Some(path.as_ref().to_owned());
        self
    }

    /// Adds an argument to the scheduler's command line, as `--scheduler-arg` does.
    pub fn argument(mut self, argument: &str) -> Self {
        self.0.scheduler_arguments.push(argument.to_owned());
        self
    }
}

impl Runner {
    /// Runs scenarios on a real scheduler, and not on the simulated core. It fails if a program is
    /// missing.
    pub fn on(mut self, scheduler: RealScheduler) -> Result<Self> {
        let target = Target::Live(Box::new(scheduler.0));
        (self.target, self.release) = target.outside_async(|| target.at_version(None))?;
        Ok(self)
    }
}
