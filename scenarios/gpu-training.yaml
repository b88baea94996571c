apiVersion: schedbench/v1
kind: Scenario
name: gpu-training
description: Trainers compete for an extended resource on a mix of node types.
params: {nodes: 1000, pods: 2000}
steps:
  - nodes:
      name: node
      count: $nodes
      capacity: {cpu: 64, memory: 256Gi, ephemeral-storage: 1Ti}
      zones: 3
      mix:
        - {weight: 5}
        - {weight: 3, capacity: {nvidia.com/gpu: 4}, labels: {gpu: small}}
        - {weight: 2, capacity: {nvidia.com/gpu: 8, hugepages-1Gi: 16Gi}, labels: {gpu: large}}
  - pods:
      name: trainer
      count: $pods
      requests: {cpu: 2, memory: {uniform: [4Gi, 16Gi], step: 4Gi}, ephemeral-storage: 20Gi}
      mix:
        - {weight: 9, requests: {nvidia.com/gpu: 1}}
        - {weight: 1, requests: {nvidia.com/gpu: 2, hugepages-1Gi: 2Gi}, priority: 10}
      nodeAffinity: {key: gpu, in: [large], weight: 20}
      measure: true
expect:
  - {metric: pods.unscheduled, max: 0}
