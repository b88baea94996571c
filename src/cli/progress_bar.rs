//! The progress bar that `run` and `verify` show while they wait for a run.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::targets::Control;

const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// A bar that shows until it is dropped, and only on a terminal.
pub(super) struct Bar(ProgressBar);

impl Bar {
    /// Shows how many of one run's pods are bound. A thread reads the count from `control`.
    pub fn of_binds(title: &str, expected_pods: u64, control: Arc<Control>) -> Self {
        let template = "{msg} {wide_bar} {human_pos}/{human_len} pods bound, {elapsed}";
        let bar = new_bar(expected_pods, template, title);
        if !bar.is_hidden() {
            let bar = bar.clone();
            std::thread::spawn(move || {
                while !bar.is_finished() {
                    bar.set_length(expected_pods.max(control.binds()));
                    bar.set_position(control.binds());
                    std::thread::sleep(REFRESH_INTERVAL);
                }
            });
        }
        Self(bar)
    }

    /// Shows how many runs have finished. This is for runs in parallel, whose binds cannot be told
    /// apart.
    pub fn of_runs(title: &str, finished: usize, runs: usize) -> Self {
        let template = "{wide_bar} {pos}/{len} runs, now {msg:40!}";
        let bar = new_bar(runs as u64, template, title).with_position(finished as u64);
        bar.tick();
        Self(bar)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn new_bar(length: u64, template: &str, title: &str) -> ProgressBar {
    // Some CI systems give a job a terminal, and keep every redrawing of a bar in its log.
    let is_ci = std::env::var_os("CI")
        .is_some_and(|value| !["", "0", "false"].iter().any(|off| value == *off));
    let bar = if output::is_quiet() || is_ci {
        ProgressBar::hidden()
    } else {
        ProgressBar::new(length)
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_message(output::sanitize(title))
}
