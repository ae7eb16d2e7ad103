//! Arguments as people type them.
//!
//! White space around a number means nothing. Around a topic or a directory it counts.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use clap::error::{ContextKind, ContextValue};
use tercet::MAX_PEERS;
use tercet::monitor::printable;

use crate::stdio::notice;

pub fn parse_count<T: FromStr>(text: &str) -> Result<T, &'static str> {
    text.trim().parse().map_err(|_| "give a whole number below 2^64 in plain digits, such as 1000")
}

pub fn parse_subscribers(text: &str) -> Result<u16, String> {
    let count = parse_count(text).ok().filter(|count: &u16| (1..=MAX_PEERS).contains(&usize::from(*count)));
    count.ok_or_else(|| format!("give a whole number from 1 to {MAX_PEERS}, the most that a topic can have"))
}

/// Reads a number of times a second, and gives the time between two.
pub fn parse_rate(text: &str) -> Result<Duration, &'static str> {
    let rate = text.trim().parse::<f64>().ok().filter(|rate| (1e-6..=1e9).contains(rate));
    rate.map(|rate| Duration::from_secs_f64(rate.recip()))
        .ok_or("give a number of messages a second from 0.000001 to 1000000000, such as 150 or 0.5")
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.01 to 3600, such as 2 or 0.5")
}

pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    // `ByteSize` would take `1.000`, which is a thousand in much of the world, for one byte.
    if text.contains('.') && text.trim().trim_end_matches(['b', 'B', ' ']).parse::<f64>().is_ok() {
        return Err("give whole bytes in plain digits, or a larger unit, such as 256 or 1.5kB");
    }
    let size = text.trim().parse().ok().filter(|size| (ByteSize::b(1)..=ByteSize::mib(128)).contains(size));
    size.map(|size| size.as_u64() as usize).ok_or("give a size from 1 byte to 128 MiB, such as 256, 4kB or 2MiB")
}

/// Points out what would keep peers apart unseen, such as the CR of a script with CRLF line ends.
pub fn warn_of_white_space(topic: &str) {
    for (subject, value) in [("the topic", topic), ("TERCET_DIR", &tercet::default_dir().to_string_lossy())] {
        if value != value.trim() {
            notice(format_args!("{subject} \"{value}\" begins or ends with white space; its peers need the same"));
        }
    }
}

/// Spells out control characters in the arguments that an error quotes.
pub fn with_plain_quotes(mut error: clap::Error) -> clap::Error {
    let quotes = error.context().filter_map(|(kind, value)| match value {
        ContextValue::String(quote) => Some((kind, printable(quote))).filter(|(_, spelled)| spelled != quote),
        _ => None,
    });
    for (kind, plain) in quotes.collect::<Vec<_>>() {
        error.insert(kind, ContextValue::String(plain));
        // Tips quote the argument too, mixed with their own colours.
        error.insert(ContextKind::Suggested, ContextValue::None);
    }
    error
}
