apiVersion: v1
kind: Pod
metadata:
  generateName: pod-
  labels:
    app: app-{{Mod .Index 200}}
spec:
  topologySpreadConstraints:
    - maxSkew: 5
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector:
        matchLabels:
          app: app-{{Mod .Index 200}}
  containers:
    - name: pause
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: 100m
          memory: 500Mi
