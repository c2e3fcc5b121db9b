#!/usr/bin/env bash
# Usage: hack/kind-up.sh NAME KUBECONFIG
# Creates a kind cluster whose own kube-scheduler calls Berth, from the image
# berth:dev that `make image` wrote, and writes its credentials to KUBECONFIG.
set -euo pipefail

readonly name=${1:?usage: hack/kind-up.sh NAME KUBECONFIG}
readonly kubeconfig=${2:?usage: hack/kind-up.sh NAME KUBECONFIG}

# Berth's user on the node must read the file, so the directory keeps others out.
install -d -m 0700 bin/kind
go run ./cmd/berth hook-certificate bin/kind/hooks.pem
chmod 0444 bin/kind/hooks.pem

kind create cluster --name "$name" --kubeconfig "$kubeconfig" --config manifests/kind/cluster.yaml
kind load image-archive "bin/image-$(go env GOHOSTARCH).tar" --name "$name" --nodes "$name-control-plane"

docker exec --interactive "$name-control-plane" bash -euo pipefail <<'NODE'
cd /etc/kubernetes
export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl apply --filename berth/cluster.yaml
install --owner 65532 --mode 0400 /dev/null berth.conf
kubeadm kubeconfig user --client-name system:berth --config /kind/kubeadm.conf >berth.conf
cp berth/berth.yaml manifests/
# Nodes become ready once the network's pods are scheduled, through Berth.
kubectl wait nodes --all --for condition=Ready --timeout 10m
NODE
