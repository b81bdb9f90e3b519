//go:build deploy

package rehearsal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"flotilla/tests/deploy/kube"
	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

// Longer than a readiness probe takes to give up, and than minReadySeconds.
const observation = 9 * time.Second

func TestStatefulSet(t *testing.T) {
	available := map[string]*sandbox.Image{smallImage: image(t, smallImage), otherImage: image(t, otherImage)}
	in := install(t)
	in.kubelet = in.cluster.StartKubelet(available)
	in.startInAnyOrder()
	load, app := startCheckedLoad(in), startApplication(in)

	for _, step := range []struct {
		name string
		do   func()
		// outage says that a majority goes away, and leaving names the pods that may stop being ready.
		outage  bool
		leaving []string
	}{
		{name: "a rolling update, held up by a pod that cannot catch up", do: in.updateWithAPodCutOff},
		{name: "a rolling update back", do: in.undoUpdate},
		{name: "every pod killed, and back on a new address", do: in.killEveryPod, outage: true},
		{name: "the first pod back with an empty volume", do: func() { in.loseVolume(0, 3) }},
		{name: "from 3 to 5", do: func() { in.scale(5) }},
		{name: "from 5 to 3 without decommissioning, and back", do: in.scaleDownByMistake, outage: true},
		{name: "the last pod back with an empty volume", do: func() { in.loseVolume(4, 5) }},
		{name: "from 5 to 3", do: func() { in.decommission(4, 3) }, leaving: []string{"flotilla-3", "flotilla-4"}},
		{name: "from 3 to 4, on a decommissioned volume", do: func() { in.scale(4) }},
	} {
		began := time.Now()
		step.do()
		took := time.Since(began)
		load.awaitProgress(200)
		failures := app.awaitProgress(50)
		t.Logf("%s: %.0f s, %d failed writes", step.name, took.Seconds(), len(failures))
		if len(failures) > 0 && !step.outage {
			t.Errorf("%s: the application saw %v", step.name, failures[0])
		}
		for _, incident := range in.kubelet.Incidents() {
			if pod, what, _ := strings.Cut(incident, " "); !slices.Contains(step.leaving, pod) || !strings.HasPrefix(what, "is no longer ready") {
				t.Errorf("%s: %s", step.name, incident)
			}
		}
	}
	load.verify()
	app.verify()
	t.Log(in.flotilla(0, "verify"), in.flotilla(0, "status"))
}

// startInAnyOrder lets each pod run by itself before the next, and checks that none serves too early.
func (in *installation) startInAnyOrder() {
	order := rand.Perm(3)
	in.t.Logf("the pods start in the order %v", order)
	for turn, ordinal := range order {
		in.kubelet.Admit(func(pod *kube.Pod) bool { return pod == in.pod(ordinal) })
		in.await("a pod is alive", func() bool { return in.pod(ordinal) != nil && in.pod(ordinal).Alive() == nil })
		if turn < 2 && in.pod(order[0]).Ready() {
			in.t.Fatal("a pod is ready before the cluster has formed")
		}
	}
	in.kubelet.Admit(nil)
	in.awaitMembers(3)
	mustHold(in.t, in.flotilla(0, "status"), "zone-0", "zone-1", "zone-2")
	in.await("the service has a pod", func() bool {
		in.service = in.kubelet.ServiceIP(namespace, "flotilla")
		return in.kubelet.Backend(in.service+":9042") != ""
	})
	if session, err := harness.Config(in.pod(0).Host.IP).CreateSession(); err == nil {
		harness.Close(session)
		in.t.Fatal("a client got in with neither TLS nor a password")
	}
}

func (in *installation) updateWithAPodCutOff() {
	t, before := in.t, []*kube.Pod{in.pod(0), in.pod(1), in.pod(2)}
	in.await("a pod may be evicted", func() bool { return in.cluster.Evict(namespace, "flotilla-0") == nil })
	var once sync.Once
	in.kubelet.Admit(func(pod *kube.Pod) bool {
		once.Do(func() {
			if err := pod.Host.CutOff(); err != nil {
				t.Error(err)
			}
		})
		return true
	})
	in.kubectl("set image statefulset/flotilla flotilla=" + otherImage)
	in.await("the last pod runs again", func() bool { return in.pod(2) != before[2] && in.pod(2).Alive() == nil })
	time.Sleep(observation)
	if in.pod(2).Ready() || !before[0].Ready() || !before[1].Ready() {
		t.Fatalf("only the pod that is cut off must be unready, and the update must wait:\n%s", in.kubectl("get pods"))
	}
	mustHold(t, fmt.Sprint(in.cluster.Evict(namespace, "flotilla-0")), "disruption budget")
	check(t, in.pod(2).Host.Reconnect())
	in.awaitImage(otherImage)
	mustHold(t, in.flotilla(0, "version"), "Flotilla other,")
}

func (in *installation) undoUpdate() {
	in.kubectl("rollout undo statefulset/flotilla")
	in.awaitImage(smallImage)
}

func (in *installation) awaitImage(name string) {
	in.await("every pod runs "+name, func() bool {
		ready, updated := 0, 0
		for ordinal := range 3 {
			if pod := in.pod(ordinal); pod.Ready() {
				if ready++; pod.Image == name {
					updated++
				}
			}
		}
		if ready < 2 {
			in.t.Fatal("the update took two pods at once")
		}
		return updated == 3
	})
	in.kubectl("rollout status statefulset/flotilla")
	in.awaitMembers(3)
}

// replace runs a command that deletes pods, and waits for new ones under their names.
func (in *installation) replace(command string, ordinals ...int) {
	before := map[int]*kube.Pod{}
	for _, ordinal := range ordinals {
		before[ordinal] = in.pod(ordinal)
	}
	in.kubectl(command)
	for ordinal, old := range before {
		in.await("a new pod has replaced "+old.Name, func() bool { return in.pod(ordinal) != old })
	}
}

func (in *installation) killEveryPod() {
	in.replace("delete pods --all --force --grace-period 0 --wait=false", 0, 1, 2)
	in.awaitMembers(3)
}

func (in *installation) loseVolume(ordinal, members int) {
	claim := fmt.Sprint("pvc/data-flotilla-", ordinal)
	volume := func() string { return in.kubectl("get " + claim + " --output jsonpath={.spec.volumeName}") }
	old := volume()
	in.replace(fmt.Sprint("delete --wait=false ", claim, " pod/flotilla-", ordinal), ordinal)
	if volume() == old {
		in.t.Fatal("the pod has its old volume")
	}
	in.awaitMembers(members)
}

func (in *installation) scale(replicas int) {
	in.kubectl(fmt.Sprint("scale statefulset/flotilla --replicas ", replicas))
	in.awaitMembers(replicas)
}

func (in *installation) scaleDownByMistake() {
	in.kubectl("scale statefulset/flotilla --replicas 3")
	in.kubectl("wait pod/flotilla-3 pod/flotilla-4 --for delete --timeout 2m")
	time.Sleep(observation)
	in.scale(5)
}

func (in *installation) decommission(ordinals ...int) {
	for _, ordinal := range ordinals {
		in.flotilla(ordinal, "decommission")
	}
	in.scale(slices.Min(ordinals))
	in.kubectl(fmt.Sprint("wait --for delete --timeout 2m pod/flotilla-", slices.Min(ordinals)))
}
