//! Tables for people and JSON for plots.

use std::fs;

use serde_json::{Value, json};

use crate::comparison::{Comparison, Entry};
use crate::contender::Contender;
use crate::job::Method;
use crate::outcome::merit;
use crate::schedule::Series;

/// One line of a table: a row's rate, or one of its latency percentiles.
#[derive(Clone, Copy)]
struct Line<'a> {
    comparison: &'a Comparison,
    percentile: Option<f64>,
}

impl<'a> Line<'a> {
    fn all_of(comparison: &'a Comparison) -> Vec<Self> {
        let line = |percentile| Self { comparison, percentile };
        match comparison.row.percentiles() {
            [] => vec![line(None)],
            percentiles => percentiles.iter().map(|&it| line(Some(it))).collect(),
        }
    }

    fn has(self, name: &str) -> bool {
        let entries = &self.comparison.entries;
        entries.iter().any(|entry| entry.contender.name() == name)
    }

    fn median_of(self, name: &str) -> Option<f64> {
        let best = self.comparison.best(self.percentile, |it| it.name() == name);
        best.map(|(_, median)| median)
    }

    fn best_peer(self) -> Option<(&'a Entry, f64)> {
        self.comparison.best(self.percentile, Contender::is_peer)
    }

    /// How many times better tercet is than the best peer.
    fn ratio(self) -> Option<f64> {
        let (tercet, peer) = (self.median_of("tercet")?, self.best_peer()?.1);
        Some(merit(tercet, self.percentile) / merit(peer, self.percentile))
    }

    fn cells(self, names: &[&str]) -> Vec<String> {
        let row = self.comparison.row;
        let mut cells = vec![match self.percentile {
            None => row.to_string(),
            Some(percentile) => format!("{row} p{percentile}"),
        }];
        cells.extend(names.iter().map(|name| self.cell(name)));
        let peer = self.best_peer().map(|(it, _)| it.contender.to_string());
        let ratio = self.ratio().map(|ratio| format!("{ratio:.2}x"));
        cells.extend([peer, ratio].map(Option::unwrap_or_default));
        cells
    }

    fn cell(self, name: &str) -> String {
        match (self.median_of(name), self.percentile) {
            (Some(rate), None) => scaled(rate, ["", " k", " M"]),
            (Some(nanos), Some(_)) => scaled(nanos, [" ns", " µs", " ms"]),
            (None, _) if self.has(name) => "failed".to_owned(),
            (None, _) => String::new(),
        }
    }

    fn json(self) -> Value {
        let names = Contender::names().into_iter();
        let medians = names.filter_map(|it| Some((it.to_owned(), self.median_of(it)?.into())));
        json!({
            "percentile": self.percentile,
            "unit": if self.percentile.is_some() { "ns" } else { "messages/s" },
            "medians": Value::Object(medians.collect()),
            "best_peer": self.best_peer().map(|(it, _)| it.contender.to_string()),
            "ratio": self.ratio(),
        })
    }
}

/// Three significant digits, in the largest of `units` that fits. They rise by thousands.
fn scaled(value: f64, units: [&str; 3]) -> String {
    let thousands = usize::from(value >= 1e3) + usize::from(value >= 1e6);
    let value = value / 1e3_f64.powi(thousands as i32);
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}{}", units[thousands])
}

fn table(title: &str, lines: &[Line]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut names = Contender::names();
    names.retain(|name| lines.iter().any(|line| line.has(name)));
    let header = [&["row"], &names[..], &["best peer", "ratio"]].concat();
    let mut grid = vec![header.iter().map(|&it| it.to_owned()).collect::<Vec<_>>()];
    grid.extend(lines.iter().map(|line| line.cells(&names)));

    let width = |column: usize| grid.iter().map(|it| it[column].chars().count()).max();
    let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
    grid.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());

    let mut text = format!("### {title}\n\n");
    for cells in &grid {
        for (cell, width) in cells.iter().zip(&widths) {
            text += &format!("| {cell:width$} ");
        }
        text += "|\n";
    }
    text + "\n"
}

pub fn markdown(series: &Series) -> String {
    let (distance, comparisons) = (series.distance, &series.comparisons);
    let lines = comparisons.iter().flat_map(Line::all_of);
    let (rates, latencies): (Vec<_>, Vec<_>) = lines.partition(|it| it.percentile.is_none());
    let mut text = table("Messages a second", &rates) + &table("Latency", &latencies);
    text += &format!("Medians on {}, {distance}. Above 1x, tercet is ahead.\n", machine());
    for Comparison { row, entries } in comparisons {
        for entry in entries {
            for reason in entry.trials.iter().filter_map(|it| it.as_ref().err()) {
                text += &format!("- A trial of {} in {row} failed: {reason}\n", entry.contender);
            }
        }
    }
    text
}

pub fn listing(comparisons: &[Comparison]) -> String {
    let line = |Comparison { row, entries }: &Comparison| {
        let mut names: Vec<_> = entries.iter().map(|it| it.contender.name()).collect();
        names.dedup();
        format!("{:20} {}\n", row.to_string(), names.join(" "))
    };
    comparisons.iter().map(line).collect()
}

pub fn json(all: &[Series], method: Method) -> Value {
    let entry = |entry: &Entry| {
        let failures = entry.trials.iter().filter_map(|it| it.as_ref().err());
        json!({
            "contender": entry.contender.name(),
            "setting": entry.contender.to_string(),
            "retired": entry.retired,
            "trials": entry.trials.iter().flatten().collect::<Vec<_>>(),
            "failures": failures.collect::<Vec<_>>(),
        })
    };
    let row = |comparison: &Comparison| {
        json!({
            "name": comparison.row.to_string(),
            "max_len": comparison.row.size().max_len(),
            "summary": Line::all_of(comparison).into_iter().map(Line::json).collect::<Value>(),
            "entries": comparison.entries.iter().map(entry).collect::<Value>(),
        })
    };
    let series = |series: &Series| json!({ "distance": series.distance, "rows": series.comparisons.iter().map(row).collect::<Value>() });
    json!({
        "machine": machine(),
        "trial_seconds": method.window.as_secs_f64(),
        "backoff_pauses": method.stream_backoff.pauses,
        "series": all.iter().map(series).collect::<Value>(),
    })
}

fn machine() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{model}, {cores} cores")
}
