//! Recognises a secret, either by the name that it is given or because it looks random.

use std::ops::Range;

/// What stands in place of a secret.
pub(super) const REDACTED: &str = "REDACTED";
/// A name denotes a secret if one of its words ends in one of these, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 8] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "credential",
    "credentials",
];
/// These denote a secret only as whole words, since harmless words such as `bypass` end in them
/// too.
const SECRET_WORDS: [&str; 11] = [
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "creds",
    "jwt",
    "pass",
    "pat",
    "pw",
    "signature",
    "sshpass",
];
/// A name that ends in one of these describes a secret without containing it, as `secretName` does.
const DESCRIBING_WORDS: &[&str] = &[
    "name",
    "names",
    "file",
    "path",
    "paths",
    "dir",
    "sock",
    "kubeconfig",
    "count",
    "size",
    "rate",
    "type",
    "mode",
    "ttl",
    "timeout",
    "enabled",
    "version",
];
/// In a name with one of these words, `key` means that of a label or of a cache.
const LABEL_WORDS: &[&str] = &[
    "topology",
    "label",
    "taint",
    "toleration",
    "spread",
    "zone",
    "selector",
    "affinity",
    "annotation",
    "sort",
    "pod",
    "node",
];
/// From this length on, a substring that mixes letters and digits is taken to be random.
const MIN_LENGTH_WITH_DIGITS: usize = 12;
/// From this length on, a substring that mixes upper and lower case is taken to be random.
const MIN_LENGTH_WITH_MIXED_CASE: usize = 20;

/// Splits a name into lower-case words: `apiKey`, `API_KEY` and `--api-key` all give `api` and
/// `key`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
        follows_lower_case = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, flag or field of this name is likely to hold a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let Some(last_word) = words.last() else {
        return false;
    };
    if DESCRIBING_WORDS.contains(&last_word.as_str()) {
        return false;
    }
    // Kubernetes' own logs and manifests are full of a plain `key`.
    let is_label_key = name == "key"
        || words
            .iter()
            .any(|word| LABEL_WORDS.contains(&word.as_str()));
    words.iter().any(|word| {
        SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
            || SECRET_WORDS.contains(&word.as_str())
            || (word == "key" && !is_label_key)
            // `PWD` by itself is the working folder.
            || (word == "pwd" && words.len() > 1)
    })
}

/// Whether a word such as `token` or `password` appears anywhere in the text.
pub(super) fn mentions_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|word| text.contains(word))
}

/// Whether the text is one word with a long, random-looking substring, like an API token.
pub(super) fn is_token(text: &str) -> bool {
    let is_path = text.starts_with(['/', '.', '~']);
    if is_path || text.contains(char::is_whitespace) {
        return false;
    }
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(looks_random)
}

fn looks_random(substring: &str) -> bool {
    let count = |is_kind: fn(&u8) -> bool| substring.bytes().filter(is_kind).count();
    let mixes_digits = count(u8::is_ascii_digit) > 0 && count(u8::is_ascii_alphabetic) > 0;
    // Each case must make up over a quarter, which a name in camel case seldom reaches.
    let rarer_case = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase));
    let mixes_cases = rarer_case * 4 > substring.len();
    (substring.len() >= MIN_LENGTH_WITH_DIGITS && mixes_digits)
        || (substring.len() >= MIN_LENGTH_WITH_MIXED_CASE && mixes_cases)
}

/// Whether the value is no secret, whatever it is called.
pub(super) fn is_harmless(value: &str) -> bool {
    matches!(value, "" | "true" | "false" | "Bearer" | "Basic") || value.starts_with(REDACTED)
}

/// Finds the secrets that follow their names, as in `TOKEN=abc`, `"password": "abc"` or
/// `Bearer abc`. The ranges are in order, and do not overlap.
pub(super) fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (index, separator) in text.match_indices(['=', ':', ' ']) {
        let is_within_secret = found.last().is_some_and(|last| index < last.end);
        if is_within_secret {
            continue;
        }
        let name = trailing_name(&text[..index]);
        let is_named = if separator == " " {
            matches!(name, "Bearer" | "Basic")
        } else {
            is_secret_name(name)
        };
        if !is_named {
            continue;
        }
        let start = if separator == ":" {
            text.len() - text[index + 1..].trim_start_matches(' ').len()
        } else {
            index + 1
        };
        let range = value_at(text, start);
        let value = &text[range.clone()];
        let is_quoted = range.start > start;
        // After a colon or a space, the rest of a sentence is likelier than a secret.
        let is_sure = separator == "=" || name == "Bearer" || is_quoted || is_token(value);
        if is_sure && !is_harmless(value) {
            found.push(range);
        }
    }
    found
}

/// Returns the name that the text ends with, which may be followed by a closing quote.
fn trailing_name(text: &str) -> &str {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let text = text.strip_suffix('"').unwrap_or(text);
    let name_start = text.trim_end_matches(is_in_name).len();
    &text[name_start..]
}

/// Returns the range of the value that begins at `start`, without its quotes.
fn value_at(text: &str, start: usize) -> Range<usize> {
    for quote in ["\\\"", "\"", "'"] {
        if let Some(inner) = text[start..].strip_prefix(quote) {
            let line = inner.split('\n').next().unwrap_or(inner);
            let start = start + quote.len();
            return start..start + line.find(quote).unwrap_or(line.len());
        }
    }
    let rest = &text[start..];
    let ends_value = |c: char| c.is_whitespace() || "\"'`&;,".contains(c);
    let length = rest.find(ends_value).unwrap_or(rest.len());
    start..start + length
}
