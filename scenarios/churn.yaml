apiVersion: schedbench/v1
kind: Scenario
name: churn
description: Pods and nodes are replaced without a pause. With --set duration=24h it shows that memory stays flat.
params: {nodes: 500, pods: 5000, duration: 1m}
steps:
  - nodes: {name: node, count: $nodes, zones: 3}
  - pods: {name: web, count: $pods, deployments: 50, requests: {cpu: 200m, memory: 512Mi}, gracePeriod: 5s}
  - churn: {nodes: node, every: 20s}
  - churn: {pods: web, every: 500ms, count: 10, for: $duration, measure: true}
