//! Makes a node of each row of a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::column::{Column, ColumnsByKey, read_optional};
use super::layout::Layout;
use super::table::{Row, Table};
use super::{GPU, GPU_MILLI, GPU_MODEL_LABEL, THOUSANDTHS_PER_GPU, cells};
use crate::base::{Error, Result, Warnings};
use crate::input::{Decoding, Document, Faults};
use crate::k8s::names::{HOSTNAME, PLATFORM_LABELS, ZONE};
use crate::k8s::{Labels, NodeTemplate, Quantity, ResourceList};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::spec::TraceSpec;

/// Every node must state how much it has of these.
const REQUIRED_RESOURCES: [&str; 2] = ["cpu", "memory"];
/// The kubelet's default limit on a node's pods.
const DEFAULT_MAX_PODS: Quantity = Quantity::from_units(110);

pub(crate) fn read_nodes(
    table: &Table,
    spec: &TraceSpec,
    warnings: &mut Warnings,
) -> Result<Vec<Arc<NodeTemplate>>> {
    let columns = NodeColumns::find(table, warnings)?;
    let mut nodes = Vec::new();
    let mut names = BTreeSet::new();
    let mut faults = Faults::default();
    let mut memory_watch = MemoryWatch::for_items(table.rows.len(), "nodes");
    for (index, row) in table.rows.iter().enumerate() {
        memory_watch
            .add_one()
            .map_err(|problem| Error::input(format!("{}: {problem}", table.name)))?;
        if let Some(node) = faults.ok_or_record(columns.node(row, index, spec)) {
            let name = &node.node.metadata.name;
            if !names.insert(name.clone()) {
                faults.add(
                    &node.place,
                    format_args!("`{name}` is listed twice; keep one"),
                );
            }
            nodes.push(node);
        } else if faults.is_full() {
            break;
        }
    }
    faults.finish_with(Ok(nodes))
}

struct NodeColumns<'a> {
    table: &'a Table,
    name: Option<Column<'a>>,
    capacity: ColumnsByKey<'a>,
    labels: ColumnsByKey<'a>,
}

impl<'a> NodeColumns<'a> {
    fn find(table: &'a Table, warnings: &mut Warnings) -> Result<Self> {
        let mut layout = Layout::of(table);
        let name = layout.take_named(&["name", "sn"]);
        let mut capacity = ColumnsByKey::new();
        for (column, resource) in [("gpu", GPU), ("pods", "pods")] {
            if let Some(column) = layout.take_named(&[column]) {
                capacity.insert(resource.to_owned(), column);
            }
        }
        let mut labels = ColumnsByKey::new();
        for (column, key) in [("model", GPU_MODEL_LABEL), ("zone", ZONE)] {
            if let Some(column) = layout.take_named(&[column]) {
                labels.insert(key.to_owned(), column);
            }
        }
        layout.take_resources("capacity.", &mut capacity);
        layout.take_labels(&mut labels);
        let has_column = |resource: &&str| capacity.contains_key(*resource);
        if !REQUIRED_RESOURCES.iter().all(has_column) {
            let fix = "a table of nodes needs the columns `cpu` or `cpu_milli`, and `memory` or \
                       `memory_mib`, named in its header";
            return Err(Error::input(format!("{}: {fix}", table.name)));
        }
        layout.warn_of_unread(&[], warnings);
        Ok(Self {
            table,
            name,
            capacity,
            labels,
        })
    }

    /// Makes the node of the row with this index. A row without a name is named after the index.
    fn node(&self, row: &Row, index: usize, spec: &TraceSpec) -> Result<Arc<NodeTemplate>> {
        self.table.check(row)?;
        let mut faults = Faults::default();
        let name = faults
            .ok_or_record(read_optional(&self.name, row, cells::label_value))
            .flatten()
            .unwrap_or_else(|| format!("{}-{index}", spec.name));
        let capacity = self.capacity(row, spec, &mut faults);
        let mut labels = Labels::from([(HOSTNAME.to_owned(), name.clone())]);
        labels.extend(PLATFORM_LABELS.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for (key, column) in &self.labels {
            if let Some(value) = faults
                .ok_or_record(column.read(row, cells::label_value))
                .flatten()
            {
                labels.insert(key.clone(), value);
            }
        }
        faults.finish()?;
        let value = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {},
            "status": {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        let place = self.table.place(row.line);
        NodeTemplate::decode(Document { value, place }, Decoding::Strict)
    }

    fn capacity(&self, row: &Row, spec: &TraceSpec, faults: &mut Faults) -> ResourceList {
        let mut capacity = ResourceList::from([("pods".to_owned(), DEFAULT_MAX_PODS)]);
        for (resource, column) in &self.capacity {
            match column.read(row, cells::quantity) {
                Ok(Some(amount)) => {
                    capacity.insert(resource.clone(), amount);
                }
                Ok(None) if REQUIRED_RESOURCES.contains(&resource.as_str()) => {
                    faults.add(&column.place(row), "is empty; say how much the node has");
                }
                Ok(None) => {}
                Err(error) => faults.push(error),
            }
        }
        // A real node without GPUs does not list the resource at all.
        capacity.retain(|resource, amount| resource != GPU || *amount > Quantity::ZERO);
        if spec.share_gpus
            && let Some(gpus) = capacity.get(GPU)
        {
            let thousandths = Quantity::from_millis(gpus.millis() * THOUSANDTHS_PER_GPU);
            capacity.insert(GPU_MILLI.to_owned(), thousandths);
        }
        capacity
    }
}
