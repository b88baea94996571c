//! Reads Kubernetes objects from files, for every scenario step and CLI command that takes them.
//! Lists are replaced by their items, and the errors in all objects are reported together.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::omissions::Omissions;
use super::sections::sections;
use super::split::{Piece, SplitDocument, can_split, split};
use super::version::{VERSION, VERSION_FIELD};
use crate::base::{Error, Result};
use crate::host::memory::MemoryGuard;
use crate::input::{Document, Faults, Links, Source, manifest_files};
use crate::k8s::manifests_in;

/// Up to this size a file is parsed whole, so that errors can give any field's line.
const MAX_UNSPLIT_BYTES: usize = 8 << 20;
/// How many items a thread parses in one batch.
const ITEMS_PER_THREAD: usize = 512;
const MAX_THREADS: usize = 8;

/// Where objects are read from.
pub(crate) enum Manifests<'a> {
    /// Each path is a file, or a folder of manifests.
    Paths(&'a [PathBuf]),
    /// A file that has been read already.
    File(Arc<Source>),
    /// The same for a file that was found in a folder, and so may be about something else.
    FileOfFolder(Arc<Source>),
    /// A manifest or a list of them, written within another file.
    Inline(Document),
}

/// Which objects and fields the caller receives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    /// Every object, just as it is written.
    Everything,
    /// Only the objects that affect scheduling, pruned to the fields that do.
    WhatSchedulingReads,
}

struct Reader<F> {
    keep: Keep,
    /// The function that receives each object that is kept.
    on_object: F,
    omissions: Omissions,
    faults: Faults,
    memory: MemoryGuard,
    objects_read: usize,
    /// The name of the file that is being read, if it was found in a folder.
    file_of_folder: Option<String>,
}

/// Lists the files of a dump. Each path is a file, or a folder of manifests.
pub(crate) fn files_of(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let before = files.len();
        if path.is_dir() {
            files.extend(manifest_files(path, Links::Follow)?);
        } else {
            files.push(path.clone());
        }
        if files.len() == before {
            return Err(Error::input(format!(
                "{}: holds no .yaml, .yml or .json file; check the path",
                path.display()
            )));
        }
    }
    Ok(files)
}

/// Calls `on_object` with each object that is kept, in the order in which they are written. Returns
/// counts of what was skipped.
pub(crate) fn read_objects(
    manifests: Manifests<'_>,
    keep: Keep,
    on_object: impl FnMut(Document) -> Result<()>,
) -> Result<Omissions> {
    let mut reader = Reader::new(keep, on_object);
    let outcome = match manifests {
        Manifests::Paths(paths) => reader.read_paths(paths),
        Manifests::File(source) => reader.read_file(&source),
        Manifests::FileOfFolder(source) => {
            reader.file_of_folder = Some(source.name.clone());
            reader.read_file(&source)
        }
        Manifests::Inline(document) => reader.read_document(document),
    };
    reader
        .faults
        .finish_with(outcome.map(|()| reader.omissions))
}

impl<F: FnMut(Document) -> Result<()>> Reader<F> {
    fn new(keep: Keep, on_object: F) -> Self {
        Self {
            keep,
            on_object,
            omissions: Omissions::default(),
            faults: Faults::default(),
            memory: MemoryGuard::new(),
            objects_read: 0,
            file_of_folder: None,
        }
    }

    /// Reads each file in turn. A fault in one file does not keep the next from being read.
    fn read_paths(&mut self, paths: &[PathBuf]) -> Result<()> {
        for file in files_of(paths)? {
            self.file_of_folder = (!paths.contains(&file)).then(|| file.display().to_string());
            let outcome = Source::read(&file).and_then(|source| self.read_file(&source));
            self.faults.ok_or_record(outcome);
        }
        Ok(())
    }

    fn read_file(&mut self, source: &Arc<Source>) -> Result<()> {
        for section in sections(source)? {
            // Splitting saves memory only if most of each object is dropped before the next is
            // parsed.
            let is_worth_splitting =
                self.keep == Keep::WhatSchedulingReads && section.text.len() > MAX_UNSPLIT_BYTES;
            if is_worth_splitting && can_split(&section) {
                self.read_split(&section)?;
            } else {
                self.read_whole(&section)?;
            }
        }
        Ok(())
    }

    fn read_whole(&mut self, source: &Arc<Source>) -> Result<()> {
        for document in source.documents()? {
            self.read_document(document)?;
        }
        Ok(())
    }

    fn read_document(&mut self, document: Document) -> Result<()> {
        document.check_version(VERSION_FIELD, VERSION)?;
        self.omissions.version_clues.observe(&document.value);
        let objects = match self.keep {
            Keep::Everything => manifests_in(vec![document]).into_iter().map(Ok).collect(),
            Keep::WhatSchedulingReads => prune_all(document, &mut self.omissions),
        };
        self.emit(objects)
    }

