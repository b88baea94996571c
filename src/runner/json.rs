//! The layout of the JSON files that we write.

use std::io::Write;

use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::ser::{Formatter, PrettyFormatter};

use crate::model::results::{ResultsFile, RunRecord};
use crate::model::{Error, Result};

/// Indents objects but keeps lists on a line, as timelines and heat maps hold thousands of numbers.
#[derive(Default)]
struct Layout(PrettyFormatter<'static>);

impl Formatter for Layout {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.begin_object(writer)
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.end_object(writer)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        self.0.begin_object_key(writer, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.begin_object_value(writer)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.end_object_value(writer)
    }
}

/// Holds only one run as a `Value` at a time, since that is some twenty times the size of its text.
struct RunByRun<'a>(&'a ResultsFile);

struct Runs<'a>(&'a [RunRecord]);

impl Serialize for RunByRun<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ResultsFile { schema_version, runs, refused, shard } = self.0;
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("schemaVersion", schema_version)?;
        fields.serialize_entry("runs", &Runs(runs))?;
        fields.serialize_entry("refused", refused)?;
        shard.iter().try_for_each(|shard| fields.serialize_entry("shard", shard))?;
        fields.end()
    }
}

impl Serialize for Runs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        for run in self.0 {
            list.serialize_element(&serde_json::to_value(run).map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

pub(super) fn results_to_json(results: &ResultsFile) -> Result<Vec<u8>> {
    laid_out(&RunByRun(results))
}

/// By way of `Value`, so that each type's serializer is compiled only once.
pub(crate) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    laid_out(&serde_json::to_value(value).map_err(|error| Error::run(error.to_string()))?)
}

fn laid_out(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    let written = value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, Layout::default()));
    written.map_err(|error| Error::run(error.to_string()))?;
    json.push(b'\n');
    Ok(json)
}
