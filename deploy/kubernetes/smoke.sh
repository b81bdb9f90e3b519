#!/usr/bin/env bash
# What `make k8s-smoke` does: in a new namespace of kubectl's current context, installs Flotilla, writes rows, and
# reads them back after a rolling restart and after losing every pod. It then deletes the namespace and its volumes.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 IMAGE CQLSH-IMAGE" >&2; exit 2; }
image=$1 cqlsh_image=$2 here=$(dirname "$0") namespace=flotilla-smoke-$RANDOM patience=600

k() { kubectl --namespace "$namespace" "$@"; }

finish() {
  if (($? != 0)); then
    k get pods,pvc,events || true
    k logs --selector app.kubernetes.io/name --prefix --tail 20 || true
  fi
  kubectl delete namespace "$namespace" --wait=false
  rm -rf "$secrets"
}

await_cluster() {
  k rollout status statefulset/flotilla --timeout "${patience}s"
  for pod in 0 1 2; do
    k wait "pod/flotilla-$pod" --for create --timeout "${patience}s"
    k wait "pod/flotilla-$pod" --for condition=Ready --timeout "${patience}s"
  done
}

# client NAME runs the step of that name in smoke-client.yaml, in a pod of its own.
client() {
  local pod deadline=$((SECONDS + patience))
  pod=$(sed "s|CQLSH_IMAGE|$cqlsh_image|; s|STEP|$1|" "$here/smoke-client.yaml" | k create --filename - --output name)
  while ((SECONDS < deadline)); do
    case $(k get "$pod" --output 'jsonpath={.status.phase}') in
      Succeeded) return ;;
      Failed) break ;;
    esac
    sleep 1
  done
  echo "$0: the step \"$1\" failed" >&2
  return 1
}

echo "Using the context $(kubectl config current-context)."
kubectl create namespace "$namespace"
secrets=$(mktemp -d)
trap finish EXIT
kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
"$here/create-secrets.sh" "$namespace" "$secrets"
kubectl kustomize "$here" | sed "s|image: .*|image: $image|" | k apply --filename -
await_cluster
client write

k rollout restart statefulset/flotilla
await_cluster
client read

k delete pods --selector app.kubernetes.io/name=flotilla
await_cluster
client read
echo "The smoke test passed."
