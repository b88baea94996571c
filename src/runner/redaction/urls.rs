//! Finds the parts of a URL that may be secret: its user and password, its query, and any segment
//! of its path that is not plain words.

use super::secrets::{REDACTED, is_secret_name, is_token, mentions_secret};

/// A longer run of letters is not taken for a word.
const MAX_WORD_LENGTH: usize = 12;
/// The longest version that is recognised, such as `v1alpha1`.
const MAX_VERSION_LENGTH: usize = 8;
/// Letters and digits up to this length are taken for an abbreviation, such as `k8s`.
const MAX_ABBREVIATION_LENGTH: usize = 4;

pub(super) struct SplitUrl<'a> {
    /// The URL as it may be stored.
    pub public: String,
    /// The parts that were taken out, which must be hidden in other text too.
    pub secrets: Vec<&'a str>,
}

/// Separates a URL from its secrets. Text that is no URL, or is redacted already, stays as it is.
pub(super) fn split(url: &str) -> SplitUrl<'_> {
    let Some((scheme, rest)) = url.split_once("://") else {
        return SplitUrl {
            public: url.to_owned(),
            secrets: Vec::new(),
        };
    };
    let mut secrets = Vec::new();
    let (address, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let mut segments = address.split('/');
    let mut host = segments.next().unwrap_or_default();
    if let Some((user_and_password, after)) = host.rsplit_once('@') {
        // A user without a password is a token.
        let secret = match user_and_password.split_once(':') {
            Some((_, password)) => password,
            None => user_and_password,
        };
        secrets.push(secret);
        host = after;
    }
    let mut public = format!("{scheme}://{host}");
    let mut previous = "";
    for segment in segments {
        public.push('/');
        if segment.starts_with(REDACTED) || (is_plain(segment) && !precedes_secret(previous)) {
            public.push_str(segment);
        } else {
            public.push_str(REDACTED);
            secrets.push(segment);
        }
        previous = segment;
    }
    // The query still has its leading `?` or `#`.
    let is_redacted = query
        .get(1..)
        .is_some_and(|rest| rest.starts_with(REDACTED));
    if is_redacted {
        public.push_str(query);
    } else if !query.is_empty() {
        public.push_str(&format!("?{REDACTED}"));
        secrets.push(&query[1..]);
        for pair in query.split(['?', '#', '&']) {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            if is_secret_name(name) || !is_plain(value) {
                secrets.push(value);
            }
        }
    }
    SplitUrl { public, secrets }
}

/// Whether the segment says that the next one is a secret, as `token` does in `/token/abc`.
fn precedes_secret(segment: &str) -> bool {
    segment == "key" || is_secret_name(segment)
}

/// Whether the text is made of words that a person would choose, such as `gpushare-scheduler`,
/// `v1beta1` or `k8s-extender`. One of the words may be an abbreviation.
pub(super) fn is_plain(segment: &str) -> bool {
    let non_words: Vec<&str> = segment
        .split(['-', '_', '.'])
        .filter(|part| !is_word(part))
        .collect();
    // By itself, such a word only names the secret that follows it.
    let is_name_alone = ["token", "secret", "password", "apikey"].contains(&segment);
    non_words.len() <= 1
        && non_words.into_iter().all(is_abbreviation)
        && !is_token(segment)
        && (is_name_alone || !mentions_secret(segment))
}

/// Whether the text is short and all letters, of which only the first may be a capital.
fn is_word(text: &str) -> bool {
    let mut letters = text.bytes();
    text.len() <= MAX_WORD_LENGTH
        && letters
            .next()
            .is_none_or(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase())
}

fn is_abbreviation(text: &str) -> bool {
    let is_version = text.starts_with('v')
        && text.len() <= MAX_VERSION_LENGTH
        && (text.contains("alpha") || text.contains("beta"));
    let is_alphanumeric = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_version || (text.len() <= MAX_ABBREVIATION_LENGTH && is_alphanumeric)
}

/// Takes the user and password out of every URL in the text.
pub(super) fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut public = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part
            .split(|c: char| c.is_whitespace() || "/?#\"`".contains(c))
            .next()
            .unwrap_or_default();
        let host_start = authority.rfind('@').map_or(0, |index| index + 1);
        public.push_str("://");
        public.push_str(&part[host_start..]);
    }
    public
}
