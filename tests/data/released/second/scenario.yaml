apiVersion: schedbench/v1
kind: Scenario
name: second-release
kubeVersion: "1.36"
featureGates: {GenericWorkload: true}
extenders:
  - {name: flaky, verbs: [filter], nodeCacheCapable: true, ignorable: true, errorRate: 0.2, delay: 1ms,
     managedResources: [{name: example.com/licence, ignoredByScheduler: true}]}
steps:
  - snapshot: {from: snapshot.json}
  - nodes:
      name: gpu
      count: 6
      zones: 3
      capacity: {cpu: 16, nvidia.com/gpu: 4}
      devices: {driver: gpu.example.com, count: 2, attributes: {model: h100}}
  - create:
      startup: 2s
      from:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          replicas: 3
          selector: {matchLabels: {app: db}}
          template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  - pods: {name: infer, count: 4, deployments: 1, claims: {class: gpu.example.com, count: 1}}
  - pods: {name: licensed, count: 20, requests: {example.com/licence: 1}}
  - jobs: {name: train, count: 3, size: {choice: [2, 4]}, requests: {nvidia.com/gpu: 2}, runtime: 10s}
  - outage: {nodes: gpu, zone: zone-1, for: 2m}
