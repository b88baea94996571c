apiVersion: schedbench/v1
kind: Scenario
name: pod-affinity
description: Caches keep off each other's nodes, and their clients follow them.
params: {nodes: 1000, caches: 300, clients: 2000}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 8}, zones: 3}
  - pods:
      name: cache
      count: $caches
      requests: {cpu: 1, memory: 8Gi}
      antiAffinity: {by: node}
      measure: true
  - pods:
      name: client
      count: $clients
      requests: {cpu: 250m, memory: 256Mi}
      affinity:
        - {by: zone, pods: cache}
        - {by: node, pods: cache, weight: 50}
      measure: true
expect:
  - {metric: pods.unscheduled, max: 0}
