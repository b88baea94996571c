apiVersion: schedbench/v1
kind: Scenario
description: An extender that takes 2 ms a call, and is sent names or, with --set cached=false, Node objects of 2 KiB.
params: {cached: true, pods: 600}
extenders:
  - {name: advisor, verbs: [filter, prioritize], nodeCacheCapable: $cached, delay: 2ms, reject: {share: 0.2}}
steps:
  - nodes: {name: node, count: 1000, zones: 3, padding: 2Ki}
  - pods: {name: app, count: $pods, requests: {cpu: 100m, memory: 500Mi}, measure: true}
