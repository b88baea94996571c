apiVersion: schedbench/v1
kind: Scenario
name: gangs
description: Gangs that all fit, of 9,000 pods in all.
params: {nodes: 5000, jobs: 1000, size: 9}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 8}}
  - jobs:
      name: train
      count: $jobs
      size: $size
      requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
