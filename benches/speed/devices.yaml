apiVersion: schedbench/v1
kind: Scenario
name: one-claim
description: Pods that each claim one device, on nodes of 8.
params: {nodes: 5000, devices: 8, pods: 20000, count: 1}
steps:
  - nodes:
      name: node
      count: $nodes
      capacity: {cpu: 64, memory: 256Gi}
      devices: {driver: gpu.example.com, count: $devices, attributes: {model: h100}}
  - pods:
      name: pod
      count: $pods
      requests: {cpu: 100m, memory: 500Mi}
      claims: {class: gpu.example.com, count: $count}
