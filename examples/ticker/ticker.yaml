# Describes the small scheduler beside this file. Try it with:
#   schedbench run builtin:training-jobs --target kube-scheduler --scheduler examples/ticker/ticker.yaml
apiVersion: schedbench/v1
kind: Scheduler
name: ticker
program: ./ticker.py
schedulerName: ticker
period: 250ms
command:
  arguments:
    - --credentials=${kubeconfig}
    - --name=${schedulerName}
    - --every=${period}
    - --port=${port}
  version: {arguments: [--version], after: ticker}
  ready: {path: /ready}
  metrics:
    path: /metrics
    cycles: ticker_passes_total
    phases: {metric: ticker_seconds_total, label: step, unit: 1s}
gangs:
  object:
    apiVersion: ticker.example.com/v1
    kind: Crew
    spec:
      members: ${size}
      priorityClassName: ${priorityClassName}
  pod:
    metadata:
      labels:
        ticker.example.com/crew: ${name}
install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: crews.ticker.example.com}
    spec:
      group: ticker.example.com
      names: {kind: Crew, plural: crews}
      scope: Namespaced
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
