package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

// A replica's log goes before its file. A crash between the two leaves a file that names this node as the only voter,
// as any of a lone node's files does.
func TestNodeStartsAfterACrashWhileRemovingAReplica(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 1})
	first := c.Nodes[0]
	l := fill(t, first, 200)
	c.Flush()
	content, err := os.ReadFile(filepath.Join(first.Dir, "ranges", "2.db"))
	must(t, err)
	c.Add().Start()
	first.AwaitLog(0, "removed a replica")
	first.Kill()

	id := regexp.MustCompile(`removed a replica.* range=(\d+)`).FindStringSubmatch(first.Log())[1]
	left := filepath.Join(first.Dir, "ranges", id+".db")
	must(t, os.WriteFile(left, content, 0o600))
	first.Start()
	if _, err := os.Stat(left); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was not removed: %v", left, err)
	}
	l.verify(t, harness.Connect(t, first.Address), gocql.Quorum)
}
