//! `demo`, `bench` and `completions`.

use std::fs;

use crate::support::*;

/// Starts a command whose temporary files go into the place's own directory.
fn start(place: &Place, arguments: &[&str]) -> Process {
    let mut command = place.command(arguments);
    command.envs(["TMPDIR", "TMP"].map(|name| (name, place.scratch.path())));
    Process::start(command)
}

fn assert_nothing_is_left(place: &Place) {
    assert_eq!(fs::read_dir(place.scratch.path()).unwrap().count(), 0);
}

// A worker shares its parent's standard error, so `finish` returns only when all have ended too.

#[test]
fn the_demo_passes_its_own_checks_and_leaves_nothing_behind() {
    let place = Place::new();
    let text = start(&place, &["demo"]).finish().text();
    assert_contains(&text, &["messages/s", "median", "freeze", "kill", "restart", "thaw", "All checks passed"]);
    assert_eq!(text.matches('✓').count(), 5, "{text}");
    assert_nothing_is_left(&place);
}

#[test]
fn an_interrupted_demo_takes_its_frozen_process_with_it() {
    let place = Place::new();
    let demo = start(&place, &["demo"]);
    wait_until("the freeze", || String::from_utf8_lossy(&demo.stdout.so_far()).contains("freeze"));
    assert!(is_interrupted(demo.interrupt().status));
    assert_nothing_is_left(&place);
}

#[test]
fn bench_gives_a_rate_for_each_size_and_histograms_that_add_up() {
    let place = Place::new();
    let text = start(&place, &["bench", "--seconds", "0.05", "--size", "13", "--size", "1MB"]).finish().text();
    for size in ["13 B", "1.00 MB"] {
        assert!(row(&text, &format!(" {size} "))[2].parse::<f64>().unwrap() > 0.0, "{text}");
    }
    let shares = text.lines().filter(|line| line.contains("up to")).map(|line| row(line, "%")[4].trim_end_matches('%'));
    let total: f64 = shares.map(|share| share.parse::<f64>().unwrap()).sum();
    assert!((total - 200.0).abs() < 1.5, "{text}");
    assert_nothing_is_left(&place);
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_contains(&Place::new().run(&["completions", shell]).text(), &["inspect", "subscribers", "latest"]);
    }
}
