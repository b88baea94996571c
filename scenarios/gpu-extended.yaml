apiVersion: schedbench/v1
kind: Scenario
name: gpu-extended
description: >
  Jobs request 1 to 8 GPUs as an extended resource, and free them when they finish.
  gpu-claims has the same nodes and jobs with dynamic resource allocation.
labels: [devices]
params: {nodes: 200, pods: 1000}
steps:
  - nodes:
      name: node
      count: $nodes
      capacity: {cpu: 96, memory: 1Ti, example.com/gpu: 8}
      zones: 3
  - pods:
      name: job
      count: $pods
      requests: {cpu: 4, memory: 32Gi}
      mix:
        - {weight: 14, requests: {example.com/gpu: 1}}
        - {weight: 3, requests: {example.com/gpu: 2}}
        - {weight: 2, requests: {example.com/gpu: 4}}
        - {weight: 1, requests: {example.com/gpu: 8}}
      arrival: {poisson: 40}
      lifetime: {uniform: [2s, 6s]}
      wait: bound
expect:
  - {metric: pods.unscheduled, max: 0}
