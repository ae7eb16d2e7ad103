//! Runs tercet beside its peers, in pinned processes, and compares them.

mod comparison;
mod contender;
mod distance;
mod job;
mod link;
mod os;
mod outcome;
mod payload;
mod report;
mod row;
mod schedule;
mod size;
mod trial;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};

use crate::comparison::Comparison;
use crate::contender::Contender;
use crate::distance::Distance;
use crate::job::{Job, Method};
use crate::link::Backoff;
use crate::row::Row;
use crate::schedule::Series;
use crate::size::Size;

/// Runs tercet beside its peers, and prints medians and ratios as Markdown.
#[derive(Parser)]
#[command(bin_name = "benches/peers/run")]
struct Options {
    /// Rows to run, by whole parts of their names: `claim/32B`, `send`, `round-trip` [default: all]
    filters: Vec<String>,
    /// Contenders to run [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(Contender::names()))]
    only: Vec<String>,
    /// Run the `claim` and `send` rows at these sizes, and no other rows: `24,3KiB,5MiB,mix`
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<Size>,
    /// Trials of each contender in each row
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Go on until there are all rounds at these distances between the cores [default: at any one]
    #[arg(long, value_delimiter = ',')]
    distances: Vec<Distance>,
    /// Length of a trial in milliseconds, without its warm-up
    #[arg(long, default_value_t = 150, value_parser = clap::value_parser!(u64).range(1..=5000))]
    millis: u64,
    /// Pause instructions after an empty poll, in the streams of Aeron and shaq
    #[arg(long, default_value_t = 192)]
    backoff: u32,
    /// Also write every trial, with its percentiles, to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// List the rows and their contenders, and run nothing
    #[arg(long)]
    list: bool,
    /// Be one process of a trial
    #[arg(long, hide = true)]
    job: Option<String>,
}

impl Options {
    fn comparisons(&self) -> Vec<Comparison> {
        let mut contenders = Contender::all();
        contenders.retain(|it| self.only.is_empty() || self.only.iter().any(|n| n == it.name()));
        Row::catalogue(&self.sizes)
            .into_iter()
            .filter(|row| self.filters.is_empty() || self.filters.iter().any(|f| row.matches(f)))
            .map(|row| Comparison::new(row, &contenders))
            .filter(|comparison| !comparison.entries.is_empty())
            .collect()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(job) = &options.job {
        return serde_json::from_str::<Job>(job)?.run();
    }

    let comparisons = options.comparisons();
    ensure!(!comparisons.is_empty(), "no row matches; see --list");
    if options.list {
        print!("{}", report::listing(&comparisons));
        return Ok(());
    }

    let method =
        Method { window: Duration::from_millis(options.millis), stream_backoff: Backoff { pauses: options.backoff } };
    let wanted = &options.distances;
    let distances = Distance::value_variants().iter().filter(|it| wanted.is_empty() || wanted.contains(it));
    let all: Vec<_> = distances.map(|&it| Series::new(it, options.comparisons(), options.rounds)).collect();
    let enough = if wanted.is_empty() { 1 } else { all.len() };
    schedule::run(all, enough, method, |complete| {
        complete.last().inspect(|series| println!("{}", report::markdown(series)));
        options.json.iter().try_for_each(|path| {
            fs::write(path, format!("{:#}\n", report::json(complete, method)))
                .with_context(|| format!("cannot write {}", path.display()))
        })
    })
}
