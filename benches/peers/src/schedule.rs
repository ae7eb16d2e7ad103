//! Interleaves the trials, so that a machine whose speed drifts treats all contenders alike.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;

use crate::comparison::Comparison;
use crate::distance::Distance;
use crate::job::Method;
use crate::trial::Runner;

/// Every setting of a contender runs this many rounds. Then the clearly worse ones are retired.
const QUALIFYING_ROUNDS: usize = 2;

/// All the trials at one distance between the cores.
pub struct Series {
    pub distance: Distance,
    pub comparisons: Vec<Comparison>,
    /// Each row has one turn in each round.
    turns: Range<usize>,
    /// The row and the entry of each of the trials that are left in this turn.
    due: VecDeque<(usize, usize)>,
}

impl Series {
    pub fn new(distance: Distance, comparisons: Vec<Comparison>, rounds: u32) -> Self {
        Self { distance, turns: 0..rounds as usize * comparisons.len(), comparisons, due: VecDeque::new() }
    }

    fn is_complete(&self) -> bool {
        self.turns.is_empty() && self.due.is_empty()
    }

    fn begin_turn(&mut self) {
        let Some(turn) = self.turns.next() else { return };
        let (round, row) = (turn / self.comparisons.len(), turn % self.comparisons.len());
        let comparison = &mut self.comparisons[row];
        if round == QUALIFYING_ROUNDS {
            comparison.retire_outclassed_settings();
        }
        eprintln!("{}: round {}, {}", self.distance, round + 1, comparison.row);
        let entries = (0..comparison.entries.len()).filter(|&it| !comparison.entries[it].retired);
        self.due = entries.map(|entry| (row, entry)).collect();
        self.due.rotate_left(round % self.due.len());
    }

    /// Runs the next trial, which counts only if the cores have not moved. Gives their distance.
    fn step(&mut self, runner: &Runner) -> Result<Distance> {
        if self.due.is_empty() {
            self.begin_turn();
        }
        let (row, entry) = self.due[0];
        let Comparison { row, entries } = &mut self.comparisons[row];
        let trial = runner.run(*row, entries[entry].contender)?;
        let distance = runner.distance()?;
        if distance == self.distance {
            if let Err(reason) = &trial {
                eprintln!("  {} failed: {reason}", entries[entry].contender);
            }
            entries[entry].trials.push(trial);
            self.due.pop_front();
        }
        Ok(distance)
    }
}

/// Works on whichever series the cores suit, until `enough` are complete. `report` gets the complete
/// ones whenever there is one more, since the cores may never have the distance for the next.
pub fn run(
    mut all: Vec<Series>,
    enough: usize,
    method: Method,
    report: impl Fn(&[Series]) -> Result<()>,
) -> Result<()> {
    let runner = Runner::new(method)?;
    let (mut complete, mut distance) = (Vec::new(), runner.distance()?);
    while complete.len() < enough {
        distance = match all.iter_mut().find(|series| series.distance == distance) {
            Some(series) => series.step(&runner)?,
            None => runner.distance_after_a_pause()?,
        };
        for series in all.extract_if(.., |series| series.is_complete()) {
            complete.push(series);
            report(&complete)?;
        }
    }
    Ok(())
}
