apiVersion: schedbench/v1
kind: Scenario
description: Pods that arrive at random, or all at once by default, at a scheduler whose client may be limited.
params: {arrival: burst, pods: 2500, qps: -1}
scheduler: {clientConnection: {qps: $qps, burst: 10}}
steps:
  - nodes: {name: node, count: 2000, zones: 3}
  - pods: {name: app, count: $pods, requests: {cpu: 100m, memory: 500Mi}, arrival: $arrival, measure: true}
