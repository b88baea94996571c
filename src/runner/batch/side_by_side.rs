//! Runs jobs on several threads, and hands their results over in the order of the jobs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use rustc_hash::FxHashMap;

use crate::base::Result;

/// A worker gets as much stack as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on each job, and calls `consume` for each job in order, on the calling thread.
///
/// `consume` is given a function that waits for the job's result, which returns `None` only if a
/// worker panicked. The first error from `consume` is returned once the running jobs are done.
pub(super) fn in_order<J: Sync, T: Send>(
    jobs: &[J],
    threads: usize,
    work: impl Fn(&J) -> T + Sync,
    mut consume: impl FnMut(&J, &mut dyn FnMut() -> Option<T>) -> Result<()>,
) -> Result<()> {
    let next_job = AtomicUsize::new(0);
    let take_job = || {
        let index = next_job.fetch_add(1, Ordering::Relaxed);
        (index < jobs.len()).then_some(index)
    };
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let mut has_workers = false;
        if threads > 1 {
            for _ in 0..threads {
                let sender = sender.clone();
                let take_job = &take_job;
                let work = &work;
                let worker = move || {
                    while let Some(index) = take_job() {
                        // The receiver is gone once `consume` has failed.
                        if sender.send((index, work(&jobs[index]))).is_err() {
                            break;
                        }
                    }
                };
                let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
                has_workers |= builder.spawn_scoped(scope, worker).is_ok();
            }
        }
        if !has_workers {
            for job in jobs {
                consume(job, &mut || Some(work(job)))?;
            }
            return Ok(());
        }

        // Only the workers may hold senders, or the wait for a worker that panicked would not end.
        drop(sender);
        let mut finished = FxHashMap::default();
        let mut wait_for = |wanted: usize| {
            while !finished.contains_key(&wanted) {
                let (index, result) = receiver.recv().ok()?;
                finished.insert(index, result);
            }
            finished.remove(&wanted)
        };
        for (index, job) in jobs.iter().enumerate() {
            consume(job, &mut || wait_for(index))?;
        }
        Ok(())
    })
}
