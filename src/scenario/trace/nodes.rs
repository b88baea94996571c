//! Makes a node of each row of a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::column::{Column, ColumnsByKey, read_optional};
use super::layout::Layout;
use super::table::{Row, Table};
use super::{GPU, GPU_MILLI, GPU_MODEL_LABEL, THOUSANDTHS_PER_GPU, cells};
use crate::base::{Error, Result, Warnings};
use crate::input::{Decoding, Document, Faults, Place};
use crate::k8s::names::{HOSTNAME, PLATFORM_LABELS, ZONE, check_label_key, check_resource_name};
use crate::k8s::{Labels, NodeTemplate, Quantity, ResourceList};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::spec::TraceSpec;

/// Every node must state how much it has of these.
const REQUIRED_RESOURCES: [&str; 2] = ["cpu", "memory"];
/// The kubelet's default limit on a node's pods.
const DEFAULT_MAX_PODS: Quantity = Quantity::from_units(110);

/// Reads the nodes of the trace step at `place`.
pub(crate) fn read_nodes(
    table: &Table,
    spec: &TraceSpec,
    place: &Place,
    warnings: &mut Warnings,
) -> Result<Vec<Arc<NodeTemplate>>> {
    let columns = NodeColumns::find(table, spec, place, warnings)?;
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
    /// What a node has of the resources that its row does not state.
    usual_capacity: ResourceList,
    labels: ColumnsByKey<'a>,
}

impl<'a> NodeColumns<'a> {
    fn find(
        table: &'a Table,
        spec: &TraceSpec,
        step: &Place,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut layout = Layout::of(table);
        let mut faults = Faults::default();
        let mapping = spec.node_columns.clone().unwrap_or_default();
        let place = step.key("nodeColumns");
        let mut capacity = layout.take_by_key(
            &mapping.capacity,
            check_resource_name,
            &place.key("capacity"),
            &mut faults,
        );
        let mut labels = layout.take_by_key(
            &mapping.labels,
            check_label_key,
            &place.key("labels"),
            &mut faults,
        );
        let name = match &mapping.name {
            Some(name) => faults.ok_or_record(layout.take_mapped(name, &place.key("name"))),
            None => layout.take_named(&["name", "sn"]),
        };
        for (column, resource) in [("gpu", GPU), ("pods", "pods")] {
            if !capacity.contains_key(resource)
                && let Some(column) = layout.take_named(&[column])
            {
                capacity.insert(resource.to_owned(), column);
            }
        }
        for (column, key) in [("model", GPU_MODEL_LABEL), ("zone", ZONE)] {
            if !labels.contains_key(key)
                && let Some(column) = layout.take_named(&[column])
            {
                labels.insert(key.to_owned(), column);
            }
        }
        layout.take_resources("capacity.", &mut capacity);
        layout.take_labels(&mut labels);
        for column in capacity.values_mut() {
            faults.ok_or_record(column.expect_numbers());
        }
        let usual_capacity = usual_capacity(spec, &step.key("nodeCapacity"), &mut faults);
        faults.finish()?;
        for resource in REQUIRED_RESOURCES {
            if !capacity.contains_key(resource) && !usual_capacity.contains_key(resource) {
                return Err(Error::input(format!(
                    "{}: a table of nodes needs a column `{resource}`; map one, like `nodeColumns: \
                     {{capacity: {{{resource}: COLUMN}}}}`, or give all nodes the same, like \
                     `nodeCapacity: {{{resource}: AMOUNT}}`",
                    table.name
                )));
            }
        }
        layout.warn_of_unread(&[], warnings);
        Ok(Self {
            table,
            name,
            capacity,
            usual_capacity,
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
        let mut capacity = self.usual_capacity.clone();
        for (resource, column) in &self.capacity {
            match column.read(row, |cell, unit| cells::amount(resource, cell, unit)) {
                Ok(Some(amount)) => {
                    capacity.insert(resource.clone(), amount);
                }
                Ok(None)
                    if REQUIRED_RESOURCES.contains(&resource.as_str())
                        && !capacity.contains_key(resource) =>
                {
                    faults.add(&column.place(row), "is empty; say how much the node has");
                }
                Ok(None) => {}
                Err(error) => faults.push(error),
            }
        }
        // A real node without GPUs does not list the resource at all.
        capacity.retain(|resource, amount| resource != GPU || *amount > Quantity::ZERO);
        if spec.share_gpus == Some(true)
            && let Some(gpus) = capacity.get(GPU)
        {
            let thousandths = Quantity::from_millis(gpus.millis() * THOUSANDTHS_PER_GPU);
            capacity.insert(GPU_MILLI.to_owned(), thousandths);
        }
        capacity
    }
}

fn usual_capacity(spec: &TraceSpec, place: &Place, faults: &mut Faults) -> ResourceList {
    let mut capacity = ResourceList::from([("pods".to_owned(), DEFAULT_MAX_PODS)]);
    for (resource, amount) in &spec.node_capacity {
        let checked = check_resource_name(resource).and_then(|()| amount.value());
        if let Some(amount) = faults.at(&place.key(resource.clone()), checked) {
            capacity.insert(resource.clone(), amount);
        }
    }
    capacity
}
