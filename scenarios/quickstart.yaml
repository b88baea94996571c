apiVersion: schedbench/v1
kind: Scenario
name: quickstart
description: >
  Web servers, batch jobs and GPU training on a mixed cluster. The trainers ask for more GPUs than there are,
  so the report also shows why pods stay pending.
params: {nodes: 500, pods: 3000} # change one with --set nodes=1000
steps:
  - nodes:
      name: worker
      count: $nodes
      capacity: {cpu: 16, memory: 64Gi}
      zones: 3
  - nodes:
      name: gpu
      count: 24
      capacity: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 8}
      taints: ["nvidia.com/gpu:NoSchedule"]
      zones: 3
  - window: # the pods of these steps are measured together
      name: rollout
      steps:
        - pods:
            name: web
            count: $pods
            requests: {cpu: 500m, memory: {uniform: [512Mi, 2Gi], step: 512Mi}}
            spread: {by: zone, maxSkew: 1}
            arrival: {poisson: 300}
            wait: none
        - sleep: 3s
        - pods:
            name: batch
            count: 1000
            requests: {cpu: {choice: [1, 2, 4], weights: [6, 3, 1]}, memory: 4Gi}
            wait: none
        - pods:
            name: trainer
            count: 100
            requests: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 2}
            tolerations: [nvidia.com/gpu]
expect:
  - {metric: pods.scheduled, group: trainer, min: 96}
