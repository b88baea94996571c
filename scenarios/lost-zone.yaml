apiVersion: schedbench/v1
kind: Scenario
name: lost-zone
description: The nodes of one zone fail for good. Their pods are evicted, and the Deployments replace them elsewhere.
params: {nodes: 30, pods: 180, spread: ScheduleAnyway}
steps:
  - nodes: {name: node, count: $nodes, zones: [east, west, north]}
  - pods:
      name: web
      count: $pods
      deployments: 6
      requests: {cpu: 250m, memory: 1Gi}
      # With DoNotSchedule the dead zone still counts as the emptiest, and the replacements stay pending.
      spread: {by: zone, maxSkew: 1, whenUnsatisfiable: $spread}
      startup: 20s
  - outage: {nodes: node, zone: north, measure: true}
expect:
  - {metric: availability.workloadsDown, max: 0}
  - {metric: availability.recoveryTime, max: 10m}
