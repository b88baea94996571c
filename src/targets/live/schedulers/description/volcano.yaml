# Volcano's scheduler with its built-in config, and without Volcano's controllers and webhooks.
apiVersion: schedbench/v1
kind: Scheduler
name: volcano
program: vc-scheduler
schedulerName: volcano
period: 1s
command:
  arguments:
    - --kubeconfig=${kubeconfig}
    - --scheduler-name=${schedulerName}
    - --schedule-period=${period}
    - --leader-elect=false
    - --enable-metrics
    # Without an address, it would listen on every interface.
    - --listen-address=${address}
  environment:
    DEBUG_SOCKET_DIR: ${scratch}
  version: {arguments: [--version], after: "Version:"}
  # Its health check passes before its caches are full. This metric appears with its first cycle.
  ready: {path: /metrics, contains: volcano_action_scheduling_latency_microseconds}
  metrics:
    path: /metrics
    cycles: volcano_e2e_scheduling_latency_milliseconds_count
    phases: {metric: volcano_action_scheduling_latency_microseconds_sum, label: action, unit: 1us}
gangs:
  # Volcano ignores a pod that is in no group. In a cluster, its controller makes one for each.
  everyPod: true
  object:
    apiVersion: scheduling.volcano.sh/v1beta1
    kind: PodGroup
    spec:
      minMember: ${size}
      minResources: ${requests}
      priorityClassName: ${priorityClassName}
      queue: default
  pod:
    metadata:
      annotations:
        scheduling.k8s.io/group-name: ${name}
install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: podgroups.scheduling.volcano.sh}
    spec:
      group: scheduling.volcano.sh
      names: {kind: PodGroup, plural: podgroups}
      scope: Namespaced
      # The scheduler writes a group's status with the rest of it, so there is no subresource.
      versions:
        - &version
          name: v1beta1
          served: true
          storage: true
          schema:
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: queues.scheduling.volcano.sh}
    spec:
      group: scheduling.volcano.sh
      names: {kind: Queue, plural: queues}
      scope: Cluster
      versions:
        - <<: *version
          subresources: {status: {}}
          schema:
            openAPIV3Schema:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                # No controller runs that would open a queue, so each is open from the start.
                status:
                  type: object
                  default: {}
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    state: {type: string, default: Open}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: numatopologies.nodeinfo.volcano.sh}
    spec:
      group: nodeinfo.volcano.sh
      names: {kind: Numatopology, plural: numatopologies}
      scope: Cluster
      versions: [{<<: *version, name: v1alpha1}]
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: hypernodes.topology.volcano.sh}
    spec:
      group: topology.volcano.sh
      names: {kind: HyperNode, plural: hypernodes}
      scope: Cluster
      versions: [{<<: *version, name: v1alpha1}]
