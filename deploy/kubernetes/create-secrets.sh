#!/usr/bin/env bash
# Makes certificates and a first password in FOLDER, and stores them as the StatefulSet's secrets. Run again on the
# same folder, it renews the certificates and keeps the password. The authority's key stays out of the cluster.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 NAMESPACE FOLDER" >&2; exit 2; }
namespace=$1 folder=$2

# A second authority would part the pods that have it from those that do not.
authority=$(kubectl get --request-timeout 30s --namespace "$namespace" secret flotilla-certs --ignore-not-found --output 'jsonpath={.data.ca\.pem}')
if [[ $authority ]] && ! base64 --decode <<< "$authority" | cmp -s - "$folder/ca.pem"; then
  echo "$0: $namespace has certificates from another authority: give the folder that they were made in" >&2
  exit 1
fi

umask 077
hosts=localhost,127.0.0.1
for suffix in "" ".$namespace" ".$namespace.svc" ".$namespace.svc.cluster.local"; do
  hosts+=",flotilla$suffix,*.flotilla-peers$suffix"
done
"${FLOTILLA:-flotilla}" certs --out "$folder" --hosts "$hosts" > /dev/null
[[ -e $folder/password ]] || head -c 24 /dev/urandom | base64 | tr -d "+/\n" > "$folder/password"

store() {
  local name=$1
  shift
  kubectl create secret generic "$name" "${@/#/--from-file=$folder/}" --dry-run=client --output yaml |
    kubectl apply --request-timeout 30s --server-side --force-conflicts --namespace "$namespace" --filename -
}
store flotilla-certs ca.pem server.pem server-key.pem peer.pem peer-key.pem
store flotilla-admin password
echo "Clients trust $folder/ca.pem, and log in as cassandra with $folder/password."
