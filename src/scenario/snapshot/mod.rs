//! From a cluster's dump to the nodes and pods that a run starts with.

mod nodes;
mod pods;

pub(super) use nodes::ScaledNodes;
pub(super) use pods::{Arrangement, Claims, Settings, can_move, unplaced};

/// Says how many of each item in turn to take, so that any stretch of them is scaled evenly.
struct Scale {
    factor: f64,
    met: f64,
}

impl Scale {
    fn by(factor: f64) -> Self {
        Self { factor, met: 0.0 }
    }

    fn next(&mut self) -> usize {
        self.met += 1.0;
        ((self.met * self.factor).round() - ((self.met - 1.0) * self.factor).round()) as usize
    }
}

fn extra_name(name: &str, nth: usize) -> String {
    format!("{name}-extra-{nth}")
}
