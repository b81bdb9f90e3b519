// Package kube runs Kubernetes inside the sandbox. The API server, the controller manager and the scheduler are the
// real programs. The kubelet, DNS and kube-proxy are stand-ins, which do what the API server's objects tell them.
package kube

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"flotilla/frontend/certs"
	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

const (
	server  = "https://127.0.0.1:6443"
	nodes   = 3
	volumes = 8
)

// Cluster has three nodes, each in a zone of its own, and a few volumes.
type Cluster struct {
	t             *testing.T
	folder, token string
	client        *http.Client
}

// Start starts the control plane from the programs on the PATH, and points kubectl at it.
func Start(t *testing.T) *Cluster {
	c := &Cluster{t: t, folder: t.TempDir(), token: rand.Text()}
	keys := certs.Folder(c.folder)
	harness.Check(t, keys.Issue([]string{"127.0.0.1"}))
	authorities, err := certs.ReadAuthorities(keys.Authority().Cert)
	harness.Check(t, err)
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}}
	config := c.write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: sandbox,
		clusters: [{name: sandbox, cluster: {server: %q, certificate-authority: ca.pem}}],
		users: [{name: admin, user: {token: %q}}],
		contexts: [{name: sandbox, context: {cluster: sandbox, user: admin}}]}`, server, c.token))
	t.Setenv("KUBECONFIG", config)
	t.Setenv("KUBECACHEDIR", filepath.Join(c.folder, "cache"))

	c.daemon("etcd", "--data-dir", filepath.Join(c.folder, "etcd.data"))
	c.daemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address="+sandbox.Gateway,
		"--tls-cert-file="+keys.Server().Cert, "--tls-private-key-file="+keys.Server().Key,
		"--token-auth-file="+c.write("tokens", c.token+",admin,admin,system:masters"), "--service-cluster-ip-range="+sandbox.ServiceRange,
		"--service-account-issuer="+server, "--service-account-key-file="+keys.Peer().Cert, "--service-account-signing-key-file="+keys.Peer().Key,
		"--disable-admission-plugins=TaintNodesByCondition", "--feature-gates=PodTopologyLabelsAdmission=true")
	harness.Eventually(t, func() error { return c.call(http.MethodGet, "/readyz", nil, nil) })
	c.addHardware()
	common := []string{"--kubeconfig=" + config, "--leader-elect=false", "--secure-port=0"}
	c.daemon("kube-scheduler", common...)
	c.daemon("kube-controller-manager", append(common,
		"--controllers=statefulset,endpointslice,disruption,serviceaccount,persistentvolume-binder,pvc-protection")...)
	return c
}

func (c *Cluster) write(name, content string) string {
	path := filepath.Join(c.folder, name)
	harness.Check(c.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (c *Cluster) daemon(program string, arguments ...string) {
	var log bytes.Buffer
	cmd := exec.Command(program, arguments...)
	cmd.Stderr = &log
	harness.Check(c.t, cmd.Start())
	c.t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if cmd.ProcessState.Exited() {
			c.t.Errorf("%s ended by itself:\n%s", program, &log)
		}
	})
}

func (c *Cluster) addHardware() {
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		harness.Check(c.t, c.call(http.MethodPost, "/api/v1/nodes", object{
			"metadata": object{"name": name, "labels": object{"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": fmt.Sprint("zone-", i)}},
			"status":   object{"capacity": object{"cpu": "8", "memory": "16Gi", "pods": "110"}},
		}, nil))
	}
	for i := range volumes {
		name := fmt.Sprint("volume-", i)
		harness.Check(c.t, c.call(http.MethodPost, "/api/v1/persistentvolumes", object{
			"metadata": object{"name": name},
			"spec":     object{"capacity": object{"storage": "1Ti"}, "accessModes": []string{"ReadWriteOnce"}, "hostPath": object{"path": c.volumePath(name)}},
		}, nil))
	}
}

func (c *Cluster) volumePath(name string) string { return filepath.Join(c.folder, name) }

type object = map[string]any

// call sends body, and fills result. Either may be nil.
func (c *Cluster) call(method, path string, body, result any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, server+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	case err != nil || result == nil:
		return err
	default:
		return json.Unmarshal(reply, result)
	}
}

// Evict asks whether a pod may be evicted, as `kubectl drain` does, but leaves it there.
func (c *Cluster) Evict(namespace, pod string) error {
	return c.call(http.MethodPost, objectPath(namespace, "pods", pod)+"/eviction?dryRun=All",
		object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": pod}}, nil)
}

func objectPath(namespace, kind, name string) string {
	return "/api/v1/namespaces/" + namespace + "/" + kind + "/" + name
}
