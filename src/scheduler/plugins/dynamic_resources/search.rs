//! The allocator's search. It is depth-first, with one level for each device that is wanted, and
//! the first solution wins.
//!
//! kube-scheduler tries every order of the devices before it gives up, which can take years. This
//! search counts those *steps* without taking them. Devices that no request can tell apart are of
//! one *kind*, and a state that holds the same kinds as a dead end is a dead end of the same size.

use rustc_hash::FxHashMap;

use super::problem::{Problem, Verdict};
use crate::base::Fingerprint;
use crate::k8s::api::MAX_DEVICES_PER_CLAIM;

/// A search remembers no more dead ends than this, which bounds its memory.
const MAX_DEAD_ENDS: usize = 1 << 20;

/// A candidate that has been taken for a choice, both as indices into the problem's lists.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub choice: usize,
    pub device: usize,
}

/// Why a search found nothing.
pub(super) enum Stop {
    Exhausted,
    TimedOut,
    Error(String),
}

/// What a search has cost kube-scheduler.
#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    /// The levels entered and the devices looked at.
    pub steps: u64,
    pub selector_runs: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Solved,
    Failed,
    /// The claim would get too many devices. Only another alternative can help, so other devices
    /// for the same one are not tried.
    TooMany,
}

/// A place in the search, apart from what has been picked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Level {
    request: usize,
    choice: usize,
    /// How many devices the choice has so far.
    found: usize,
    /// The first candidate to look at.
    start: usize,
}

struct Search<'p, 'a> {
    problem: &'p Problem<'a>,
    picks: Vec<Pick>,
    effort: Effort,
    max_steps: u64,
    /// For each choice and candidate, whether its selectors have been counted. Upstream runs them
    /// once in a search.
    is_evaluated: Vec<bool>,
    /// For each choice and candidate, a hash of the choice and the candidate's kind. It is filled
    /// at the first dead end.
    hashes: Vec<u64>,
    /// The outcome and the steps of each dead end, by its level and by the kinds that it held.
    dead_ends: FxHashMap<(Level, u64), (Branch, u64)>,
}

impl Problem<'_> {
    /// Finds the devices that kube-scheduler would, unless that takes it over `max_steps`.
    pub fn solve(&self, max_steps: u64) -> (Result<Vec<Pick>, Stop>, Effort) {
        let mut search = Search {
            problem: self,
            picks: Vec::new(),
            effort: Effort::default(),
            max_steps,
            is_evaluated: vec![false; self.choices.len() * self.devices.candidates.len()],
            hashes: Vec::new(),
            dead_ends: FxHashMap::default(),
        };
        for choice in self.choices.iter().filter(|choice| choice.all.is_some()) {
            search.effort.selector_runs +=
                choice.verdicts.iter().map(|(_, runs)| runs).sum::<u32>();
        }
        let solution = match search.meet_request(0) {
            Ok(Branch::Solved) => Ok(search.picks),
            Ok(Branch::Failed | Branch::TooMany) => Err(Stop::Exhausted),
            Err(stop) => Err(stop),
        };
        (solution, search.effort)
    }

    /// Returns a fingerprint of all that the search can learn of a candidate.
    fn kind_of(&self, device: usize) -> Fingerprint {
        let candidate = &self.devices.candidates[device];
        // Where two requests can have the same device, it matters which one they have.
        let has_identity = candidate.device.is_shareable()
            || self
                .choices
                .iter()
                .any(|it| it.alternative.has_admin_access());
        let verdicts: Vec<_> = self.choices.iter().map(|it| &it.verdicts[device]).collect();
        let values: Vec<_> = self
            .constraints
            .iter()
            .map(|it| it.values[device])
            .collect();
        let identity = has_identity.then_some(device);
        Fingerprint::of(&(
            identity,
            candidate.is_held(),
            &candidate.draws,
            verdicts,
            values,
        ))
    }
}

impl Search<'_, '_> {
    fn count_steps(&mut self, steps: u64) -> Result<(), Stop> {
        self.effort.steps = self.effort.steps.saturating_add(steps);
        if self.effort.steps > self.max_steps {
            return Err(Stop::TimedOut);
        }
        Ok(())
    }

