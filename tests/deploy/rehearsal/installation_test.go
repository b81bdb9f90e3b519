//go:build deploy

package rehearsal

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/frontend/certs"
	"flotilla/tests/deploy/kube"
)

const (
	namespace = "ships"
	patience  = 3 * time.Minute
)

// installation is Flotilla in a namespace that enforces the restricted level, put there as docs/deploy.md says.
type installation struct {
	t                *testing.T
	cluster          *kube.Cluster
	kubelet          *kube.Kubelet
	secrets, service string
}

func install(t *testing.T) *installation {
	t.Setenv("FLOTILLA", filepath.Join(image(t, smallImage).Root, "usr/local/bin/flotilla"))
	in := &installation{t: t, cluster: kube.Start(t), secrets: t.TempDir()}
	in.kubectl("create namespace " + namespace)
	in.kubectl("label namespace " + namespace + " pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted")
	run(t, "deploy/kubernetes/create-secrets.sh", namespace, in.secrets)
	in.kubectl("apply --warnings-as-errors --validate=strict -k deploy/kubernetes")
	return in
}

func kubectlCommand(arguments string) *exec.Cmd {
	return exec.Command("kubectl", strings.Fields("--namespace "+namespace+" "+arguments)...)
}

func (in *installation) kubectl(arguments string) string {
	in.t.Helper()
	return output(in.t, kubectlCommand(arguments))
}

func (in *installation) pod(ordinal int) *kube.Pod {
	return in.kubelet.Pod(fmt.Sprint("flotilla-", ordinal))
}

func (in *installation) flotilla(ordinal int, verb string) string {
	in.t.Helper()
	return output(in.t, in.pod(ordinal).Command("flotilla", verb))
}

func (in *installation) logIn(config *gocql.ClusterConfig) {
	authorities, err := certs.ReadAuthorities(filepath.Join(in.secrets, "ca.pem"))
	password, readErr := os.ReadFile(filepath.Join(in.secrets, "password"))
	if err != nil || readErr != nil {
		in.t.Error(err, readErr)
	}
	config.SslOpts = &gocql.SslOptions{Config: &tls.Config{RootCAs: authorities, ServerName: "flotilla"}, EnableHostVerification: true}
	config.Authenticator = gocql.PasswordAuthenticator{Username: "cassandra", Password: string(password)}
}

func (in *installation) await(what string, holds func() bool) {
	in.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			in.t.Fatalf("after %v, it is not so that %s\n%s%q", patience, what, in.kubectl("get pods,pvc --output wide"), in.kubelet.Incidents())
		}
	}
}

var statusLine = regexp.MustCompile(`(?m)^([UD][NLJM]) +(\S+)`)

// awaitMembers waits until this many pods are ready, and are the cluster's only members, at their own addresses.
func (in *installation) awaitMembers(count int) {
	in.t.Helper()
	for ordinal := range count {
		in.await(fmt.Sprintf("pod %d is ready", ordinal), func() bool { return in.pod(ordinal).Ready() })
	}
	var status string
	defer func() {
		if in.t.Failed() {
			in.t.Log(status)
		}
	}()
	in.await(fmt.Sprintf("the status shows %d nodes, all up", count), func() bool {
		status = in.flotilla(1, "status")
		states := map[string]string{}
		lines := statusLine.FindAllStringSubmatch(status, -1)
		for _, line := range lines {
			states[line[2]] = line[1]
		}
		for ordinal := range count {
			if states[in.pod(ordinal).Host.IP] != "UN" {
				return false
			}
		}
		return len(lines) == count
	})
}
