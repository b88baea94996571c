//! Redacts the stored command line that repeats a run, and learns from it the secrets that the run
//! may print elsewhere.

use super::secrets::{REDACTED, is_secret_name, is_token};
use super::{Redactor, urls};

/// One word of a command, with the flag whose value it is, if any.
struct Argument {
    /// The flag that `value` belongs to. It is empty for a positional argument, and for a word that
    /// is a flag by itself.
    flag: String,
    /// What stands before the value in the same word, as `--seed=` does.
    prefix: String,
    value: String,
}

/// Splits a command line into words, and pairs each value with its flag.
fn arguments(line: &str) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut pending_flag = String::new();
    for word in shlex::split(line).unwrap_or_default() {
        if !word.starts_with("--") {
            arguments.push(Argument {
                flag: std::mem::take(&mut pending_flag),
                prefix: String::new(),
                value: word,
            });
        } else if let Some((name, value)) = word.split_once('=') {
            arguments.push(Argument {
                flag: name.to_owned(),
                prefix: format!("{name}="),
                value: value.to_owned(),
            });
            pending_flag.clear();
        } else {
            arguments.push(Argument {
                flag: String::new(),
                prefix: word.clone(),
                value: String::new(),
            });
            pending_flag = word;
        }
    }
    arguments
}

impl Redactor {
    /// Learns the secrets and the paths in schedbench's own command line.
    pub(super) fn learn_command(&mut self, line: &str) {
        let mut scheduler_arguments = Vec::new();
        for Argument { flag, value, .. } in arguments(line) {
            match flag.as_str() {
                "--companion" => self.learn_shell_command(&value),
                "--scheduler-arg" => scheduler_arguments.push(value),
                "--set" | "--sweep" => self.learn_words(&[value]),
                _ => self.paths.learn(&value),
            }
        }
        self.learn_words(&scheduler_arguments);
    }

    /// Learns the secrets in the value of `--companion`, a shell command that runs beside the
    /// scheduler and may print any part of its own text into a log.
    fn learn_shell_command(&mut self, command: &str) {
        let words = shlex::split(command)
            .unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
        let words: Vec<String> = words
            .iter()
            .map(|word| word.trim_end_matches([';', '&']).to_owned())
            .collect();
        self.learn_words(&words);
        self.learn_setting("", command);
        // A shell command usually gets its secrets through variables, which can have any name.
        for (_, value) in words.iter().filter_map(|word| word.split_once('=')) {
            let is_one_word = value
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
            if is_one_word && !urls::is_plain(value) {
                self.learn_secret(value);
            }
        }
    }

    /// Learns from the words of a program's command line, in which a value follows its name after
    /// `=` or as the next word.
    fn learn_words(&mut self, words: &[String]) {
        let mut flag = "";
        for word in words {
            let assignment = word
                .split_once('=')
                .filter(|(name, _)| !name.contains([':', ' ']) && !is_token(name));
            match assignment {
                Some((name, value)) => self.learn_setting(name, value),
                None if word.starts_with('-') => {}
                None => self.learn_setting(flag, word),
            }
            flag = if word.starts_with('-') && assignment.is_none() {
                word
            } else {
                ""
            };
        }
    }

    /// Returns the command line without its secrets and absolute paths.
    pub(super) fn command(&self, line: &str) -> String {
        let mut words = Vec::new();
        // Whether the latest `--scheduler-arg` was a flag such as `--token`, whose value is next.
        let mut follows_secret_flag = false;
        for argument in arguments(line) {
            let Argument {
                flag,
                prefix,
                value,
            } = argument;
            let mut is_secret_value = false;
            if flag == "--scheduler-arg" {
                is_secret_value = follows_secret_flag && !value.starts_with('-');
                follows_secret_flag =
                    value.starts_with('-') && !value.contains('=') && is_secret_name(&value);
            }
            // A secret can stand anywhere in the shell command of `--companion`, so none of it is
            // kept.
            let public = if flag == "--companion" || is_secret_value {
                REDACTED.to_owned()
            } else if let Some((name, assigned)) = value.split_once('=')
                && is_secret_name(name)
            {
                format!("{name}={}", self.setting(name, assigned))
            } else {
                self.text(&value)
            };
            words.push(prefix + &public);
        }
        shell_line(&words)
    }
}

/// Joins words into a line for a POSIX shell, quoting those that need it.
pub(crate) fn shell_line(words: &[String]) -> String {
    let quoted = |word: &String| {
        let is_plain = !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./:=,+".contains(c));
        if is_plain {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}
