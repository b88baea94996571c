apiVersion: schedbench/v1
kind: Scenario
name: gpu-claims
description: >
  Jobs claim 1 to 8 GPUs by dynamic resource allocation, and free them when they finish.
  gpu-extended has the same nodes and jobs with an extended resource.
labels: [devices]
params: {nodes: 200, pods: 1000}
steps:
  - nodes:
      name: node
      count: $nodes
      capacity: {cpu: 96, memory: 1Ti}
      zones: 3
      devices:
        driver: gpu.example.com
        count: 8
        attributes: {model: h100}
        capacity: {memory: 80Gi}
  - pods:
      name: job
      count: $pods
      requests: {cpu: 4, memory: 32Gi}
      mix:
        - {weight: 14, claims: {class: gpu.example.com, count: 1}}
        - {weight: 3, claims: {class: gpu.example.com, count: 2}}
        - {weight: 2, claims: {class: gpu.example.com, count: 4}}
        - {weight: 1, claims: {class: gpu.example.com, count: 8}}
      arrival: {poisson: 40}
      lifetime: {uniform: [2s, 6s]}
      wait: bound
expect:
  - {metric: pods.unscheduled, max: 0}
