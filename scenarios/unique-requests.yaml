apiVersion: schedbench/v1
kind: Scenario
name: unique-requests
description: No two pods request the same, so no answer can be reused. With --set full=4750, 95% of the nodes are full.
labels: [speed]
params: {nodes: 5000, pods: 10000, full: 0}
steps:
  - nodes: {name: node, count: $nodes, zones: 3}
  - pods: {name: filler, count: $full, requests: {cpu: 4, memory: 1Gi}}
  - pods:
      name: unique
      count: $pods
      requests: {cpu: {uniform: [10m, 100m], step: 1m}, memory: {uniform: [64Mi, 512Mi], step: 1}}
      measure: true
