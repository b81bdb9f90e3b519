package cluster

import (
	"os"
	"path/filepath"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

// The survivor's ranges know of a table and of three splits within one range, and its metadata of none.
func TestRecoveryRespectsWhatOnlyTheRangesKnow(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	survivor, lost := c.Nodes[2], []string{hostID(t, c.Nodes[0]), hostID(t, c.Nodes[1])}
	l := fill(t, survivor, 300)
	survivor.Kill()
	earlier := map[string][]byte{}
	for _, name := range []string{"metadata", "raft/group-1.db"} {
		content, err := os.ReadFile(filepath.Join(survivor.Dir, name))
		must(t, err)
		earlier[name] = content
	}
	survivor.Start()
	session := harness.Connect(t, survivor.Address)
	harness.Exec(t, session, `CREATE TABLE app.forgotten (k int PRIMARY KEY)`)
	harness.Exec(t, session, `INSERT INTO app.forgotten (k) VALUES (1)`)
	harness.Close(session)
	// The first two are of one range, and the last is of its child.
	for _, at := range []string{"200000000000000000", "1300000000000000000", "100000000000000000"} {
		survivor.Prints("took the tokens", "split", "--token="+at)
	}
	survivor.AwaitPrints("", "verify") // after which the survivor has it all
	c.KillAll()
	for name, content := range earlier {
		must(t, os.WriteFile(filepath.Join(survivor.Dir, name), content, 0o600))
	}

	survivor.Launch()
	survivor.AwaitPrints("", "info")
	survivor.Prints(`^Recovered the metadata and 15 ranges`, "recover", lost[0], lost[1], "--accept-data-loss")
	session = harness.Connect(t, survivor.Address)
	harness.Exec(t, session, `CREATE TABLE app.later (k int PRIMARY KEY)`)
	var rows int
	if err := session.Query(`SELECT count(*) FROM app.later`).Scan(&rows); err != nil || rows != 0 {
		t.Errorf("a new table has %d rows: %v", rows, err)
	}
	survivor.Prints("The ring has 16 ranges", "split", "--token=4000000000000000000")
	l.verify(t, session, gocql.Quorum)
}
