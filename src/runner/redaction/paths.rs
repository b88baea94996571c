//! Shortens absolute paths, which reveal users' names and what else is on a machine.

use std::path::Path;

/// A path whose first component is one of these is that of an API, a field or a device, and stays
/// whole.
const NOT_FILES: &[&str] = &[
    "api", "apis", "openapi", "debug", "metrics", "healthz", "readyz", "livez", "spec", "status",
    "metadata", "dev", "proc",
];
/// The characters other than white space that end a path within a text.
const AFTER_PATH: &str = "\"'`,;:()[]<>\\";
/// The characters other than white space that a path may follow within a text.
const BEFORE_PATH: &str = "\"'`=,:([<>@";

/// The folders that are needed to find paths in a text and to shorten them.
pub(super) struct Paths {
    working_folder: Option<String>,
    home: Option<String>,
    /// The two folders above, and those of the files that the user named. A path may contain a
    /// space only within one of these.
    folders: Vec<String>,
}

impl Paths {
    pub fn of_this_process() -> Self {
        // The root is of no use as a base: every path lies below it, and would keep all its
        // components.
        let below_root = |path: &Path| path.parent().map(|_| path.to_string_lossy().into_owned());
        let working_folder = std::env::current_dir().ok().as_deref().and_then(below_root);
        let home = std::env::home_dir().as_deref().and_then(below_root);
        Self {
            folders: home.iter().chain(&working_folder).cloned().collect(),
            working_folder,
            home,
        }
    }

    /// Remembers the folder of `path`, if that text is an absolute path.
    pub fn learn(&mut self, path: &str) {
        let Some(folder) = Path::new(path).parent() else {
            return;
        };
        if !folder.is_absolute() || path.contains('\n') {
            return;
        }
        let folder = folder.to_string_lossy().into_owned();
        if !self.folders.contains(&folder) {
            self.folders.push(folder);
        }
    }

    /// Shortens every absolute path in the text. A path in the working folder becomes relative, and
    /// any other keeps only its last component, as in `.../app.yaml`.
    pub fn shorten(&self, text: &str) -> String {
        let mut shortened = String::with_capacity(text.len());
        let mut copied = 0;
        for (start, _) in text.match_indices('/') {
            if start < copied || !begins_path(text, start) {
                continue;
            }
            let path = self.path_at(&text[start..]);
            if let Some(short) = self.short_form(path) {
                shortened.push_str(&text[copied..start]);
                shortened.push_str(&short);
                copied = start + path.len();
            }
        }
        shortened + &text[copied..]
    }

    /// Returns the path that `text` begins with.
    fn path_at<'a>(&self, text: &'a str) -> &'a str {
        let known_folders = self
            .folders
            .iter()
            .filter(|folder| text.starts_with(*folder));
        let known_length = known_folders.map(String::len).max().unwrap_or(0);
        let ends_path = |c: char| c.is_whitespace() || AFTER_PATH.contains(c);
        match text[known_length..].find(ends_path) {
            Some(rest_length) => &text[..known_length + rest_length],
            None => text,
        }
    }

    /// Returns what to write in place of `path`, or `None` if it may stay as it is.
    fn short_form(&self, path: &str) -> Option<String> {
        let path = Path::new(path);
        if let Some(working_folder) = &self.working_folder
            && let Ok(relative) = path.strip_prefix(working_folder)
        {
            if relative.as_os_str().is_empty() {
                return Some(".".to_owned());
            }
            return Some(relative.display().to_string());
        }
        if let Some(home) = &self.home
            && path == Path::new(home)
        {
            return Some("~".to_owned());
        }
        // The first component is the root. A path with only one more has nothing to cut.
        let mut names = path.iter().skip(1);
        let first = names.next()?;
        let last = names.last()?;
        if NOT_FILES.iter().any(|name| first == *name) {
            return None;
        }
        Some(format!(".../{}", last.display()))
    }
}

/// Whether the slash at `start` is a path's first character, and not part of a URL, a name or a
/// fraction.
fn begins_path(text: &str, start: usize) -> bool {
    let before = &text[..start];
    let follows_gap = before
        .chars()
        .next_back()
        .is_none_or(|c| c.is_whitespace() || BEFORE_PATH.contains(c));
    let is_local_url = before.ends_with("file://") || before.ends_with("unix://");
    is_local_url || (follows_gap && !text[start..].starts_with("//"))
}
