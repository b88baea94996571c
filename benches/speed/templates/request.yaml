apiVersion: v1
kind: Pod
metadata:
  generateName: pod-
spec:
  containers:
    - name: pause
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: 100m
          memory: {{AddInt .Index 500000}}Ki
        limits:
          memory: {{AddInt .Index 500000}}Ki
