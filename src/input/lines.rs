//! The lines of a text. A line ends with a line feed, a carriage return or both, as it does for the
//! parsers of YAML and CSV. The standard library does not split at a lone carriage return, which
//! Excel for Mac writes.

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// Returns each line together with its end.
pub(crate) fn lines_with_ends(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let length = match rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(end) if rest[end..].starts_with("\r\n") => end + 2,
            Some(end) => end + 1,
            None => rest.len(),
        };
        let (line, following) = rest.split_at(length);
        rest = following;
        (!line.is_empty()).then_some(line)
    })
}

/// Returns each line without its end.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_ends(text).map(|line| line.trim_end_matches(LINE_ENDS))
}

pub(crate) fn count_line_ends(text: &str) -> usize {
    lines_with_ends(text)
        .filter(|line| line.ends_with(LINE_ENDS))
        .count()
}

/// Returns the line, counted from 1, on which the byte at `offset` stands.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    count_line_ends(&text[..offset]) + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let text = "a\nb\r\nc\r\rd";
        assert_eq!(lines(text).collect::<Vec<_>>(), ["a", "b", "c", "", "d"]);
        assert_eq!(lines_with_ends(text).collect::<String>(), text);
        assert_eq!(line_at(text, text.len() - 1), 5);
    }
}
