# kube-scheduler, or a build of it with plugins of your own. It has gangs from 1.35 on.
apiVersion: schedbench/v1
kind: Scheduler
name: kube-scheduler
program: kube-scheduler
kubeScheduler: {}
