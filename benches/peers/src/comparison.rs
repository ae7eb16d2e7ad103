//! One row's trials, and their medians.

use crate::contender::Contender;
use crate::outcome::merit;
use crate::row::Row;
use crate::trial::Trial;

/// One setting of one contender in one row.
pub struct Entry {
    pub contender: Contender,
    pub trials: Vec<Trial>,
    pub retired: bool,
}

impl Entry {
    fn figures(&self, percentile: Option<f64>) -> impl Iterator<Item = f64> {
        let outcomes = self.trials.iter().flatten();
        outcomes.filter_map(move |outcome| outcome.figure(percentile))
    }

    /// The median over the trials that succeeded.
    pub fn median(&self, percentile: Option<f64>) -> Option<f64> {
        let mut figures: Vec<_> = self.figures(percentile).collect();
        figures.sort_by(f64::total_cmp);
        let upper = figures.get(figures.len() / 2)?;
        Some((figures[(figures.len() - 1) / 2] + upper) / 2.0)
    }

    /// Whether this is another setting of `other`'s contender that beat it in every pair of trials.
    fn outclasses(&self, other: &Self) -> bool {
        let rates = |entry: &Self| entry.figures(None).collect::<Vec<_>>();
        let (own, others) = (rates(self), rates(other));
        self.contender.name() == other.contender.name()
            && own.len() == self.trials.len()
            && own.iter().all(|own| others.iter().all(|other| own > other))
            && !others.is_empty()
    }
}

pub struct Comparison {
    pub row: Row,
    pub entries: Vec<Entry>,
}

impl Comparison {
    pub fn new(row: Row, contenders: &[Contender]) -> Self {
        let entrants = contenders.iter().filter(|it| it.enters(row));
        let entries = entrants.map(|&contender| Entry { contender, trials: Vec::new(), retired: false });
        Self { row, entries: entries.collect() }
    }

    /// The entry with the best median among the chosen contenders, and that median.
    pub fn best(&self, percentile: Option<f64>, chosen: impl Fn(Contender) -> bool) -> Option<(&Entry, f64)> {
        self.entries
            .iter()
            .filter(|entry| !entry.retired && chosen(entry.contender))
            .filter_map(|entry| Some((entry, entry.median(percentile)?)))
            .max_by(|a, b| merit(a.1, percentile).total_cmp(&merit(b.1, percentile)))
    }

    /// Latency rows keep all settings, as each may be the best at a different percentile.
    pub fn retire_outclassed_settings(&mut self) {
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            self.entries[index].retired = self.entries.iter().any(|it| it.outclasses(entry));
        }
    }
}