    /// Passes objects to `on_object`. This fails only if memory is running out. Errors in objects
    /// are collected, to be reported together.
    fn emit(&mut self, objects: Vec<Result<Document>>) -> Result<()> {
        for document in objects {
            if self.faults.is_full() {
                break;
            }
            let Some(document) = self.faults.ok_or_record(document) else {
                continue;
            };
            if !has_kind(&document) {
                self.take_stranger(&document);
                continue;
            }
            if let Err(bound) = self.memory.count(1) {
                let fix = "load fewer objects, or give schedbench more memory";
                let count = self.objects_read;
                return Err(document.place.error(format!(
                    "memory is running out after {count} objects: {bound}; {fix}"
                )));
            }
            self.objects_read += 1;
            self.faults.ok_or_record((self.on_object)(document));
        }
        Ok(())
    }

    /// Takes a value that has no `kind`. It is passed over only if it is in a folder, and bears no
    /// likeness to an object or a list. A kind is never guessed.
    fn take_stranger(&mut self, document: &Document) {
        let value = &document.value;
        let is_list = value.get("items").is_some()
            && (value.get("apiVersion").is_some() || value["items"][0].get("metadata").is_some());
        let problem = if is_list {
            // kubectl prints a list's `kind` after its items.
            "this list has no `kind`, so the file may be cut off; dump it again"
        } else if value["metadata"].is_object() {
            "this object has no `kind`, which some support archives and simulators leave out; add \
             `apiVersion` and `kind` to each object, or put those of one kind in a list such as \
             {kind: PodList, items: [...]}"
        } else if let Some(file) = &self.file_of_folder {
            return self.omissions.note_file(file);
        } else {
            "this is not a Kubernetes object; give it `apiVersion` and `kind`, or leave it out"
        };
        self.faults.add(&document.place, problem);
    }

    /// Splits a file into its objects, which several threads parse and prune.
    fn read_split(&mut self, source: &Source) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let batch_size = ITEMS_PER_THREAD * cores.min(MAX_THREADS);
        split(source, |document| {
            self.read_in_batches(document, batch_size, &source.name)
        })
    }

    fn read_in_batches(
        &mut self,
        document: SplitDocument<'_>,
        batch_size: usize,
        file: &str,
    ) -> Result<()> {
        let SplitDocument { head, items } = document;
        let list_kind = head.value["kind"].as_str().unwrap_or("");
        let item_kind = list_kind.strip_suffix("List").map(str::to_owned);
        if !head.value.is_null() {
            self.read_document(head)?;
        }
        for batch in items.chunks(batch_size) {
            if self.faults.is_full() {
                break;
            }
            for pruned in prune_in_parallel(batch, item_kind.as_deref(), file) {
                self.omissions.absorb(pruned.omissions);
                self.emit(pruned.objects)?;
            }
        }
        Ok(())
    }
}

fn has_kind(document: &Document) -> bool {
    document.value["kind"]
        .as_str()
        .is_some_and(|kind| !kind.is_empty())
}

/// Prunes the object that a document holds, or each object if it is a list. A value without a kind
/// is left as it is.
fn prune_all(document: Document, omissions: &mut Omissions) -> Vec<Result<Document>> {
    let mut kept = Vec::new();
    for object in manifests_in(vec![document]) {
        if has_kind(&object) {
            kept.extend(omissions.prune(object).map(Ok));
        } else {
            kept.push(Ok(object));
        }
    }
    kept
}

/// The result of one thread's parsing and pruning.
#[derive(Default)]
struct PrunedItems {
    objects: Vec<Result<Document>>,
    omissions: Omissions,
}

