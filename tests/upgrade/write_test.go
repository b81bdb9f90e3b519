package upgrade

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

var release = flag.String("release", "", "write the fixture of this name, replacing any that has it")

const flushedRounds = 3

func TestWriteFixture(t *testing.T) {
	if *release == "" {
		t.Skip("make fixture runs this")
	}
	cluster := harness.Start(t, harness.Options{Nodes: 3, Env: firstLogin, Flags: []string{"--raft-log-mib", "16"}})
	first, third, dir := cluster.Nodes[0], cluster.Nodes[2], filepath.Dir(cluster.Nodes[0].Dir)
	w := newWriter(t, first)
	w.run(schema, 0)
	for round := range flushedRounds {
		w.writeRound(round)
		cluster.Flush()
		if round == 0 {
			first.Prints(`took the tokens`, "split", "--token=1000000000000000000")
		}
	}
	w.run(schemaChanges, 0)
	awaitTable(t, third, "wide", "", "several runs", func(s *pb.TableStats) bool { return s.Runs > 1 })
	for _, index := range []string{"by_city", "by_age", "by_tag", "by_taste"} {
		awaitTable(t, third, "people", index, "a stored index", func(s *pb.TableStats) bool { return s.StoredBytes > 0 })
	}

	first.AwaitPrints(`equals its table`, "verify") // the view is built
	w.writeRound(flushedRounds)
	awaitTable(t, third, "every_type", "", "rows that only the log has", func(s *pb.TableStats) bool { return s.BufferBytes > 0 })
	third.Kill()
	files := map[string][]byte{"reads": newClient(t, first).record(reads)}
	first.Prints(`^Backed up`, "backup", filepath.Join(dir, "backup"))
	first.Prints(`^Flushed`, "flush")
	cluster.KillAll()
	files[archiveName] = pack(t, dir)

	cluster.StartAll()
	later := newClient(t, first)
	files["writes"] = later.record(writes)
	files["reads-after"] = later.record(reads)
	fixture := filepath.Join("testdata", *release)
	check(t, os.MkdirAll(fixture, 0o755))
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(fixture, name), content, 0o644))
	}
}

// awaitTable makes sure that the fixture holds what it is meant to.
func awaitTable(t *testing.T, node *harness.Node, table, index, what string, has func(*pb.TableStats) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		var stats pb.TableStatsResponse
		node.JSON(&stats, "tablestats", "kept."+table)
		if !slices.ContainsFunc(stats.Tables, func(s *pb.TableStats) bool { return s.Index == index && has(s) }) {
			return fmt.Errorf("%s lacks %s: %v", table, what, &stats)
		}
		return nil
	})
}

// writer writes at ALL, with timestamps that are the same in each run, so that two fixtures' answers can be compared.
type writer struct {
	t         *testing.T
	session   *gocql.Session
	timestamp int64
}

func newWriter(t *testing.T, node *harness.Node) *writer {
	config := harness.Config(node.Address)
	config.Consistency, config.Authenticator = gocql.All, gocql.PasswordAuthenticator{Username: admin, Password: password}
	harness.Exec(t, harness.Open(t, config), "CREATE KEYSPACE kept WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 3}")
	config.Keyspace = "kept"
	return &writer{t: t, session: harness.Open(t, config), timestamp: 1.7e15}
}

func (w *writer) exec(text string, values ...any) {
	w.timestamp++
	if err := w.session.Query(text, values...).WithTimestamp(w.timestamp).Exec(); err != nil {
		w.t.Fatalf("%s: %v", text, err)
	}
}

// run puts the round's number for $N, and that of the one before for $P.
func (w *writer) run(statements []string, round int) {
	numbers := strings.NewReplacer("$N", strconv.Itoa(round), "$P", strconv.Itoa(round-1))
	for _, text := range statements {
		w.exec(numbers.Replace(text))
	}
}

func (w *writer) writeRound(round int) {
	// Many blocks that compress.
	const wideRows = 400
	ids := make([]int, wideRows)
	for i := range ids {
		ids[i] = round*wideRows + i
	}
	w.exec("UPDATE wide SET v = ? WHERE k = 'one' AND c IN ?", fmt.Sprint("a row of round ", round), ids)

	// A block that does not, and a row that is larger than a segment.
	noise := make([]byte, 6000)
	_, _ = rand.NewChaCha8([32]byte{byte(round)}).Read(noise)
	w.exec("INSERT INTO large (k, c, v) VALUES (0, ?, ?)", round, noise)
	w.exec("INSERT INTO large (k, c, v) VALUES (1, ?, ?)", round, slices.Repeat(noise[:100], 3000))

	const people = 40
	for id := round * people; id < (round+1)*people; id++ {
		w.exec("INSERT INTO people (id, city, age, tags, taste) VALUES (?, ?, ?, ?, ?)",
			id, fmt.Sprint("City ", id%20), id%70, []string{fmt.Sprint("tag", id%30)}, []float32{float32(id), float32(id % 3), 1})
	}
	w.run(eachRound, round)
}
