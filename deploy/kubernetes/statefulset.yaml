apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: flotilla
  labels: {app.kubernetes.io/name: flotilla}
spec:
  replicas: 3
  serviceName: flotilla-peers
  # No pod is ready without a majority, so they cannot start in turn. Updates still take one at a time.
  podManagementPolicy: Parallel
  # Drivers reconnect to a restarted pod before the next one stops.
  minReadySeconds: 5
  # Scaling down by mistake is undone by scaling up.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flotilla}
    spec:
      automountServiceAccountToken: false
      # The services would appear as FLOTILLA_* variables, which are read as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: flotilla}
        # Only a preference, as a requirement would rule out every node that has no zone.
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: flotilla}
      containers:
        - name: flotilla
          image: flotilla
          args:
            - serve
            # Not the pod's name, for which DNS may still give its last address.
            - --listen=$(POD_IP)
            - --listen-all
            - --name=$(POD_NAME).flotilla-peers
            # The first three found the cluster, and further pods join through them.
            - --join=flotilla-0.flotilla-peers,flotilla-1.flotilla-peers,flotilla-2.flotilla-peers
            - --certs=/etc/flotilla/certs
            - --admin-password-file=/etc/flotilla/admin/password
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Kubernetes 1.35 and later copy this label from the node. Without it, all pods are in one rack.
            - name: FLOTILLA_RACK
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            # These two log in the verbs that `kubectl exec` runs.
            - {name: FLOTILLA_TLS_CA, value: /etc/flotilla/certs/ca.pem}
            - {name: FLOTILLA_PASSWORD_FILE, value: /etc/flotilla/admin/password}
          ports:
            - {name: cql, containerPort: 9042}
            - {name: grpc, containerPort: 9043}
            - {name: https, containerPort: 9044}
            - {name: peer, containerPort: 9045}
          # It answers while the node waits for peers or catches up, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          lifecycle:
            # The service stops sending new clients here. SIGTERM then drains the node.
            preStop:
              sleep: {seconds: 3}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "4", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/flotilla}
            - {name: certs, mountPath: /etc/flotilla/certs, readOnly: true}
            - {name: admin, mountPath: /etc/flotilla/admin, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: flotilla-certs, defaultMode: 0440}
        - name: admin
          secret: {secretName: flotilla-admin, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
