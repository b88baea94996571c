#!/usr/bin/env bash
# Runs the commands of docs/your-cluster.md against a control plane started here. Each form of its snapshot must then
# give the simulation the allocation that the API server has, on every node.
set -euo pipefail

root=$PWD
binaries=${SCHEDBENCH_BIN_DIR:-$("$SCHEDBENCH" setup)}
helm=$root/target/ci-tools/helm
[ -x "$helm/bin/helm" ] || micromamba create --quiet --yes --prefix "$helm" --channel conda-forge kubernetes-helm
PATH=$(dirname "$SCHEDBENCH"):$binaries:$helm/bin:$PATH
work=$(mktemp -d)
cd "$work"
export KUBECONFIG=$work/prod.kubeconfig

# More pods than one page of a listing holds, placed by the real scheduler.
python3 "$root/tests/it/clusters/make_dump.py" 48 600 yaml >made.yaml
cat >hold.yaml <<'YAML'
apiVersion: schedbench/v1
kind: Scenario
steps:
  - snapshot: {from: made.yaml, placements: afresh}
  - create: {apiVersion: v1, kind: Namespace, metadata: {name: settled}}
  - sleep: 10m
YAML
schedbench run hold.yaml --target control-plane --bin-dir "$binaries" --write-kubeconfig held --out hold >hold.log 2>&1 &
held=$!
trap 'kill -INT "$held" 2>/dev/null || true; wait "$held" || true; rm -rf "$work"' EXIT
until [ -s held ] && kubectl --kubeconfig held get namespace settled >/dev/null 2>&1; do
  kill -0 "$held" || { cat hold.log; exit 1; }
  sleep 1
done
cp held "$KUBECONFIG"
kubectl config rename-context schedbench prod

sed -n '/^```sh$/,/^```$/{/^```/!p}' "$root/docs/your-cluster.md" >guide.sh
bash -eux guide.sh

kubectl get nodes,pods -A -o yaml >dump.yaml
for form in cluster.json dump.json dump.yaml shareable.json; do
  printf 'apiVersion: schedbench/v1\nkind: Scenario\nsteps: [snapshot: {from: %s}]\n' "$form" >keep.yaml
  schedbench run keep.yaml --out "kept-$form" --placements "$form.csv" >/dev/null
done

# The guide's packing must keep whole nodes free for trainers, even where CPU and memory would not tell the nodes apart.
cat >gpus.yaml <<'YAML'
apiVersion: schedbench/v1
kind: Scenario
steps:
  - nodes: {name: gpu, count: 8, capacity: {cpu: 128, memory: 1Ti, nvidia.com/gpu: 8}}
  - pods: {name: infer, count: 32, deployments: 4, requests: {cpu: 500m, memory: 2Gi, nvidia.com/gpu: 1}}
  - pods: {name: trainer, count: 4, requests: {cpu: 8, nvidia.com/gpu: 8}}
expect: [{metric: pods.unscheduled, max: 0}]
YAML
schedbench run gpus.yaml --scheduler-config binpack.yaml --out gpus >/dev/null
python3 "$root/.ci/checks/guide.py"
