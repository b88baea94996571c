//! Finds the escapes in a Go template's strings that the template engine cannot be given. The
//! engine hangs, panics or misreads unless `\u` and `\x` escapes have all their hex digits and end
//! their string.

/// Returns the offset of the first such escape within the `{{ }}` actions of `text`.
pub(super) fn find_unreadable(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut position = 0;
    let end_of_next = |from: usize, mark: &str| {
        text[from..]
            .find(mark)
            .map(|offset| from + offset + mark.len())
    };
    loop {
        position = end_of_next(position, "{{")?;
        if text[position..]
            .trim_start_matches(['-', ' ', '\t', '\r', '\n'])
            .starts_with("/*")
        {
            position = end_of_next(position, "*/")?;
        }
        while !bytes[position..].starts_with(b"}}") {
            let quote = *bytes.get(position)?;
            position += 1;
            if b"\"'`".contains(&quote) {
                let content = quoted(&bytes[position..], quote)?;
                if let Some(offset) = unreadable_in(content) {
                    return Some(position + offset);
                }
                position += content.len() + 1;
            }
        }
    }
}

/// Returns the content of a string, given the `rest` of the text after its opening quote.
fn quoted(rest: &[u8], quote: u8) -> Option<&[u8]> {
    let mut end = 0;
    while *rest.get(end)? != quote {
        // A raw string, which is in backticks, has no escapes.
        let is_escape = rest[end] == b'\\' && quote != b'`';
        end += if is_escape { 2 } else { 1 };
    }
    Some(&rest[..end])
}

/// Returns the offset of the first unreadable escape in the content of one string.
fn unreadable_in(content: &[u8]) -> Option<usize> {
    let mut position = 0;
    while position < content.len() {
        let length = match content[position..] {
            [b'\\', b'u', ..] => r"\u0000".len(),
            [b'\\', b'x', ..] => r"\x00".len(),
            _ => {
                position += if content[position] == b'\\' { 2 } else { 1 };
                continue;
            }
        };
        let Some((escape, rest)) = content[position..].split_at_checked(length) else {
            return Some(position);
        };
        let (prefix, digits) = escape.split_at(2);
        let is_whole = digits.iter().all(u8::is_ascii_hexdigit);
        // Text may follow only if it is shorter than an escape, or is a further one of this kind.
        let is_rest_misread = rest.len() >= length && !rest.starts_with(prefix);
        if !is_whole || is_rest_misread {
            return Some(position);
        }
        position += length;
    }
    None
}
