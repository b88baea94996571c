apiVersion: schedbench/v1
kind: Scenario
name: full-cluster
description: Pods wait behind a full cluster, and each pod that finishes sends them all round again.
labels: [speed]
params: {nodes: 5000, pending: 10000, finishing: 2000}
steps:
  - nodes: {name: node, count: $nodes, zones: 3}
  - pods: {name: running, count: $nodes, requests: {cpu: 4, memory: 1Gi}}
  - window:
      name: backlog
      steps:
        - pods: {name: waiting, count: $pending, requests: {cpu: 4, memory: 1Gi}, wait: none}
        - delete: {pods: running, count: $finishing, rate: 1, force: true}
