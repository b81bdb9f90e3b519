#!/usr/bin/env bash
# What `make k8s-smoke` does: in a new namespace of kubectl's current context, installs Flotilla, writes rows, and
# reads them back after a rolling restart and after losing every pod. It then deletes the namespace and its volumes.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 IMAGE CQLSH-IMAGE" >&2; exit 2; }
image=$1 cqlsh_image=$2 here=$(dirname "$0") namespace=flotilla-smoke-$RANDOM patience=${PATIENCE:-600}

k() { kubectl --namespace "$namespace" --request-timeout 30s "$@"; }

finish() {
  if (($? != 0)); then
    k get pods,pvc,events || true
    k logs --selector app.kubernetes.io/name --prefix --tail 20 || true
  fi
  k delete namespace "$namespace" --wait=false
  rm -rf "$secrets"
}

# await COMMAND... repeats a command until it succeeds. kubectl's own waiting can hang on a pod that returns under
# the same name.
await() {
  local deadline=$((SECONDS + patience))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "$0: waited $patience s in vain for: $*" >&2; exit 1; }
    sleep 1
  done
}

# pods prints each pod's id, and whether it is ready.
pods() {
  k get pods --selector app.kubernetes.io/name=flotilla \
    --output 'jsonpath={range .items[*]}{.metadata.uid} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}'
}

three_new_pods_ready() {
  local id ready count=0
  while read -r id ready; do
    [[ $ready != True || $old_pods == *$id* ]] || count=$((count + 1))
  done <<< "$(pods)"
  ((count == 3))
}

# replace_pods ARGUMENTS... runs kubectl, and waits for the pods that result.
replace_pods() {
  old_pods=$(pods)
  k "$@"
  await three_new_pods_ready
}

phase() { k get "$1" --output 'jsonpath={.status.phase}'; }
ended() { [[ $(phase "$1") =~ Succeeded|Failed ]]; }

# client NAME runs the step of that name in smoke-client.yaml, in a pod of its own.
client() {
  local pod
  pod=$(sed "s|CQLSH_IMAGE|$cqlsh_image|; s|STEP|$1|" "$here/smoke-client.yaml" | k create --filename - --output name)
  await ended "$pod"
  [[ $(phase "$pod") == Succeeded ]] || { echo "$0: the step \"$1\" failed" >&2; exit 1; }
}

echo "Using the context $(kubectl config current-context)."
k create namespace "$namespace"
secrets=$(mktemp -d)
trap finish EXIT
k label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
"$here/create-secrets.sh" "$namespace" "$secrets"
kubectl kustomize "$here" | sed "s|image: .*|image: $image|" | replace_pods apply --filename -
client write

replace_pods rollout restart statefulset/flotilla
client read

replace_pods delete pods --selector app.kubernetes.io/name=flotilla --wait=false
client read
echo "The smoke test passed."