    /// Meets this request and all later ones.
    fn meet_request(&mut self, request: usize) -> Result<Branch, Stop> {
        let Some(choices) = self.problem.requests.get(request) else {
            return Ok(Branch::Solved);
        };
        let mut outcome = Branch::TooMany;
        for choice in choices.clone() {
            let level = Level {
                request,
                choice,
                found: 0,
                start: 0,
            };
            match self.enter(level)? {
                Branch::Solved => return Ok(Branch::Solved),
                Branch::Failed => outcome = Branch::Failed,
                // The limit is that of one claim, so it means nothing to an earlier claim.
                Branch::TooMany if self.devices_in_claim_of(choice) == 0 => {
                    outcome = Branch::Failed
                }
                Branch::TooMany => {}
            }
        }
        Ok(outcome)
    }

    fn devices_in_claim_of(&self, choice: usize) -> usize {
        let claim_of = |choice: usize| self.problem.choices[choice].claim;
        let picks = self.picks.iter();
        picks
            .filter(|pick| claim_of(pick.choice) == claim_of(choice))
            .count()
    }

    fn enter(&mut self, level: Level) -> Result<Branch, Stop> {
        self.count_steps(1)?;
        let choice = &self.problem.choices[level.choice];
        if choice.count == 0 {
            return Ok(Branch::Failed);
        }
        let missing = choice.count - level.found;
        if missing == 0 {
            return self.meet_request(level.request + 1);
        }
        if missing > MAX_DEVICES_PER_CLAIM - self.devices_in_claim_of(level.choice) {
            return Ok(Branch::TooMany);
        }
        if !self.dead_ends.is_empty()
            && let Some(&(outcome, steps)) = self.dead_ends.get(&self.state_at(level))
        {
            self.count_steps(steps)?;
            return Ok(outcome);
        }
        let steps_before = self.effort.steps;
        let outcome = match &choice.all {
            Some(all) => self.take_one_of_all(level, all[level.found])?,
            None => self.scan(level)?,
        };
        if outcome != Branch::Solved
            && !self.picks.is_empty()
            && self.dead_ends.len() < MAX_DEAD_ENDS
        {
            self.remember_dead_end(level, outcome, self.effort.steps - steps_before);
        }
        Ok(outcome)
    }

    fn remember_dead_end(&mut self, level: Level, outcome: Branch, steps: u64) {
        if self.hashes.is_empty() {
            let devices = 0..self.problem.devices.candidates.len();
            let kinds: Vec<_> = devices.map(|device| self.problem.kind_of(device)).collect();
            for choice in 0..self.problem.choices.len() {
                let hash = |kind| Fingerprint::of(&(choice, kind)).low_bits();
                self.hashes.extend(kinds.iter().map(hash));
            }
        }
        self.dead_ends
            .insert(self.state_at(level), (outcome, steps));
    }

    /// Returns a key that is equal for states from which the search goes on alike. A sum leaves out
    /// the order of the picks.
    fn state_at(&self, level: Level) -> (Level, u64) {
        let mut sum: u64 = 0;
        for pick in &self.picks {
            sum = sum.wrapping_add(self.hashes[self.cell(*pick)]);
            // A scan that starts midway meets only those taken devices that lie ahead.
            if level.start > 0 && pick.device >= level.start {
                sum = sum.wrapping_add(Fingerprint::of(&pick.device).low_bits());
            }
        }
        (level, sum)
    }

    fn cell(&self, pick: Pick) -> usize {
        pick.choice * self.problem.devices.candidates.len() + pick.device
    }

    fn take_one_of_all(&mut self, level: Level, device: usize) -> Result<Branch, Stop> {
        let problem = self.problem;
        let choice = &problem.choices[level.choice];
        let pick = Pick {
            choice: level.choice,
            device,
        };
        let is_suitable = choice.verdicts[device].0 == Verdict::Suitable;
        if !is_suitable || !self.is_free(pick) || !self.has_room_for(pick) {
            return Ok(Branch::Failed);
        }
        if !self.keeps_constraints(pick) {
            return Err(Stop::Error(format!(
                "{}: cannot add device {} because a claim constraint would not be satisfied",
                problem.title_of(choice),
                problem.devices.candidates[device].full_name()
            )));
        }
        self.go_on_with(pick, level, 0)
    }

