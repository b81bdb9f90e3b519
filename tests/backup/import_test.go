package backup

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"flotilla/cmd/flotilla/importer"
	"flotilla/tests/harness"
)

var (
	cassandra  = flag.String("cassandra", "", "the host of a Cassandra 5 with materialized views on, to import from")
	importRows = flag.Int("import-rows", 100_000, "how many rows TestImportFromCassandra imports")
	keepSource = flag.Bool("keep-source", false, "keep the keyspace in Cassandra, and use one that is there")
)

// TestImportFromCassandra kills an import of rows of every type on the way, and runs it again.
func TestImportFromCassandra(t *testing.T) {
	if *cassandra == "" {
		t.Skip("needs -cassandra HOST")
	}
	keyspace, source := fmt.Sprint("backup_import_", *importRows), harness.Connect(t, *cassandra)
	if !*keepSource || source.Query("SELECT id FROM "+keyspace+".people WHERE id = 2").Scan(new(int)) != nil {
		harness.Exec(t, source, "DROP KEYSPACE IF EXISTS "+keyspace)
		fill(t, source, keyspace, *importRows)
	}
	if !*keepSource {
		defer harness.Exec(t, source, "DROP KEYSPACE "+keyspace)
	}
	node := harness.Start(t, harness.Options{Nodes: 3}).Nodes[0]
	command := []string{"import", "--from", *cassandra, "--state", filepath.Join(t.TempDir(), "state"), keyspace}

	began := time.Now()
	killAt(t, node, `^Copying the rows of \w+\.every: .*\([2-9]\d%\)`, command...)
	t.Logf("killed after %.1f s", time.Since(began).Seconds())
	output := node.Prints(fmt.Sprintf(`^%s.every +%d +equal$`, keyspace, *importRows+2), command...)
	t.Logf("imported and verified after %.1f s in all:\n%s", time.Since(began).Seconds(), output)
	if first := regexp.MustCompile(`(?m)^Copying the rows of \w+\.every.*`).FindString(output); !regexp.MustCompile(`\(\d+%\)`).MatchString(first) {
		t.Errorf("the second run started over: %s", first)
	}
	compare(t, *importRows, *cassandra, keyspace, node.Address, keyspace)
	wantDerived(t, harness.Connect(t, node.Address), keyspace)
}

// TestImport has a secured Flotilla stand in for Cassandra.
func TestImport(t *testing.T) {
	from := harness.StartSecure(t, harness.Options{Nodes: 1})
	source := from.Connect(harness.AdminUser, harness.AdminPassword, from.Addresses()...)
	fill(t, source, "shop", 1000)
	node := harness.Start(t, harness.Options{Nodes: 1, Flags: []string{"--datacenter", "east"}}).Nodes[0]
	target, state := harness.Connect(t, node.Address), filepath.Join(t.TempDir(), "state")
	harness.Exec(t, source, "ALTER KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1}")
	command := func(arguments ...string) []string {
		return append(arguments, "--from", from.Nodes[0].Address, "--from-tls-ca", from.Certs.Authority().Cert, "--state", state)
	}

	node.Refuses(`cannot connect to Cassandra at .* \(see --from-user and --from-tls-ca\)`, command("import")...)
	node.Env = []string{"FLOTILLA_FROM_PASSWORD=" + harness.AdminPassword}
	node.Refuses(`there is no keyspace or table "shop.Every"`, command("import", "shop.Every")...)
	node.Prints(`^shop.people +2 +equal\nKeyspace shop has the replication \{'class': 'NetworkTopologyStrategy', 'replication_factor': 3\}`,
		command("import", "shop.people")...)
	wantDerived(t, target, "shop")

	// What does not fit or differs is named, and the next run repeats only that.
	harness.Exec(t, target, "CREATE TABLE shop.nothing (k text PRIMARY KEY)", "INSERT INTO shop.people (id) VALUES (3)",
		"UPDATE shop.people SET city = 'Oslo' WHERE id = 1", "UPDATE shop.people SET city = 'Rome' WHERE id = 2")
	for _, want := range []string{
		`^shop.every +1002 +equal$`, `^shop.people +2 +differs in 3 rows$`,
		`^In shop.people, where id = 1, city was written at \d+ in Cassandra and at \d+ here\.$`,
		`^In shop.people, where id = 2, the value of city differs\.$`, `^In shop.people, where id = 3, Cassandra has no such row\.$`,
		`^Not carried: table shop.nothing: the table here `, `^shop.every has rows with only a key \(\d+\)`,
	} {
		node.Refuses(want, command("import")...)
	}
	harness.Exec(t, target, "TRUNCATE shop.people", "DROP TABLE shop.nothing")
	var report importer.Report
	node.JSON(&report, command("import")...)
	if _, err := os.Stat(state); !os.IsNotExist(err) || len(report.Tables) != 5 || len(report.LeftOut) > 0 || !report.Tables[4].Verified {
		t.Errorf("after an import that succeeded: %+v, and the state: %v", report, err)
	}
	wantDerived(t, target, "shop")
	wantRows(t, target, "SELECT count(*) FROM shop.every", "1002")

	// Counters are set and never added to, and those that have moved on here are not set unasked.
	const counter = "SELECT n, total FROM shop.counts WHERE k = 0 AND c = 5"
	wantRows(t, target, counter, "-15 2")
	harness.Exec(t, target, "UPDATE shop.counts SET n = n + 1 WHERE k = 0 AND c = 5")
	node.Refuses(`shop.counts already holds counters here`, command("import", "shop.counts")...)
	node.Prints(`^shop.counts +10 +equal$`, command("import", "shop.counts", "--overwrite-counters")...)
	wantRows(t, target, counter, "-15 2")
}
