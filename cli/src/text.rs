//! Numbers and foreign text, made fit for people to read.

use std::fmt::Display;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use tercet::monitor::printable;
use unicode_width::UnicodeWidthStr;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A topic or a name that stands without quotes: printable, and with the spaces around it spelled out too.
pub fn unquoted(text: &str) -> String {
    let rest = text.trim_start_matches(' ');
    let (before, (body, after)) = (&text[..text.len() - rest.len()], rest.split_at(rest.trim_end_matches(' ').len()));
    format!("{}{}{}", before.escape_unicode(), printable(body), after.escape_unicode())
}

/// At most `max_width` columns of `text`, with an ellipsis if that is not all.
pub fn shorten(text: &str, max_width: usize) -> String {
    if text.width() <= max_width {
        return text.into();
    }
    let starts = text.char_indices().map(|(end, _)| &text[..end]);
    format!("{}…", starts.rev().find(|start| start.width() < max_width).unwrap_or_default())
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 frame`, `2 frames`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), plural_ending(number))
}

pub fn plural_ending(number: u64) -> &'static str {
    if number == 1 { "" } else { "s" }
}

pub fn bytes(len: f64) -> String {
    scaled(len, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

pub fn quantity(number: f64) -> String {
    scaled(number, &["", " k", " M", " G"])
}

pub fn time(time: Duration) -> String {
    scaled(time.as_nanos() as f64, &[" ns", " µs", " ms", " s"])
}

/// Three digits and the unit that suits them. Each unit is a thousand of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$}{}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_shortened_by_its_width() {
        assert_eq!(["abcd", "abcde", "映像映"].map(|text| shorten(text, 4)), ["abcd", "abc…", "映…"]);
    }

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!([0.0, 999.0, 999.6, 9_996.0, 20e6].map(bytes), ["0 B", "999 B", "1.00 kB", "10.0 kB", "20.0 MB"]);
        assert_eq!(time(Duration::from_secs(5000)), "5000 s");
    }
}
