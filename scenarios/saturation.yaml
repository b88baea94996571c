apiVersion: schedbench/v1
kind: Scenario
name: saturation
description: Short jobs arrive faster and faster. Latency climbs once they outrun the scheduler.
params: {nodes: 1000, pods: 12000, peak: 800}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 16}, zones: 3}
  - pods:
      name: job
      count: $pods
      requests: {cpu: {choice: [500m, 1, 2]}, memory: 1Gi}
      arrival: {ramp: {from: 0, to: $peak, over: 30s}}
      lifetime: {logNormal: [5s, 60s]}
      measure: true