    /// Tries each candidate in turn as the choice's next device.
    fn scan(&mut self, level: Level) -> Result<Branch, Stop> {
        let problem = self.problem;
        let verdicts = &problem.choices[level.choice].verdicts;
        for (device, (verdict, runs)) in verdicts.iter().enumerate().skip(level.start) {
            self.count_steps(1)?;
            let pick = Pick {
                choice: level.choice,
                device,
            };
            if !self.is_free(pick) {
                continue;
            }
            let cell = self.cell(pick);
            if !std::mem::replace(&mut self.is_evaluated[cell], true) {
                self.effort.selector_runs += runs;
            }
            match verdict {
                Verdict::Faulty(error) => return Err(Stop::Error(error.clone())),
                Verdict::Suitable if self.has_room_for(pick) && self.keeps_constraints(pick) => {}
                _ => continue,
            }
            let next_start = if problem.tries_combinations {
                device + 1
            } else {
                0
            };
            let outcome = self.go_on_with(pick, level, next_start)?;
            if outcome != Branch::Failed {
                return Ok(outcome);
            }
        }
        match &problem.devices.error_at_end {
            Some(error) => Err(Stop::Error(error.clone())),
            None => Ok(Branch::Failed),
        }
    }

    /// Takes a device and searches on. The device is put back unless that finds a solution.
    fn go_on_with(&mut self, pick: Pick, level: Level, start: usize) -> Result<Branch, Stop> {
        self.picks.push(pick);
        let outcome = self.enter(Level {
            found: level.found + 1,
            start,
            ..level
        })?;
        if outcome != Branch::Solved {
            self.picks.pop();
        }
        Ok(outcome)
    }

    fn is_free(&self, pick: Pick) -> bool {
        let choices = &self.problem.choices;
        let choice = &choices[pick.choice];
        let candidate = &self.problem.devices.candidates[pick.device];
        let mut takers = self
            .picks
            .iter()
            .filter(|other| other.device == pick.device);
        let is_shareable = candidate.device.is_shareable();
        if choice.alternative.has_admin_access() {
            is_shareable || takers.all(|other| choices[other.choice].claim != choice.claim)
        } else {
            !candidate.is_held() && (is_shareable || takers.next().is_none())
        }
    }

    /// Whether the picks so far leave enough of the device's capacity and of its pool's counters.
    fn has_room_for(&self, pick: Pick) -> bool {
        let devices = &self.problem.devices;
        let candidate = &devices.candidates[pick.device];
        if candidate.device.is_shareable() && self.picks.iter().any(|it| it.device == pick.device) {
            return self.problem.share_after(&self.picks, pick).is_some();
        }
        candidate.draws.iter().all(|&(counter, amount)| {
            let mut drawn = amount;
            for (position, other) in self.picks.iter().enumerate() {
                let is_first = self.picks[..position]
                    .iter()
                    .all(|it| it.device != other.device);
                for &(drawn_on, amount) in &devices.candidates[other.device].draws {
                    if is_first && drawn_on == counter {
                        drawn = drawn.saturating_add(amount);
                    }
                }
            }
            drawn <= devices.counters[counter]
        })
    }

    fn keeps_constraints(&self, pick: Pick) -> bool {
        let choices = &self.problem.choices;
        choices[pick.choice].constraints.iter().all(|index| {
            let constraint = &self.problem.constraints[*index];
            let value = constraint.values[pick.device];
            let is_covered = |other: &&Pick| choices[other.choice].constraints.contains(index);
            let mut others = self.picks.iter().filter(is_covered);
            value.is_some()
                && others.all(|other| {
                    (constraint.values[other.device] != value) == constraint.is_distinct
                })
        })
    }
}
