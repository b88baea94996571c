//! The blocks that only a benchmark's run has: the wall time of its single decisions.

use super::detail::Detail;
use super::plots;
use super::view::Block;
use crate::base::Result;
use crate::report::text;
use crate::results::RunRecord;

/// The operating system interrupts a few decisions for long, and they would flatten the histogram.
const SHARE_DRAWN: f64 = 0.995;

pub(super) fn blocks(run: &RunRecord) -> Result<Vec<Block>> {
    let Some(decisions) = &run.decisions else {
        return Ok(Vec::new());
    };
    let times = &decisions.wall_time;
    let mut histogram = plots::histogram("decisions", times, SHARE_DRAWN, Detail::FULL);
    histogram.title = "Decision time histogram (own wall time)".to_owned();
    histogram.x_title = "time of one decision".to_owned();
    let note = format!(
        "The fastest {} of {} in {}. The slowest took {}. Each time includes one reading of the \
         clock, which takes {}.",
        text::tolerance(SHARE_DRAWN),
        text::counted(times.count, "decision"),
        text::counted(decisions.runs, "run"),
        text::or_no_value(times.max, text::time),
        text::time(decisions.clock_reading)
    );
    let mut blocks = vec![histogram.draw()?.with_note(note)];
    if let (Some(of_plugins), Some(mean)) = (decisions.share_of_plugins(), times.mean) {
        let mut bars: Vec<(String, f64)> = decisions.plugin_shares.clone().into_iter().collect();
        bars.push(("The rest of the scheduler".to_owned(), 1.0 - of_plugins));
        let title = "Plugins' share of a mean decision (own wall time)";
        let show = |share: f64| text::time_and_share(share * mean, mean);
        blocks.push(Block::bars(title, bars, 1.0, show));
    }
    Ok(blocks)
}