/// Divides `items` among threads, and returns their results in the order of the items.
fn prune_in_parallel(items: &[Piece<'_>], item_kind: Option<&str>, file: &str) -> Vec<PrunedItems> {
    std::thread::scope(|scope| {
        let mut workers = Vec::new();
        for chunk in items.chunks(ITEMS_PER_THREAD) {
            workers.push(scope.spawn(move || prune_items(chunk, item_kind, file)));
        }
        let results = workers.into_iter().map(|worker| worker.join());
        results
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// Parses and prunes the items of a list. An item without a kind gets `item_kind`, which is `Pod`
/// in a PodList. The work stops at an item that cannot be parsed, since finding its line is slow.
fn prune_items(items: &[Piece<'_>], item_kind: Option<&str>, file: &str) -> PrunedItems {
    let mut pruned = PrunedItems::default();
    for item in items {
        let mut document = match item.parse(file) {
            Ok(document) => document,
            Err(error) => {
                pruned.objects.push(Err(error));
                break;
            }
        };
        // A YAML item is parsed with its dash, and so comes as a list of one.
        if let Value::Array(list) = &mut document.value
            && list.len() == 1
        {
            document.value = list.remove(0);
        }
        if let (Some(kind), Value::Object(fields)) = (item_kind, &mut document.value) {
            fields.entry("kind").or_insert_with(|| kind.into());
        }
        let objects = prune_all(document, &mut pruned.omissions);
        pruned.objects.extend(objects);
    }
    pruned
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    enum Parsing {
        Whole,
        Split,
    }

    fn read(text: &str, parsing: Parsing) -> Result<Vec<Value>> {
        read_with_warnings(text, parsing).map(|(values, _)| values)
    }

    fn read_with_warnings(text: &str, parsing: Parsing) -> Result<(Vec<Value>, Vec<String>)> {
        let source = Source::new("dump", text);
        let mut values = Vec::new();
        let on_object = |document: Document| {
            values.push(document.value);
            Ok(())
        };
        let mut reader = Reader::new(Keep::WhatSchedulingReads, on_object);
        let outcome = match parsing {
            Parsing::Whole => reader.read_whole(&source),
            Parsing::Split => reader.read_split(&source),
        };
        let messages = reader
            .omissions
            .messages()
            .map(|(_, message)| message)
            .collect();
        reader
            .faults
            .finish_with(outcome)
            .map(|()| (values, messages))
    }

    #[test]
    fn a_split_file_reads_as_a_whole_one() {
        let node = |name| format!(r#"{{"kind": "Node", "metadata": {{"name": "{name}"}}}}"#);
        let [a, b] = ["a", "b"].map(node);
        let [bare_a, bare_b] = ["a", "b"].map(|name| json!({"metadata": {"name": name}}));
        let block = "- kind: Node\n  metadata:\n    annotations:\n      note: |\n        - kind: \
                     Pod\n\n        ---\n    name: a\n# next\n-\n  kind: Node\n  metadata: {name: \
                     b}\n";
        let indented: String = block.lines().map(|line| format!("  {line}\r\n")).collect();
        for text in [
            format!(r#"{{"items": [{a}, {b}], "kind": "List"}}"#),
            format!("[{a},\n{b}]"),
            format!("{a}\n{b}"),
            format!(r#"{{"kind": "NodeList", "items": [{bare_a}, {bare_b}]}}"#),
            format!("apiVersion: v1\nitems:\n{block}kind: List\n"),
            format!("kind: List\r\nitems:\r\n{indented}"),
            format!("%YAML 1.2\n---\nkind: List\nitems:\n{block}...\n"),
            format!("--- {a}\n--- {b}\n"),
            format!("--- {a}\r--- {b}\r"),
            format!("kind: List\nitems:\n{block}").replace('\n', "\r"),
            format!(
                "---\nkind: List\nitems:\n- {a}\n--- # second\nkind: Node\nmetadata: {{name: \
                 b}}\n---\n"
            ),
        ] {
            let whole = read(&text, Parsing::Whole).unwrap();
            assert_eq!(whole.len(), 2, "{text}");
            assert_eq!(read(&text, Parsing::Split).unwrap(), whole, "{text}");
        }
    }

    #[test]
    fn a_repeated_key_is_refused_whether_or_not_the_file_is_split() {
        let text = "[\n{\"kind\": \"Node\", \"metadata\": {\"name\": \"a\", \"name\": \"b\"}}]";
        for parsing in [Parsing::Whole, Parsing::Split] {
            let fault = read(text, parsing).unwrap_err().to_string();
            assert!(
                fault.starts_with("dump:2:") && fault.contains("`name`"),
                "{fault}"
            );
        }
    }

    #[test]
    fn a_file_with_an_alias_is_not_split() {
        let splits = |text| can_split(&Source::new("dump", text));
        assert!(!splits(
            "items:\n- {spec: &usual {a: 1}}\n- {spec: *usual}\n"
        ));
        assert!(splits("items:\n- {run: 'a && ls *b', key: '*'}\n"));
    }

    #[test]
    fn a_slip_is_named_even_among_fields_that_are_dropped_in_silence() {
        let text = "{kind: PriorityClass, vaule: 1, description: a, metadata: {name: a, \
                    namepsace: b, generation: 1}}";
        let expected = "passed over unknown fields: namepsace (1; did you mean `namespace`?), \
                        vaule (1; did you mean `value`?)";
        assert_eq!(
            read_with_warnings(text, Parsing::Whole).unwrap().1,
            [expected]
        );
    }

    #[test]
    fn faults_of_a_split_file_have_their_lines() {
        let fault = |text| read(text, Parsing::Split).unwrap_err().to_string();
        assert!(
            fault("kind: List\nitems:\n- kind: Node\n- kind: Node\n  a: b: c\n")
                .starts_with("dump:5:")
        );
        assert!(
            fault("{\"kind\": \"List\", \"items\": [\n{\"kind\": \"Node\"},\n{}]}")
                .starts_with("dump:3: this is not")
        );
        assert!(fault("apiVersion: v1\nitems:\n- kind: Node\n").contains("cut off"));
        assert!(fault("{\"items\": [{\"kind\": \"Node\"},").contains("cut off"));
    }
}
