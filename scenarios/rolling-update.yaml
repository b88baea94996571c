apiVersion: schedbench/v1
kind: Scenario
name: rolling-update
description: A Deployment that is spread over zones rolls out a new revision.
params: {nodes: 300, replicas: 900}
steps:
  - nodes: {name: node, count: $nodes, zones: 3}
  - pods:
      name: web
      count: $replicas
      deployments: 1
      requests: {cpu: 500m, memory: 1Gi}
      # Without matchLabelKeys the old pods count too, and the rollout can end skewed.
      spread: {by: zone, maxSkew: 1, matchLabelKeys: [pod-template-hash]}
      gracePeriod: 2s
  - rollingUpdate: {pods: web, maxSurge: 10%, maxUnavailable: 0, requests: {cpu: 600m}, measure: true}
expect:
  - {metric: pods.unscheduled, max: 0}
