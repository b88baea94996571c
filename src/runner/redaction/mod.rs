//! Keeps secrets and absolute paths out of what is stored, since output folders get uploaded.
//!
//! A [`Redactor`] first learns the secrets that it can know of, from the environment and from a
//! run's input. It then replaces those in any text, along with whatever looks like a secret.
//!
//! Every record passes through [`Redactor::record`] when it is made and when it is read, so
//! reports, exports and comparisons never see the original. That method visits every text of a
//! record, so a new field is covered automatically. A second pass changes nothing.

mod command;
mod companions;
mod paths;
mod record;
mod secrets;
#[cfg(test)]
mod tests;
mod urls;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::command::shell_line;
use self::paths::Paths;
pub(crate) use self::record::{redact_stored, stored_metric_name};
use self::secrets::{REDACTED, is_secret_name, is_token, secrets_in};
use crate::base::Error;
use crate::results::RunRecord;
use crate::scheduler::config::ExtenderConfig;

/// The length from which a secret is replaced even inside a longer word. A shorter one could be
/// part of any word, so it is replaced only where it stands alone.
const MIN_DISTINCTIVE_LENGTH: usize = 8;
/// A shorter secret is not learnt at all, since replacing it everywhere would corrupt ordinary
/// words.
const MIN_SECRET_LENGTH: usize = 3;
/// A shorter number is not learnt as a secret, since replacing it everywhere would corrupt ordinary
/// counts.
const MIN_SECRET_NUMBER_LENGTH: usize = 6;

/// Takes secrets and absolute paths out of text.
pub(crate) struct Redactor {
    /// Texts that must not be stored, each with its replacement. The longest comes first, so that a
    /// short secret cannot break up a longer one that contains it.
    replacements: Vec<(String, String)>,
    /// Secrets of the environment that are plain words, as in `AUTH_METHOD=kubernetes`. They are
    /// hidden only in what programs print, since they may also be part of the name of a group or a
    /// label.
    plain_secrets: Vec<String>,
    paths: Paths,
}

impl Redactor {
    /// Returns a redactor that knows the secrets in this process's environment, which child
    /// processes inherit and may print.
    pub fn new() -> Self {
        let mut redactor = Self {
            replacements: Vec::new(),
            plain_secrets: Vec::new(),
            paths: Paths::of_this_process(),
        };
        for (name, value) in std::env::vars_os() {
            let value = value.to_string_lossy().into_owned();
            if !is_secret_name(&name.to_string_lossy()) || value.len() < MIN_DISTINCTIVE_LENGTH {
                continue;
            }
            // A key in base64 can begin with a slash too, so only an existing path counts as one.
            let names_file = value.starts_with('/') && Path::new(&value).exists();
            if urls::is_plain(&value) {
                redactor.plain_secrets.push(value);
            } else if !names_file {
                redactor.learn_secret(&value);
            }
        }
        redactor
    }

    /// Like [`Self::new`], but also learns what the run was given: its params, its extenders and
    /// its command line.
    pub fn of(record: &RunRecord) -> Self {
        let mut redactor = Self::new();
        let extenders = record.extenders.iter();
        redactor.learn_extender_urls(extenders.map(|extender| extender.name.as_str()));
        for (name, value) in &record.provenance.params {
            redactor.learn_param(name, value);
        }
        if let Some(source) = &record.provenance.source {
            redactor.paths.learn(source);
        }
        if let Some(line) = &record.provenance.command {
            redactor.learn_command(line);
        }
        redactor
    }

    /// Learns the secrets in extenders' configs. A record has only their URLs, and not their verbs'
    /// paths or their TLS keys.
    pub fn learn_extenders(&mut self, extenders: &[ExtenderConfig]) {
        self.learn_extender_urls(extenders.iter().map(|extender| extender.name.as_str()));
        for extender in extenders {
            self.learn_secret(&extender.tls.key_data);
            for (_, verb_path) in &extender.verbs {
                self.learn_url(&format!("http://extender/{verb_path}"));
            }
        }
    }

    /// Learns the folders of the files that a run reads. A path with spaces in its folders' names
    /// can be told from the text around it only if those folders are known.
    pub fn learn_files(&mut self, files: &[PathBuf]) {
        for file in files {
            self.paths.learn(&file.to_string_lossy());
        }
    }

