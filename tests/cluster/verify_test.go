package cluster

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/peerpb"
	"flotilla/node/folder"
	"flotilla/storage"
	"flotilla/tests/harness"
)

func rangeFile(node *harness.Node, id int) string {
	return filepath.Join(node.Dir, "ranges", fmt.Sprint(id, ".db"))
}

// forge changes a stopped node's range as a bug would: behind Raft's back, and with good checksums.
func forge(t *testing.T, node *harness.Node, id int, change func(*storage.Range, *peerpb.RangeState)) {
	store, state := storage.NewStore(storage.Options{}), new(peerpb.RangeState)
	defer store.Close()
	var forged []byte
	rows, err := store.Open(rangeFile(node, id), storage.Hooks{Checkpoint: func() []byte { return forged }})
	must(t, err)
	must(t, state.UnmarshalVT(rows.State()))
	rows.Begin()
	change(rows, state)
	rows.End()
	forged, err = state.MarshalVT()
	must(t, err, rows.Flush(), rows.Close())
}

func TestVerify(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--write-buffer-mib", "1"}})
	session, asked, odd := harness.Connect(t, c.Addresses()[:2]...), c.Nodes[0], c.Nodes[2]
	createTables(t, session)
	expectFailures := func(summary string, patterns ...string) {
		t.Helper()
		harness.Eventually(t, func() error {
			output, err := asked.Run("verify")
			for _, pattern := range append(patterns, "flotilla: "+summary) {
				if err == nil || !regexp.MustCompile(pattern).MatchString(output) {
					return fmt.Errorf("no failure that matches %q in:\n%s", pattern, output)
				}
			}
			return nil
		})
	}

	var l load
	stop := l.run(session)
	for range 3 {
		l.await(t, 3000)
		awaitEqual(t, asked)
	}
	stop()
	l.verify(t, session, gocql.Quorum)

	odd.Signal(syscall.SIGSTOP)
	expectFailures("13 of 13", `Range 2: not every replica answered\n(.* index .*\n){2} +`+odd.Address+` +the node does not answer`)
	odd.Signal(syscall.SIGCONT)
	awaitEqual(t, asked)

	c.Flush()
	odd.Kill()
	forge(t, odd, 4, func(rows *storage.Range, _ *peerpb.RangeState) {
		for table := range rows.Estimates() {
			rows.DropTable(table)
		}
	})
	forge(t, odd, 7, func(_ *storage.Range, state *peerpb.RangeState) {
		state.Time += 3_600_000_000
	})
	metadata, path := new(peerpb.Metadata), filepath.Join(odd.Dir, "metadata")
	must(t, folder.ReadRecord(path, metadata))
	metadata.Catalog = bytes.ReplaceAll(metadata.Catalog, []byte(`"counts"`), []byte(`"mounts"`))
	must(t, folder.WriteRecord(path, metadata))
	odd.Start()
	expectFailures("3 of 13", "Metadata: the replicas differ", "Range 4: the replicas differ", "Range 7: the replicas differ", odd.Address)
}
