apiVersion: schedbench/v1
kind: Scenario
name: plain
description: Identical small pods on identical nodes. It is the baseline for the other scenarios.
params: {nodes: 5000, pods: 10000}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 4, memory: 32Gi}, zones: 3}
  - pods: {name: plain, count: $pods, requests: {cpu: 100m, memory: 500Mi}, measure: true}
expect:
  - {metric: pods.unscheduled, max: 0}