    fn learn_param(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.learn_setting(name, text),
            Value::Number(number) => self.learn_setting(name, &number.to_string()),
            Value::Array(items) => {
                for item in items {
                    self.learn_param(name, item);
                }
            }
            Value::Object(fields) => {
                for (name, inner) in fields {
                    self.learn_param(name, inner);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Learns what to call each extender in place of its URL. Extenders that differ only in their
    /// secrets are numbered, so that they do not come to share a name.
    fn learn_extender_urls<'a>(&mut self, urls: impl Iterator<Item = &'a str>) {
        let mut public_urls: Vec<String> = Vec::new();
        for url in urls {
            let public = self.learn_url(url);
            let duplicates = public_urls.iter().filter(|other| **other == public).count();
            if public != url {
                let name = if duplicates == 0 {
                    public.clone()
                } else {
                    format!("{public} ({})", duplicates + 1)
                };
                self.add_replacement(url, name);
            }
            public_urls.push(public);
        }
    }

    /// Learns the secrets in a URL, and returns the URL without them.
    fn learn_url(&mut self, url: &str) -> String {
        let split = urls::split(url);
        for secret in split.secrets {
            self.learn_secret(secret);
        }
        split.public
    }

    /// Learns from a named value, such as a param, a flag or a variable. The value may be a URL, a
    /// secret or a path, and may hold further named secrets.
    fn learn_setting(&mut self, name: &str, value: &str) {
        if value.contains("://") && !value.contains(' ') {
            let public = self.learn_url(value);
            self.add_replacement(value, public);
        } else if is_secret_name(name) || is_token(value) {
            self.learn_secret(value);
        } else {
            self.paths.learn(value);
        }
        for range in secrets_in(value) {
            self.learn_secret(&value[range]);
        }
    }

    /// Has `secret` replaced wherever it appears, unless it is too short for that. A short secret
    /// is still hidden where it follows a secret's name.
    fn learn_secret(&mut self, secret: &str) {
        let is_short_number =
            secret.len() < MIN_SECRET_NUMBER_LENGTH && secret.parse::<f64>().is_ok();
        if secret.len() >= MIN_SECRET_LENGTH && !is_short_number && !secrets::is_harmless(secret) {
            self.add_replacement(secret, REDACTED.to_owned());
        }
    }

    /// Has `text` replaced by `replacement`, unless it has a replacement already.
    fn add_replacement(&mut self, text: &str, replacement: String) {
        if text != replacement && self.replacements.iter().all(|(known, _)| known != text) {
            self.replacements.push((text.to_owned(), replacement));
            self.replacements
                .sort_by_key(|(known, _)| Reverse(known.len()));
        }
    }

    /// Returns the text as it may be stored: without secrets, absolute paths or the output of
    /// `--companion` commands.
    pub fn text(&self, text: &str) -> String {
        let text = companions::without_output(text);
        let text = self.without_secrets(&text);
        self.paths.shorten(&text)
    }

    /// Like [`Self::text`], for what a program printed. It also hides the environment's secrets
    /// that are plain words.
    pub fn printed(&self, text: &str) -> String {
        self.text(&self.without_plain_secrets(text))
    }

    /// Returns the error as it may be shown on the terminal. Its paths stay, since they are of use
    /// there, but its secrets go, since a CI job keeps the terminal's output as its log.
    pub fn error(&self, error: &Error) -> Error {
        let redacted = |fault: &str| self.without_secrets(&self.without_plain_secrets(fault));
        let faults = error
            .faults()
            .iter()
            .map(|fault| Error::new(error.kind(), redacted(&fault.to_string())));
        faults.reduce(Error::and).unwrap_or_else(|| error.clone())
    }

    fn without_plain_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.plain_secrets {
            text = text.replace(secret, REDACTED);
        }
        text
    }

    /// Replaces the learnt secrets, then the credentials in URLs, and then any value that follows a
    /// secret's name.
    fn without_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (known, replacement) in &self.replacements {
            if text.contains(known) {
                text = replace_known(&text, known, replacement);
            }
        }
        let text = urls::without_credentials(&text);
        let mut redacted = String::with_capacity(text.len());
        let mut copied = 0;
        for range in secrets_in(&text) {
            redacted.push_str(&text[copied..range.start]);
            redacted.push_str(REDACTED);
            copied = range.end;
        }
        redacted + &text[copied..]
    }

    /// Redacts a named value. All of it is hidden if the name is that of a secret.
    fn setting(&self, name: &str, value: &str) -> String {
        if is_secret_name(name) && !secrets::is_harmless(value) {
            REDACTED.to_owned()
        } else {
            self.text(value)
        }
    }
}

/// Replaces `known` in `text`. A short one is replaced only where it is not part of a longer word.
fn replace_known(text: &str, known: &str, replacement: &str) -> String {
    if known.len() >= MIN_DISTINCTIVE_LENGTH {
        return text.replace(known, replacement);
    }
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(known) {
        let end = start + known.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            replaced.push_str(&text[copied..start]);
            replaced.push_str(replacement);
            copied = end;
        }
    }
    replaced + &text[copied..]
}
