# The Coscheduling plugin of the scheduler-plugins project, which is built into a kube-scheduler.
apiVersion: schedbench/v1
kind: Scheduler
name: coscheduling
# The name that the project's Helm chart gives it in a cluster.
schedulerName: scheduler-plugins-scheduler
kubeScheduler:
  plugins:
    multiPoint:
      enabled: [{name: Coscheduling}]
    # A profile can have only one plugin that sorts the queue.
    queueSort:
      enabled: [{name: Coscheduling}]
      disabled: [{name: "*"}]
gangs:
  object:
    apiVersion: scheduling.x-k8s.io/v1alpha1
    kind: PodGroup
    spec:
      minMember: ${size}
  pod:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: ${name}
install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: podgroups.scheduling.x-k8s.io}
    spec:
      group: scheduling.x-k8s.io
      names: {kind: PodGroup, plural: podgroups}
      scope: Namespaced
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources: {status: {}}
          schema:
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
