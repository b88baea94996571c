apiVersion: schedbench/v1
kind: Scenario
name: zone-outage
description: One zone is cordoned for a while. A hard spread constraint keeps new replicas pending until it is back.
params: {nodes: 300, pods: 900, replacements: 300}
steps:
  - nodes: {name: node, count: $nodes, zones: [east, west, north]}
  - pods: {name: survivor, count: $pods, labels: {app: web}, nodeAffinity: {key: zone, notIn: [north]}, requests: {cpu: 500m}}
  - patch: {nodes: node, selector: {topology.kubernetes.io/zone: north}, merge: {spec: {unschedulable: true}}}
  - window:
      name: outage
      steps:
        - pods:
            name: replacement
            count: $replacements
            labels: {app: web}
            requests: {cpu: 500m}
            spread: {by: zone, maxSkew: 1, selector: {app: web}}
        - sleep: 20s
        - patch: {nodes: node, selector: {topology.kubernetes.io/zone: north}, merge: {spec: {unschedulable: null}}}
expect:
  - {metric: pods.unscheduled, max: 0}
  - {metric: latency.p50, min: 20s}
