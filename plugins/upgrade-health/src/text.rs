//! Short texts for a status that has little room.

/// The text on one line, without control characters, and cut to `bytes`.
pub fn line(text: &str, bytes: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.len() <= bytes { line } else { format!("{}...", &line[..line.floor_char_boundary(bytes - 3)]) }
}

/// `a`, `a, b, c`, or `a, b, c and 4 more`.
pub fn some_of(names: &[&str]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// `41 min`, `5 h` or `3 days`.
pub fn span(minutes: u64) -> String {
    match minutes {
        ..240 => format!("{minutes} min"),
        240..2880 => format!("{} h", minutes / 60),
        _ => format!("{} days", minutes / 1440),
    }
}
