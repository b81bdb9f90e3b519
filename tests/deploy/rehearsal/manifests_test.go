//go:build deploy

package rehearsal

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"flotilla/tests/deploy/kube"
	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

// No stand-in takes part in this test.
func TestManifests(t *testing.T) {
	in := install(t)
	var placed string
	harness.Eventually(t, func() error {
		placed = in.kubectl(`get pods --output jsonpath={range.items[*]}{.metadata.name}@{.spec.nodeName},{end}`)
		if strings.Count(placed, "@node-") != 3 {
			return fmt.Errorf("the pods are %s", placed)
		}
		return nil
	})
	mustHold(t, placed, "flotilla-0@", "flotilla-1@", "flotilla-2@", "@node-0", "@node-1", "@node-2")
	mustHold(t, in.kubectl("get pvc"), "data-flotilla-0   Bound", "data-flotilla-1   Bound", "data-flotilla-2   Bound")
	t.Log("\n" + in.kubectl("get statefulset,pods,pvc,services,pdb"))

	refusal, _ := kubectlCommand("run unrestricted --image " + smallImage).CombinedOutput()
	mustHold(t, string(refusal), `violates PodSecurity "restricted`)

	secret := func(name string) string { return in.kubectl("get secret " + name + " --output jsonpath={.data}") }
	certificates, password := secret("flotilla-certs"), secret("flotilla-admin")
	run(t, "deploy/kubernetes/create-secrets.sh", namespace, in.secrets)
	if secret("flotilla-certs") == certificates || secret("flotilla-admin") != password || strings.Contains(certificates, "ca-key") {
		t.Error("a second run must renew the certificates, keep the password, and store no authority's key")
	}
	refusal, _ = exec.Command("deploy/kubernetes/create-secrets.sh", namespace, t.TempDir()).CombinedOutput()
	mustHold(t, string(refusal), "has certificates from another authority")
}

func TestSmokeScript(t *testing.T) {
	available := map[string]*sandbox.Image{smallImage: image(t, smallImage), cqlshImage: image(t, cqlshImage)}
	kubelet := kube.Start(t).StartKubelet(available)
	mustHold(t, run(t, "make", "k8s-smoke", "PATIENCE=120"), "The smoke test passed.")
	if incidents := kubelet.Incidents(); len(incidents) > 0 {
		t.Error(incidents)
	}
}
