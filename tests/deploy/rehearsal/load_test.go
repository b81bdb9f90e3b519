//go:build deploy

package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/history"
	"flotilla/tests/jepsen/workloads"
)

const clientsPerWorkload = 2

// checkedLoad runs the fault tests' CQL workloads. Each operation goes to a pod that the client service offers.
type checkedLoad struct {
	*installation
	workloads []workloads.Workload
	recorder  *history.Recorder
	stop      func()

	mu    sync.Mutex
	nodes map[string]*workloads.Node
}

func startCheckedLoad(in *installation) *checkedLoad {
	l := &checkedLoad{installation: in, recorder: history.NewRecorder(), nodes: map[string]*workloads.Node{}}
	l.workloads = slices.DeleteFunc(workloads.All(), func(w workloads.Workload) bool { return strings.HasPrefix(w.Name, "register_") })
	statements := []string{workloads.Keyspace}
	for _, workload := range l.workloads {
		statements = append(statements, workload.Schema...)
	}
	for _, statement := range statements {
		check(in.t, l.client(l.workloads[0]).Exec(gocql.Quorum, statement))
	}
	ctx, cancel := context.WithCancel(in.t.Context())
	var running sync.WaitGroup
	l.stop = func() { cancel(); running.Wait() }
	in.t.Cleanup(func() {
		l.stop()
		for _, node := range l.nodes {
			node.Close()
		}
	})
	for _, workload := range slices.Repeat(l.workloads, clientsPerWorkload) {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(time.Duration(2 * clientsPerWorkload * float64(time.Second) / workload.PerSecond))) {
				if client := l.client(workload); client != nil {
					workload.Step(client)
				}
			}
		})
	}
	return l
}

// client returns nil while no pod is ready.
func (l *checkedLoad) client(workload workloads.Workload) *workloads.Client {
	backend := l.kubelet.Backend(l.service + ":9042")
	if backend == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes[backend] == nil {
		l.nodes[backend] = &workloads.Node{Address: strings.TrimSuffix(backend, ":9042"), LogIn: l.logIn}
	}
	return &workloads.Client{
		Node: l.nodes[backend], Recorder: l.recorder, Template: history.Op{Workload: workload.Name},
		Rand: rand.New(rand.NewPCG(rand.Uint64(), 0)),
	}
}

// awaitProgress returns when this many more operations have succeeded.
func (l *checkedLoad) awaitProgress(operations int) {
	l.t.Helper()
	succeeded := func() int { return history.Count(l.recorder.Ops())[history.OK] }
	goal := succeeded() + operations
	l.await("the load goes on", func() bool { return succeeded() >= goal })
}

// verify stops the load, reads what every key came to, and has the history checked.
func (l *checkedLoad) verify() {
	l.stop()
	ofWorkload := func(name string) []history.Op {
		return slices.DeleteFunc(l.recorder.Ops(), func(op history.Op) bool { return op.Workload != name })
	}
	for _, workload := range l.workloads {
		for key := range maps.Keys(history.ByKey(ofWorkload(workload.Name))) {
			harness.Eventually(l.t, func() error {
				client := l.client(workload)
				if client.Template.Final = true; !workload.Final(client, key) {
					return fmt.Errorf("%s has no final reading of the key %d", workload.Name, key)
				}
				return nil
			})
		}
		ops := ofWorkload(workload.Name)
		for _, anomaly := range checkers.EachKey(ops, workload.Check) {
			l.t.Errorf("%v\n%v", anomaly, anomaly.History)
		}
		if anomaly := checkers.Enough(workload.Name, ops, 20); anomaly != nil {
			l.t.Error(anomaly)
		}
	}
	l.t.Logf("checked %d workloads: %v", len(l.workloads), history.Count(l.recorder.Ops()))
}
