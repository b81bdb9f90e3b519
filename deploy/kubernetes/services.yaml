# Gives each pod a name. Pods must find each other before they can be ready.
apiVersion: v1
kind: Service
metadata:
  name: flotilla-peers
  labels: {app.kubernetes.io/name: flotilla}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: flotilla}
  ports:
    - {name: peer, port: 9045, targetPort: peer}
---
# The contact point for clients. It leads to ready pods only.
apiVersion: v1
kind: Service
metadata:
  name: flotilla
  labels: {app.kubernetes.io/name: flotilla}
spec:
  selector: {app.kubernetes.io/name: flotilla}
  ports:
    - {name: cql, port: 9042, targetPort: cql}
    - {name: grpc, port: 9043, targetPort: grpc}
    - {name: https, port: 9044, targetPort: https}
