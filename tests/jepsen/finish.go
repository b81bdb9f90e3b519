package jepsen

import (
	"fmt"
	"maps"
	"slices"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/faults"
	"flotilla/tests/jepsen/history"
	"flotilla/tests/jepsen/workloads"
)

// A healed cluster recovers in a second or two. The rest is for a busy machine.
const (
	recoveryPatience = 30 * time.Second
	recoveryRetry    = 200 * time.Millisecond
)

// finish requires the healed cluster to complete its joins and removals, and to take writes on every replica. It then
// reads what each key came to, and has the replicas compared.
func (r *run) finish() {
	if r.require(checkers.NotRecovered, r.cluster.Settled) && r.require(checkers.NotRecovered, r.writeEverywhere) {
		verified := r.require(checkers.UnequalReplicas, r.verify)
		// Reads may come upon damage that lay unnoticed, and rebuild a replica.
		if r.readEveryKey(); verified {
			r.require(checkers.UnequalReplicas, r.verify)
		}
	}
	for _, crash := range slices.Compact(r.cluster.Revive()) {
		r.anomalies = append(r.anomalies, *checkers.Found(checkers.Crashed, "%s", crash))
	}
}

// require records an anomaly unless attempt succeeds in time.
func (r *run) require(kind checkers.Kind, attempt func() error) bool {
	for began := time.Now(); ; time.Sleep(recoveryRetry) {
		err := attempt()
		if err != nil && time.Since(began) < recoveryPatience {
			continue
		}
		if err != nil {
			r.anomalies = append(r.anomalies, *checkers.Found(kind, "after %v: %v", recoveryPatience, err))
		}
		return err == nil
	}
}

func (r *run) writeEverywhere() error {
	r.cluster.Revive()
	for row := range workloads.BallastKeys {
		node := row % faults.Nodes
		if err := r.nodes[node].Exec(gocql.All, `DELETE filling FROM jepsen.ballast WHERE k = ?`, row); err != nil {
			return fmt.Errorf("a write at ALL through node %d: %w", node+1, err)
		}
	}
	return nil
}

// verify may be tried again, because replicas that differ go on differing.
func (r *run) verify() error {
	if output, err := r.cluster.Nodes[0].Run("verify"); err != nil {
		return fmt.Errorf("flotilla verify: %w: %s", err, output)
	}
	return nil
}

func (r *run) readEveryKey() {
	byWorkload := history.GroupBy(r.recorder.Ops(), func(op history.Op) string { return op.Workload })
	for i, workload := range r.workloads {
		var clients []*workloads.Client
		for node := range r.nodes {
			clients = append(clients, r.newClient(i, node))
			clients[node].Template.Final = true
		}
		unread := slices.Sorted(maps.Keys(history.ByKey(byWorkload[workload.Name])))
		r.require(checkers.NotRecovered, func() error {
			unread = slices.DeleteFunc(unread, func(key int) bool { return workload.Final(clients[key%faults.Nodes], key) })
			if len(unread) > 0 {
				return fmt.Errorf("%s has no final reading of the keys %v", workload.Name, unread)
			}
			return nil
		})
	}
}
