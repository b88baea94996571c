{apiVersion: v1, kind: Node, metadata: {generateName: churned-}}
