apiVersion: schedbench/v1
kind: Scenario
name: topology-spread
description: Replicas must spread over zones, and prefer to spread over racks.
params: {nodes: 1000, pods: 3000}
steps:
  - nodes: {name: node, count: $nodes, zones: 3, racks: 10}
  - pods:
      name: web
      count: $pods
      requests: {cpu: 250m, memory: 512Mi}
      spread:
        - {by: zone, maxSkew: 1}
        - {by: rack, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}
      measure: true
expect:
  - {metric: pods.unscheduled, max: 0}
