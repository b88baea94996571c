apiVersion: schedbench/v1
kind: Scenario
name: extender-node-cache
description: >
  What `nodeCacheCapable` saves as a cluster grows. Two extenders differ only in that setting, and each has its own
  pods, which are measured at three cluster sizes.
labels: [extender]
params: {pods: 200, padding: 12Ki, delayPerMiB: 15ms}
extenders:
  - name: names-only
    verbs: [filter, prioritize]
    nodeCacheCapable: true
    managedResources: [{name: example.com/cached, ignoredByScheduler: true}]
    delay: 500us
    delayPerMiB: $delayPerMiB
  - name: whole-nodes
    verbs: [filter, prioritize]
    managedResources: [{name: example.com/uncached, ignoredByScheduler: true}]
    delay: 500us
    delayPerMiB: $delayPerMiB
steps:
  - nodes: {name: first, count: 100, capacity: {cpu: 16}, padding: $padding}
  - pods: {name: cached-100, count: $pods, requests: &cached {cpu: 100m, example.com/cached: 1}, measure: true}
  - pods: {name: uncached-100, count: $pods, requests: &uncached {cpu: 100m, example.com/uncached: 1}, measure: true}
  - nodes: {name: second, count: 400, capacity: {cpu: 16}, padding: $padding}
  - pods: {name: cached-500, count: $pods, requests: *cached, measure: true}
  - pods: {name: uncached-500, count: $pods, requests: *uncached, measure: true}
  - nodes: {name: third, count: 4500, capacity: {cpu: 16}, padding: $padding}
  - pods: {name: cached-5000, count: $pods, requests: *cached, measure: true}
  - pods: {name: uncached-5000, count: $pods, requests: *uncached, measure: true}
expect:
  - {metric: pods.unscheduled, max: 0}
