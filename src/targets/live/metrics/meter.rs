//! Reads the scheduler's metrics, the processes' CPU time and the host's speed at the start and end
//! of each window (a part of the run that is measured), and takes a CPU profile of each window if
//! asked to.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::host_speed::{HostReadings, HostSampler};
use super::source::{MetricsSource, Progress, SchedulerWork};
use super::text::Scrape;
use crate::base::{Error, Result, Seed, WindowId, WorkCounts};
use crate::results::TimeShare;
use crate::results::live::{LiveRecord, ProcessRecord, file_stem};
use crate::scenario::Plan;
use crate::targets::live::options::LiveOptions;
use crate::targets::live::programs::{CpuProfile, Programs, ResourceUsage};

const BIND_COUNT_TIMEOUT: Duration = Duration::from_secs(1);
const BIND_COUNT_POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Meter {
    /// This is `None` if the scheduler has no metrics that the run can read.
    metrics: Option<Box<dyn MetricsSource>>,
    /// Whether the scheduler runs on this machine, whose speed then bears on the result.
    is_scheduler_local: bool,
    /// Each window's CPU profile goes to this path, with the window's number and an extension
    /// added.
    profile_stem: Option<PathBuf>,
    /// The CPU time that schedbench had used before this run.
    own_cpu_before: Duration,
    open: Option<OpenWindow>,
    closed: Option<ClosedWindows>,
    /// The CPU time of each process within the closed windows, by name.
    cpu_in_windows: IndexMap<String, Duration>,
    host: HostReadings,
    /// The paths of the CPU profiles written so far.
    profiles: Vec<String>,
}

/// The scheduler's Prometheus metrics in the windows that have been closed.
struct ClosedWindows {
    /// How much each metric grew, summed over the windows.
    growth: Scrape,
    /// The reading at the end of the last window.
    last: Scrape,
}

/// The readings from the start of a window, and what is being recorded during it.
struct OpenWindow {
    window: WindowId,
    scrape: Option<Scrape>,
    usage: Vec<(String, ResourceUsage)>,
    profile: Option<CpuProfile>,
    host: Option<HostSampler>,
}

fn profile_error(error: std::io::Error) -> Error {
    Error::run(format!(
        "cannot take the scheduler's CPU profile: {error}; is `enableProfiling` off?"
    ))
}

