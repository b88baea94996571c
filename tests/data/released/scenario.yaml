apiVersion: schedbench/v1
kind: Scenario
name: every-step
description: One step of each kind.
labels: [stored]
params: {nodes: 6, team: search}
scheduler: {percentageOfNodesToScore: 100}
extenders:
  - name: licences
    verbs: [filter, prioritize, bind]
    nodeCacheCapable: true
    managedResources: [{name: example.com/licence, ignoredByScheduler: true, pool: 100}]
    scores: zero
    delay: {logNormal: [1ms, 5ms]}
    delayPerNode: 10us
steps:
  - snapshot: {from: snapshot.json, placements: keep, scaleNodes: 100%}
  - nodes:
      name: worker
      count: $nodes
      capacity: {cpu: 16, memory: 64Gi}
      labels: {pool: main}
      zones: 3
      racks: 2
      mix: [{weight: 2}, {weight: 1, capacity: {nvidia.com/gpu: 4}}]
  - nodes: {name: spare, count: 2, labels: {pool: spare}, taints: ["spare=yes:NoSchedule"], arrival: {constant: 10}}
  - create: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - window:
      name: rollout
      steps:
        - pods:
            name: web
            count: 12
            namespace: shop
            labels: {team: "team-${team}"}
            requests: {cpu: 500m, memory: {uniform: [512Mi, 2Gi], step: 512Mi}}
            nodeSelector: {pool: main}
            spread: {by: zone, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}
            arrival: {poisson: 50}
            gracePeriod: 1s
        - pods:
            name: cache
            count: 3
            requests: {cpu: {choice: [1, 2], weights: [3, 1]}, example.com/licence: 1}
            nodeAffinity: {key: pool, in: [main]}
            affinity: {by: zone, pods: web, weight: 50}
            antiAffinity: {by: node}
  - pods: {name: held, count: 2, gates: [example.com/hold], tolerations: [spare], priority: 10, nodeSelector: {pool: spare}}
  - patch: {pods: held, merge: {spec: {schedulingGates: null}}}
  - barrier: {pods: held, until: bound, timeout: 1m}
  - rollingUpdate: {pods: web, maxSurge: 2, maxUnavailable: 25%, requests: {cpu: 600m}, measure: true}
  - churn: {pods: web, every: 1s, count: 2, for: 3s}
  - drain: {nodes: worker, node: worker-0}
  - trace:
      name: jobs
      pods: {text: "at,duration,cpu\n0,2s,1\n1,2s,2\n2,,500m\n"}
      columns: {arrival: {column: at, unit: s}}
      speed: 2
      measure: true
  - delete: {pods: held, count: 1, force: true}
  - sleep: 5s
  - pods: {name: huge, count: 1, requests: {cpu: 100}, measure: true}
expect:
  - {metric: pods.scheduled, window: rollout, min: 15, max: 15}
  - {metric: pods.unscheduled, group: huge, min: 1}
  - {metric: latency.p50, group: cache, max: 30s}
  - {metric: extenders.licences.filter.errors, max: 0}
  - {metric: throughput.overall, min: 1, targets: [control-plane]}
