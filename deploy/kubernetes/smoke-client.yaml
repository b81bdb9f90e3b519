# One step of smoke.sh, which fills in the image and the step's name.
apiVersion: v1
kind: Pod
metadata:
  generateName: client-
  labels: {app.kubernetes.io/name: flotilla-smoke}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: CQLSH_IMAGE
      command:
        - sh
        - -ec
        - |
          cql() { cqlsh flotilla --ssl -u cassandra -p "$FLOTILLA_PASSWORD" --insecure-password-without-warning -e "$1"; }
          case STEP in
          write)
            cql "CREATE KEYSPACE smoke WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3};
                 CREATE TABLE smoke.numbers (n int PRIMARY KEY);
                 $(for n in $(seq 100); do echo "INSERT INTO smoke.numbers (n) VALUES ($n);"; done)" ;;
          read)
            cql "CONSISTENCY ALL; SELECT JSON sum(n) AS total FROM smoke.numbers" | grep -F '{"total": 5050}'
            nodetool -h flotilla verify ;;
          esac
      env:
        - {name: SSL_CERTFILE, value: /etc/flotilla/ca.pem}
        - {name: FLOTILLA_TLS_CA, value: /etc/flotilla/ca.pem}
        - name: FLOTILLA_PASSWORD
          valueFrom: {secretKeyRef: {name: flotilla-admin, key: password}}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: authority, mountPath: /etc/flotilla, readOnly: true}
  volumes:
    - name: authority
      secret:
        secretName: flotilla-certs
        items: [{key: ca.pem, path: ca.pem}]
