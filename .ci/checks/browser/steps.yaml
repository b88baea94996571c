# The runs of this scenario can be made to warn, to fail a gate, to time out and to last a day.
apiVersion: schedbench/v1
kind: Scenario
name: SchedulingWithAVeryLongNameAndNoSpaces/5000Nodes_50000Pods_QueueingHintsEnabled_AsyncAPICallsEnabled
params: {nodes: 20, early: 0, delay: 1ms, pause: 0s, wait: settled, unscheduled: 0}
extenders:
  - {name: idle, verbs: [filter], managedResources: [{name: example.com/none}]}
  - {name: slow, verbs: [filter], nodeCacheCapable: true, delay: $delay}
steps:
  - nodes: {name: worker, count: $nodes, zones: 2, capacity: {cpu: 8}}
  - pods: {name: early, count: $early, wait: none}
  - pods: {name: web, count: 100, requests: {cpu: {uniform: [500m, 1]}}, measure: true, wait: $wait, timeout: 5s}
  - sleep: $pause
expect:
  - {metric: pods.unscheduled, max: $unscheduled}
