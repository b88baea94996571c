#!/usr/bin/env bash
# Starts a control plane with its controllers on loopback, from the programs in SCHEDBENCH_BIN_DIR, and runs the command
# that the arguments give. The command finds the file `kubeconfig` in SCHEDBENCH_CLUSTER_DIR.
set -euo pipefail

SCHEDBENCH_CLUSTER_DIR=$(mktemp -d)
export SCHEDBENCH_CLUSTER_DIR
dir=$SCHEDBENCH_CLUSTER_DIR
servers=()

stop() {
  local status=$?
  for server in "${servers[@]}"; do
    kill -KILL "$server" 2>/dev/null || true
    wait "$server" 2>/dev/null || true
  done
  if [ "$status" -ne 0 ]; then
    tail -n 5 "$dir"/*.log | cut -c 1-300 >&2
  fi
  rm -rf "$dir"
}
trap stop EXIT

# The kernel ends a server even if this script is killed.
start() {
  setpriv --pdeathsig KILL "$SCHEDBENCH_BIN_DIR/$1" "${@:2}" >"$dir/$1.log" 2>&1 &
  servers+=($!)
}

await() {
  for _ in $(seq 240); do
    "$SCHEDBENCH_BIN_DIR/kubectl" --kubeconfig "$dir/kubeconfig" --cache-dir "$dir/cache" "$@" &>/dev/null && return
    kill -0 "${servers[-1]}" || break
    sleep 0.5
  done
  echo "the control plane did not come up: kubectl $* keeps failing" >&2
  return 1
}

# One certificate serves every port, and is also what the API server shows etcd.
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1)
openssl req -x509 "${new_key[@]}" -subj /CN=ca -keyout "$dir/ca.key" -out "$dir/ca.crt" 2>/dev/null
openssl req -x509 "${new_key[@]}" -subj /CN=server -keyout "$dir/server.key" -out "$dir/server.crt" \
  -CA "$dir/ca.crt" -CAkey "$dir/ca.key" -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
admin_token=$(openssl rand -hex 24)
printf '%s,admin,admin,system:masters\n' "$admin_token" >"$dir/tokens.csv"

read -r api_port etcd_port peer_port < <(python3 -c '
import socket

sockets: list[socket.socket] = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(each.getsockname()[1] for each in sockets))')
etcd_url=https://127.0.0.1:$etcd_port
peer_url=https://127.0.0.1:$peer_port

cat >"$dir/kubeconfig" <<JSON
{
  "apiVersion": "v1",
  "kind": "Config",
  "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:$api_port", "certificate-authority": "$dir/ca.crt"}}],
  "users": [{"name": "test", "user": {"token": "$admin_token"}}],
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
  "current-context": "test"
}
JSON

start etcd --data-dir "$dir/etcd" --unsafe-no-fsync \
  --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
  --listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" --initial-cluster "default=$peer_url" \
  --client-cert-auth --trusted-ca-file "$dir/ca.crt" --cert-file "$dir/server.crt" --key-file "$dir/server.key" \
  --peer-client-cert-auth --peer-trusted-ca-file "$dir/ca.crt" \
  --peer-cert-file "$dir/server.crt" --peer-key-file "$dir/server.key"
start kube-apiserver --bind-address 127.0.0.1 --secure-port "$api_port" --advertise-address 127.0.0.1 \
  --tls-cert-file "$dir/server.crt" --tls-private-key-file "$dir/server.key" \
  --anonymous-auth=false --token-auth-file "$dir/tokens.csv" --client-ca-file "$dir/ca.crt" --authorization-mode RBAC \
  --etcd-servers "$etcd_url" --etcd-cafile "$dir/ca.crt" --etcd-certfile "$dir/server.crt" --etcd-keyfile "$dir/server.key" \
  --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$dir/server.crt" \
  --service-account-signing-key-file "$dir/server.key" \
  --service-cluster-ip-range 10.96.0.0/16 --endpoint-reconciler-type none
await get --raw /readyz
# Neither of these listens on any port. The short grace period lets a test see quickly whether heartbeats arrive.
start kube-scheduler --kubeconfig "$dir/kubeconfig" --secure-port 0 --leader-elect=false
start kube-controller-manager --kubeconfig "$dir/kubeconfig" --secure-port 0 --leader-elect=false \
  --node-monitor-grace-period 15s --node-monitor-period 1s
await get serviceaccount default

"$@"
