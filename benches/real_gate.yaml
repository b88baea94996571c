apiVersion: schedbench/v1
kind: Scenario
name: small
params: {extenders: []}
extenders: $extenders
steps:
  - nodes: {name: worker, count: 50, capacity: {cpu: 16, memory: 64Gi}}
  - pods: {name: warm-up, count: 20, requests: {cpu: 100m}}
  - pods: {name: web, count: 300, requests: {cpu: 100m}, measure: true}
