apiVersion: schedbench/v1
kind: Scenario
name: preemption
description: Urgent pods arrive on a full cluster, and wait for their victims to shut down.
params: {nodes: 200, batch: 800, urgent: 100, urgentCpu: 2, grace: 5s}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 4}}
  - pods: {name: batch, count: $batch, requests: {cpu: 1}, priority: 0, gracePeriod: $grace}
  - pods: {name: urgent, count: $urgent, requests: {cpu: $urgentCpu}, priority: 1000, arrival: {poisson: 10}, measure: true}
expect:
  - {metric: pods.unscheduled, max: 0}
  - {metric: latency.p99, max: 15s}