/// If profiles are wanted, makes their folder, checks that it is writable, and returns the start of
/// their paths.
fn profile_stem(plan: &Plan, seed: Seed, options: &LiveOptions) -> Result<Option<PathBuf>> {
    let Some(folder) = &options.profile_folder else {
        return Ok(None);
    };
    let unwritable = |error| {
        Error::input(format!(
            "--cpu-profile: cannot write into {}: {error}; name another folder",
            folder.display()
        ))
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(unwritable)?;
    let stem = file_stem(&plan.name, options.side.as_deref(), seed.0);
    Ok(Some(folder.join(stem)))
}

/// Writes a profile and returns its path. It takes a name that no file has yet, since the runs of a
/// parameter sweep share a file stem.
fn keep_profile(stem: &str, profile: &[u8]) -> Result<String> {
    let numbered = |nth: u32| {
        if nth == 1 {
            format!("{stem}.pprof")
        } else {
            format!("{stem}-run{nth}.pprof")
        }
    };
    let path = (1..)
        .map(numbered)
        .find(|path| std::fs::symlink_metadata(path).is_err())
        .unwrap_or_default();
    std::fs::write(&path, profile)
        .map_err(|error| Error::run(format!("cannot write {path}: {error}")))?;
    Ok(path)
}

/// Reads the scheduler's metrics once they count this many binds, or the wait for that has timed
/// out. A bind shows in the API before the scheduler counts it.
async fn read_after_binds(metrics: &dyn MetricsSource, binds: u64) -> Result<Scrape> {
    let started = Instant::now();
    loop {
        let scrape = metrics.scrape().await?;
        let status = metrics.status(&scrape);
        if status.is_none_or(|status| status.binds >= binds)
            || started.elapsed() > BIND_COUNT_TIMEOUT
        {
            return Ok(scrape);
        }
        tokio::time::sleep(BIND_COUNT_POLL_INTERVAL).await;
    }
}

impl Meter {
    pub fn new(plan: &Plan, seed: Seed, options: &LiveOptions) -> Result<Self> {
        let own_cpu_before = ResourceUsage::of_this_process().unwrap_or_default().cpu;
        Ok(Self {
            profile_stem: profile_stem(plan, seed, options)?,
            own_cpu_before,
            ..Self::default()
        })
    }

    /// Notes that the scheduler has been started on this machine, and where its metrics are.
    pub fn attach(&mut self, metrics: Option<Box<dyn MetricsSource>>) {
        self.metrics = metrics;
        self.is_scheduler_local = true;
    }

    pub fn has_metrics(&self) -> bool {
        self.metrics.is_some()
    }

    /// Reads how far the scheduler has got.
    pub async fn progress(&self) -> Result<Progress> {
        let Some(metrics) = &self.metrics else {
            return Ok(Progress::default());
        };
        let reading = metrics.scrape().await?;
        Ok(Progress {
            status: metrics.status(&reading),
            cycles: metrics.cycles(&reading).transpose()?,
        })
    }

    /// Reads the scheduler's work since it started, or returns `None` if it does not tell. `binds`
    /// is how many binds the driver has seen.
    pub async fn total_work(&self, binds: u64) -> Result<Option<WorkCounts>> {
        let Some(metrics) = self.metrics.as_deref() else {
            return Ok(None);
        };
        let reading = read_after_binds(metrics, binds).await?;
        Ok(metrics.work(&reading).map(|work| work.counts))
    }

    /// Takes the readings at the start of a window. `binds` is how many binds the driver has seen.
    pub async fn open(&mut self, window: WindowId, binds: u64, programs: &Programs) -> Result<()> {
        let mut scrape = None;
        let mut profile = None;
        if let Some(metrics) = self.metrics.as_deref() {
            scrape = Some(read_after_binds(metrics, binds).await?);
            if self.profile_stem.is_some()
                && let Some(starting) = metrics.start_profile()
            {
                profile = Some(starting.await.map_err(profile_error)?);
            }
        }
        let host = if self.is_scheduler_local {
            Some(HostSampler::start()?)
        } else {
            None
        };
        self.open = Some(OpenWindow {
            window,
            scrape,
            usage: programs.usage(),
            profile,
            host,
        });
        Ok(())
    }

    /// Ends the open window, if there is one, and returns what the scheduler did in it.
    pub async fn close(
        &mut self,
        binds: u64,
        programs: &Programs,
    ) -> Result<Option<SchedulerWork>> {
        let Some(open) = self.open.take() else {
            return Ok(None);
        };
        if let Some(sampler) = open.host {
            sampler.stop(&mut self.host);
        }
        for (name, usage) in programs.usage() {
            let at_start = open.usage.iter().find(|(known, _)| *known == name);
            let cpu_at_start = at_start.map_or(Duration::ZERO, |(_, usage)| usage.cpu);
            *self.cpu_in_windows.entry(name).or_default() += usage.cpu.saturating_sub(cpu_at_start);
        }
        if let Some((profile, stem)) = open.profile.zip(self.profile_stem.as_ref()) {
            let stem = format!("{}-{}", stem.display(), open.window.index() + 1);
            let profile = profile.finish().await.map_err(profile_error)?;
            self.profiles.push(keep_profile(&stem, &profile)?);
        }
        let (Some(metrics), Some(earlier)) = (self.metrics.as_deref(), open.scrape) else {
            return Ok(None);
        };
        let later = read_after_binds(metrics, binds).await?;
        let mut growth = Scrape::default();
        growth.add_growth(&earlier, &later);
        let mut total = self
            .closed
            .take()
            .map(|closed| closed.growth)
            .unwrap_or_default();
        total.add_growth(&earlier, &later);
        self.closed = Some(ClosedWindows {
            growth: total,
            last: later,
        });
        Ok(metrics.work(&growth))
    }

    pub fn time_spent(&self) -> Vec<TimeShare> {
        match (&self.metrics, &self.closed) {
            (Some(metrics), Some(closed)) => metrics.time_spent(&closed.growth),
            _ => Vec::new(),
        }
    }

    /// Returns the part of a run's record that the meter has read.
    pub fn record(&self, programs: &Programs) -> LiveRecord {
        let scheduler = match (&self.metrics, &self.closed) {
            (Some(metrics), Some(closed)) => metrics.summary(&closed.growth, &closed.last),
            _ => None,
        };
        LiveRecord {
            scheduler,
            processes: self.processes(programs),
            host_speed: self.host.speed(),
            profiles: self.profiles.clone(),
            ..LiveRecord::default()
        }
    }

    fn processes(&self, programs: &Programs) -> Vec<ProcessRecord> {
        let record = |(name, usage): (String, ResourceUsage)| {
            let before = if name == Programs::OWN_NAME {
                self.own_cpu_before
            } else {
                Duration::ZERO
            };
            ProcessRecord {
                cpu_seconds: usage.cpu.saturating_sub(before).as_secs_f64(),
                cpu_seconds_in_windows: self
                    .cpu_in_windows
                    .get(&name)
                    .map_or(0.0, Duration::as_secs_f64),
                peak_memory_bytes: usage.peak_memory_bytes,
                name,
            }
        };
        programs.usage().into_iter().map(record).collect()
    }
}
