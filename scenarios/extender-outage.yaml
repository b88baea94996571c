apiVersion: schedbench/v1
kind: Scenario
name: extender-outage
description: >
  An extender is down from 10 s to 25 s while pods keep arriving. Its pods fail, back off and recover. Try
  --set ignorable=true, and --set hangs=true, which also holds up the pods that never reach it.
labels: [extender]
params: {nodes: 200, ignorable: false, hangs: false}
extenders:
  - name: licences
    verbs: [filter]
    nodeCacheCapable: true
    ignorable: $ignorable
    httpTimeout: 2s
    managedResources: [{name: example.com/licence, ignoredByScheduler: true}]
    delay: {logNormal: [1ms, 5ms]}
    outage: {from: 10s, until: 25s, hangs: $hangs}
steps:
  - nodes: {name: worker, count: $nodes, capacity: {cpu: 16, memory: 64Gi}, zones: 3}
  - window:
      name: outage
      steps:
        - pods: {name: bystander, count: 800, requests: {cpu: 500m}, arrival: {constant: 20}, wait: none}
        - pods:
            name: licensed
            count: 800
            requests: {cpu: 500m, example.com/licence: 1}
            arrival: {constant: 20}
            wait: bound
expect:
  - {metric: pods.unscheduled, max: 0}
