apiVersion: schedbench/v1
kind: Scenario
name: gpu-and-nic
description: >
  Trainers need two GPUs and a network card on one PCIe root. Inference pods have taken any GPU before them,
  so that some roots are left with a card and too few GPUs.
labels: [devices]
params: {nodes: 100, inferencePods: 100, pods: 300}
steps:
  - nodes:
      name: node
      count: $nodes
      capacity: {cpu: 96, memory: 1Ti}
      devices:
        - driver: gpu.example.com
          count: 8
          attributes:
            model: h100
            resource.kubernetes.io/pcieRoot: &roots ["pci0000:00", "pci0000:40", "pci0000:80", "pci0000:c0"]
        - driver: nic.example.com
          count: 4
          attributes: {rdma: true, resource.kubernetes.io/pcieRoot: *roots}
  - pods:
      name: inference
      count: $inferencePods
      requests: {cpu: 4, memory: 32Gi}
      claims: {class: gpu.example.com}
  - pods:
      name: trainer
      count: $pods
      requests: {cpu: 16, memory: 128Gi}
      claims:
        - {class: gpu.example.com, count: 2, matchAttribute: resource.kubernetes.io/pcieRoot}
        - class: nic.example.com
          selector: device.attributes["nic.example.com"].rdma
          matchAttribute: resource.kubernetes.io/pcieRoot
      measure: true
