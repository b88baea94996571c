apiVersion: schedbench/v1
kind: Scenario
name: training-jobs
description: Gangs of several sizes arrive faster than the GPUs come free, so they have to queue.
kubeVersion: "1.36"
params: {nodes: 16, jobs: 30, rate: 2, gang: true}
steps:
  - nodes: {name: gpu, count: $nodes, capacity: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 8}}
  - jobs:
      name: train
      count: $jobs
      size: {choice: [2, 4, 8, 16]}
      gang: $gang
      arrival: {poisson: $rate}
      runtime: {uniform: [3s, 8s]}
      requests: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 2}
      timeout: 1m
expect:
  - {metric: jobs.completed, min: $jobs}
