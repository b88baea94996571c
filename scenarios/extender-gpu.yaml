apiVersion: schedbench/v1
kind: Scenario
name: extender-gpu
description: >
  An extender shares out GPU memory that no node lists. It packs inference pods onto GPU nodes and binds them itself.
  Web pods never reach it, but wait behind its calls.
labels: [extender]
params: {nodes: 200, gpuNodes: 40, pods: 1000, inferencePods: 600}
extenders:
  - name: gpu-share
    verbs: [filter, prioritize, bind]
    weight: 5
    nodeCacheCapable: true
    managedResources:
      - {name: example.com/gpu-memory, ignoredByScheduler: true, poolPerNode: 80}
    scores: pack
    delay: {logNormal: [2ms, 15ms]}
    delayPerNode: 20us
steps:
  - nodes: {name: worker, count: $nodes, capacity: {cpu: 16, memory: 64Gi}, zones: 3}
  - nodes:
      name: gpu
      count: $gpuNodes
      capacity: {cpu: 64, memory: 256Gi}
      labels: {accelerator: gpu}
      taints: ["accelerator:NoSchedule"]
      zones: 3
  - window:
      name: serving
      steps:
        - pods:
            name: web
            count: $pods
            requests: {cpu: 500m, memory: 1Gi}
            arrival: {poisson: 50}
            wait: none
        - pods:
            name: inference
            count: $inferencePods
            requests: {cpu: 1, memory: 4Gi, example.com/gpu-memory: {choice: [4, 8, 20], weights: [5, 3, 2]}}
            nodeSelector: {accelerator: gpu}
            tolerations: [accelerator]
            arrival: {poisson: 30}
            lifetime: {uniform: [8s, 16s]} # a finished pod gives its GPU memory back
            wait: bound
expect:
  - {metric: pods.unscheduled, max: 0}
