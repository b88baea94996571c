apiVersion: schedbench/v1
kind: Scenario
name: many-deployments
description: A thousand Deployments scale up at once, interleaved, each with default spreading.
labels: [speed]
params: {nodes: 5000, deployments: 1000, pods: 50000}
steps:
  - nodes: {name: node, count: $nodes, zones: 3}
  - pods: {name: app, count: $pods, deployments: $deployments, requests: {cpu: 100m, memory: 500Mi}, measure: true}
