//! One live run from start to end. It sets up the testbed (the API server and the scheduler),
//! carries out the script (the state machine that runs the scenario), and cleans up, also after a
//! failure, an interruption or a panic.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::{Duration, Instant};

use futures::FutureExt;

use super::driver::{Driver, DriverSummary};
use super::lockstep::Observer;
use super::metrics::Meter;
use super::options::LiveOptions;
use super::runtime::runtime;
use super::schedulers;
use super::testbed::Testbed;
use crate::base::{ErrorKind, Result, Seed, WorkCounts};
use crate::scenario::Plan;
use crate::targets::{Control, Ending, EventSinks, Outcome};

const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a program that has stopped answering gets to exit, so that its log can be given as the
/// cause of the failure.
const EXIT_GRACE: Duration = Duration::from_millis(200);

/// Runs a plan against a real scheduler.
///
/// Returns the outcome and, if the scheduler's metrics can be read, its work over the whole run,
/// set-up steps included. An error means that nothing was started.
pub(crate) fn run<'a>(
    plan: &'a Plan,
    seed: Seed,
    options: &LiveOptions,
    control: &'a Control,
    observer: Option<&mut dyn Observer>,
) -> Result<(Outcome<'a>, Option<WorkCounts>)> {
    let started = Instant::now();
    let meter = Meter::new(plan, seed, options)?;
    let is_shared_cluster = options.api_server.is_shared_cluster();
    let scheduler = schedulers::choose(plan, options)?;
    let mut sinks = EventSinks::new(plan, seed, scheduler.quiet_period, control);
    runtime()?.block_on(async {
        let mut testbed = Testbed::new(scheduler, meter)?;
        let set_up_and_drive = async {
            let set_up = unless_interrupted(control, testbed.set_up(plan, seed, options)).await;
            let backend = match set_up {
                Ok(backend) => backend,
                Err(ending) => return (ending, DriverSummary::default()),
            };
            // The cast shortens the trait object's lifetime to that of the driver.
            let observer = observer.map(|observer| observer as &mut dyn Observer);
            let lockstep = observer.map(|observer| testbed.enter_lockstep(plan, observer));
            let lockstep = match lockstep.transpose() {
                Ok(lockstep) => lockstep,
                Err(error) => return (Ending::Failed(error), DriverSummary::default()),
            };
            let driver = Driver::new(plan, seed, &mut sinks, &mut testbed, backend, lockstep);
            drive(driver, control).await
        };
        let (mut ending, summary) = match AssertUnwindSafe(set_up_and_drive).catch_unwind().await {
            Ok(ended) => ended,
            Err(panic) => {
                // The panic is the fault to report. If the clean-up fails too, the next run or
                // `cleanup` finishes it.
                let _ = testbed.clean_up().await;
                resume_unwind(panic)
            }
        };
        if matches!(ending, Ending::Completed)
            && let Err(cut_short) =
                unless_interrupted(control, testbed.try_extenders(&sinks.script)).await
        {
            ending = cut_short;
        }
        // Input that is refused before anything was created in the cluster leaves no run to record.
        if let Ending::Failed(error) = &ending
            && error.kind() != ErrorKind::Run
            && is_shared_cluster
            && !testbed.has_entered_cluster()
        {
            return Err(error.clone());
        }
        if matches!(ending, Ending::Failed(_)) && !is_shared_cluster {
            tokio::time::sleep(EXIT_GRACE).await;
            if let Err(program_exited) = testbed.programs.check_alive() {
                let cause = testbed.check_no_kind_is_missing().err();
                ending = Ending::Failed(cause.unwrap_or(program_exited));
            }
        }
        let mut live = testbed.record();
        live.first_bind = summary
            .first_bind
            .map(|time| (time - started).as_secs_f64());
        if let Err(error) = testbed.clean_up().await {
            ending = match ending {
                Ending::Failed(first) => Ending::Failed(first.and(error)),
                Ending::Completed | Ending::Interrupted => Ending::Failed(error),
            };
        }
        let outcome = Outcome {
            sinks,
            ending,
            ended: summary.ended,
            is_repeatable: false,
            scheduler_version: testbed.scheduler_version.clone(),
            cost_model: None,
            time_spent: testbed.meter.time_spent(),
            live: Some(live),
            scheduler_log: testbed.scheduler_log(),
            warnings: testbed.warnings.clone(),
        };
        Ok((outcome, summary.total_work))
    })
}

/// Follows the script until it ends. The writes in flight land before this returns or panics, so
/// that the clean-up finds what they create.
async fn drive(mut driver: Driver<'_, '_>, control: &Control) -> (Ending, DriverSummary) {
    let following = unless_interrupted(control, driver.follow_script());
    match AssertUnwindSafe(following).catch_unwind().await {
        Ok(outcome) => {
            let ending = outcome.err().unwrap_or(Ending::Completed);
            (ending, driver.finish().await)
        }
        Err(panic) => {
            driver.finish_writes().await;
            resume_unwind(panic)
        }
    }
}

/// Awaits `work`, and drops it unfinished if the run is interrupted first.
async fn unless_interrupted<T>(
    control: &Control,
    work: impl Future<Output = Result<T>>,
) -> Result<T, Ending> {
    let interruption = async {
        while !control.is_interrupted() {
            tokio::time::sleep(INTERRUPT_POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        outcome = work => outcome.map_err(Ending::Failed),
        () = interruption => Err(Ending::Interrupted),
    }
}
