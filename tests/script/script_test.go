package script

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/datadriven"

	"flotilla/tests/harness"
)

var (
	cassandra      = flag.String("cassandra", "", "run against the Cassandra on this `host` instead of Flotilla")
	keyspacePrefix = flag.String("keyspace-prefix", "script", "begin each keyspace's name with this")
	pageSize       = flag.Int("page-size", 5000, "rows in a page, where a block does not say")
	alwaysFlush    = flag.Bool("flush", false, "flush before every block")
)

const keyspaceVariable = "$KEYSPACE"

func TestScripts(t *testing.T) {
	var cluster *harness.Cluster
	host := *cassandra
	if host == "" {
		cluster = harness.Start(t, harness.Options{Nodes: 1})
		host = cluster.Addresses()[0]
	}
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		name, _ := filepath.Rel("testdata", path)
		r := &runner{cluster: cluster, host: host, keyspace: *keyspacePrefix + "_" + notInName.ReplaceAllString(name, "_")}
		r.createKeyspace(t)
		datadriven.RunTest(t, path, r.run)
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]`)

// runner runs one file.
type runner struct {
	cluster  *harness.Cluster // nil for Cassandra
	host     string
	keyspace string
	session  *gocql.Session
}

func (r *runner) createKeyspace(t *testing.T) {
	drop := "DROP KEYSPACE IF EXISTS " + r.keyspace
	r.connect(t, "")
	harness.Exec(t, r.session, drop,
		"CREATE KEYSPACE "+r.keyspace+" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	r.connect(t, r.keyspace)
	t.Cleanup(func() {
		defer harness.Close(r.session)
		harness.Exec(t, r.session, drop)
	})
}

func (r *runner) connect(t *testing.T, keyspace string) {
	config := harness.Config(r.host)
	config.Keyspace = keyspace
	config.DisableSkipMetadata = true // Protocol v4 cannot tell the driver that ALTER TABLE changed a result.
	session, err := config.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	if r.session != nil {
		harness.Close(r.session)
	}
	r.session = session
}

func (r *runner) run(t *testing.T, block *datadriven.TestData) string {
	if *alwaysFlush && r.cluster != nil {
		r.cluster.Flush()
	}
	if r.cluster == nil && block.HasArg("harmful") {
		return block.Expected
	}
	var answer strings.Builder
	switch block.Cmd {
	case "cql", "prepare":
		options := readOptions(t, block)
		for _, statement := range splitStatements(strings.ReplaceAll(block.Input, keyspaceVariable, r.keyspace)) {
			if block.Cmd == "cql" {
				answer.WriteString(r.execute(t, statement, options))
			} else {
				answer.WriteString(r.prepare(t, statement))
			}
		}
		if strings.Contains(block.Input, "CREATE INDEX") {
			r.awaitIndexes(t)
		}
	case "flush":
		if r.cluster != nil {
			r.cluster.Flush()
		}
	case "expire":
		time.Sleep(2 * time.Second)
	case "restart":
		if r.cluster != nil {
			r.cluster.Restart()
			r.connect(t, r.keyspace)
		}
	default:
		block.Fatalf(t, "unknown command %q", block.Cmd)
	}
	if r.cluster == nil && (block.HasArg("differs") || withoutMessages(answer.String()) == withoutMessages(block.Expected)) {
		return block.Expected
	}
	return answer.String()
}

// awaitIndexes returns when each index of the script's keyspace is built. Cassandra fails a query on one before that.
func (r *runner) awaitIndexes(t *testing.T) {
	count := func(from string) (rows int) {
		harness.Check(t, r.session.Query("SELECT count(*) FROM "+from+" = ?", r.keyspace).Scan(&rows))
		return rows
	}
	harness.Eventually(t, func() error {
		if built, all := count(`system."IndexInfo" WHERE table_name`), count("system_schema.indexes WHERE keyspace_name"); built < all {
			return fmt.Errorf("%d of %d indexes are built", built, all)
		}
		return nil
	})
}

type options struct {
	pageSize                          int
	types, vertical, sorted, warnings bool
}

func readOptions(t *testing.T, block *datadriven.TestData) options {
	for _, arg := range block.CmdArgs {
		if !slices.Contains([]string{"page-size", "types", "vertical", "sorted", "warnings", "differs", "harmful"}, arg.Key) {
			block.Fatalf(t, "unknown option %q", arg.Key)
		}
	}
	o := options{*pageSize, block.HasArg("types"), block.HasArg("vertical"), block.HasArg("sorted"), block.HasArg("warnings")}
	block.MaybeScanArgs(t, "page-size", &o.pageSize)
	return o
}

var (
	batchStart = regexp.MustCompile(`(?i)^\s*BEGIN\s`)
	batchEnd   = regexp.MustCompile(`(?i)\bAPPLY\s+BATCH\b`)
)

func splitStatements(input string) (statements []string) {
	var pending string
	for line := range strings.Lines(input) {
		pending += line
		text, ended := strings.CutSuffix(strings.TrimSpace(pending), ";")
		if ended && (!batchStart.MatchString(text) || batchEnd.MatchString(text)) {
			statements, pending = append(statements, text), ""
		}
	}
	if pending = strings.TrimSpace(pending); pending != "" {
		statements = append(statements, pending)
	}
	return statements
}
