# Workloads in scheduler_perf's format whose pod templates differ from one pod to the next.
- name: LabelFromIndex
  workloadTemplate:
    - opcode: createNodes
      count: 5000
      labelNodePrepareStrategy: {labelKey: topology.kubernetes.io/zone, labelValues: [a, b, c]}
    - {opcode: createPods, count: 10000, podTemplatePath: label.yaml, collectMetrics: true}
  workloads:
    - name: 5000Nodes
- name: RequestFromIndex
  workloadTemplate:
    - {opcode: createNodes, count: 5000}
    - {opcode: createPods, count: 10000, podTemplatePath: request.yaml, collectMetrics: true}
  workloads:
    - name: 5000Nodes
