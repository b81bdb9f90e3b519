package verbs

import (
	"testing"

	"flotilla/tests/harness"
)

func TestStress(t *testing.T) {
	c := harness.StartSecure(t, harness.Options{Nodes: 1})
	node, session := c.Nodes[0], c.Connect(harness.AdminUser, harness.AdminPassword, c.Nodes[0].Address)
	node.Prints(`^ycsb-a +YCSB A`, "stress")

	// The workloads whose tables cannot be made small are left to make bench.
	names := []string{"write", "ticks", "read*", "mixed", "lwt", "counter", "batch", "write-*", "contended-lwt", "grpc-*",
		"ycsb-*", "wide-*", "hot", "ttl", "scan", "count", "unprepared-*", "shop", "collection-*"}
	var results []struct {
		Workload             string
		Operations, Failures int
		P99                  float64 `json:"p99_ms"`
	}
	node.JSON(&results, append([]string{"stress", "--scale", "0.005", "--operations", "40", "--in-flight", "4"}, names...)...)
	if len(results) < len(names) {
		t.Errorf("only these ran: %v", results)
	}
	for _, r := range results {
		if r.Operations != 40 && r.Workload != "contended-lwt" || r.Failures != 0 || r.P99 <= 0 {
			t.Errorf("%+v", r)
		}
	}
	var left int
	if err := session.Query(`SELECT count(*) FROM system_schema.tables WHERE table_name = 'written' ALLOW FILTERING`).Scan(&left); err != nil || left != 0 {
		t.Errorf("%d keyspaces were left behind (%v)", left, err)
	}

	node.Prints(`^write: +1 s .* a second +p50 .* failed 0\n(.*\n)*Workload +Operations .*\nwrite +30 `,
		"stress", "write", "--rate", "20", "--operations", "30", "--keyspace", "kept", "--keep")
	node.Refuses(`already exists`, "stress", "write", "--keyspace", "kept")
	if err := session.Query(`SELECT count(*) FROM kept.written`).Scan(&left); err != nil || left != 30 {
		t.Errorf("the kept keyspace has %d rows (%v)", left, err)
	}
	node.Refuses(`no workload is called "wirte"`, "stress", "wirte")
	node.Refuses(`--keyspace "a b"`, "stress", "write", "--keyspace", "a b")
}
