# Any two pods may share a range, so only one may be away at a time, whatever the cluster's size.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flotilla
  labels: {app.kubernetes.io/name: flotilla}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla}
