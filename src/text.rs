//! Users' text in messages for people.

#![forbid(unsafe_code)]

use std::ffi::OsStr;

/// Spells out the characters that a terminal would obey or hide, as a topic or a peer's name may have them.
///
/// ```
/// use tercet::monitor::printable;
///
/// assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}"), r"a\u{1b}[2J\n\u{9b}\u{202e}");
/// assert_eq!(printable(r#"C:\l'été "映像""#), r#"C:\l'été "映像""#);
/// ```
pub fn printable(text: &str) -> String {
    // The standard library knows which those are, but it escapes quotes and backslashes too.
    const KEPT: [char; 3] = ['"', '\'', '\\'];
    let escape = |piece: &str| {
        let body = piece.trim_end_matches(KEPT);
        format!("{}{}", body.escape_debug(), &piece[body.len()..])
    };
    text.split_inclusive(KEPT).map(escape).collect()
}

/// Unlike `Debug`, this keeps a path's backslashes single, and the vowel signs of Hindi or Thai.
pub fn quoted(text: impl AsRef<OsStr>) -> String {
    format!("\"{}\"", printable(&text.as_ref().to_string_lossy()))
}
