apiVersion: schedbench/v1
kind: CostModel
origin: made up, with a different figure for each term
seconds:
  attempt: 2.0e-3
  nodeFiltered: 3.0e-6
  nodeScored: 5.0e-6
  nodeWalked: 0.7e-6
  podWalked: 0.2e-6
  failedAttempt: 1.5e-3
  dryRun: 20.0e-6
  apiCall: 4.0e-3
