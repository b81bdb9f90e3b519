package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/tphakala/simd/f32"
	"golang.org/x/sync/errgroup"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/embeddings"
	"flotilla/tests/harness"
)

// points is what app.points should hold.
type points map[int][]float32

// write sets rows from the first on, and deletes those whose vector is nil.
func (p points) write(t *testing.T, session *gocql.Session, first int, vectors [][]float32) {
	var writes errgroup.Group
	writes.SetLimit(64)
	for i, v := range vectors {
		id := first + i
		query := session.Query(`INSERT INTO app.points (id, label, v, padding) VALUES (?, ?, ?, ?)`, id, id%10, v, make([]byte, 2000))
		if p[id] = v; v == nil {
			query = session.Query(`DELETE FROM app.points WHERE id = ?`, id)
			delete(p, id)
		}
		writes.Go(query.Consistency(gocql.Quorum).Exec)
	}
	must(t, writes.Wait())
}

// check searches with and without a filter, at the level at which the node that is asked reads its own replicas.
func (p points) check(session *gocql.Session, queries [][]float32) error {
	hits := 0
	for i, query := range queries {
		where, ids := "", slices.Collect(maps.Keys(p))
		if i%2 == 1 {
			where, ids = "WHERE label = 3", slices.DeleteFunc(ids, func(id int) bool { return id%10 != 3 })
		}
		slices.SortFunc(ids, func(a, b int) int { return cmp.Compare(f32.DotProduct(p[b], query), f32.DotProduct(p[a], query)) })
		rows := session.Query(`SELECT id, v FROM app.points `+where+` ORDER BY v ANN OF ? LIMIT 10`, query).Consistency(gocql.One).Iter()
		var v []float32
		for id := 0; rows.Scan(&id, &v); {
			rank := slices.Index(ids, id)
			if rank < 0 || !slices.Equal(v, p[id]) {
				return fmt.Errorf("row %d is gone, filtered out or out of date", id)
			} else if rank < 10 {
				hits++
			}
		}
		if err := rows.Close(); err != nil {
			return err
		}
	}
	if recall := float64(hits) / float64(10*len(queries)); recall < 0.95 {
		return fmt.Errorf("recall is %.2f", recall)
	}
	return nil
}

func awaitVectorIndex(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		var response pb.TableStatsResponse
		node.JSON(&response, "tablestats", "app.points")
		if !slices.ContainsFunc(response.Tables, func(s *pb.TableStats) bool { return s.Index == "near" && s.Runs >= 12 && s.StoredBytes > 0 }) {
			return fmt.Errorf("not every range has a piece of the index: %v", response.Tables)
		}
		return nil
	})
}

func TestVectorSearchSurvives(t *testing.T) {
	t.Parallel()
	const rows = 3000
	c := harness.Start(t, harness.Options{Nodes: 3, Flags: []string{"--raft-log-mib", "4"}})
	session, absent, p := harness.Connect(t, c.Nodes[0].Address), c.Nodes[2], points{}
	vectors := embeddings.Topics(7, 2*rows+20, 64)
	queries := vectors[2*rows:]
	createTables(t, session)
	harness.Exec(t, session, `CREATE TABLE app.points (id int PRIMARY KEY, label int, v vector<float, 64>, padding blob)`,
		`CREATE INDEX ON app.points (label) USING 'sai'`)
	absent.Kill()
	p.write(t, session, 0, vectors[:rows])
	c.Flush()
	harness.Exec(t, session, `CREATE INDEX near ON app.points (v) USING 'sai'`)
	must(t, p.check(session, queries))
	awaitVectorIndex(t, c.Nodes[0])
	p.write(t, session, 0, vectors[rows:rows*3/2])
	p.write(t, session, rows/2, make([][]float32, rows/3))
	must(t, p.check(session, queries))

	absent.Start()
	awaitEqual(t, absent)
	if !strings.Contains(absent.Log(), "installed a snapshot") {
		t.Error("the absent node took no snapshot")
	}
	awaitVectorIndex(t, absent)
	alone := harness.Connect(t, absent.Address)
	must(t, p.check(alone, queries))

	// Each write is found at once through another node, and no more once it is deleted.
	stop := repeat(t, func() error {
		for _, v := range [][]float32{vectors[2*rows-1], nil} {
			p.write(t, session, rows, [][]float32{v})
			var id int
			err := alone.Query(`SELECT id FROM app.points ORDER BY v ANN OF ? LIMIT 1`, vectors[2*rows-1]).Consistency(gocql.Quorum).Scan(&id)
			if err != nil || (id == rows) != (v != nil) {
				return fmt.Errorf("found row %d when row %d has %d elements: %w", id, rows, len(v), err)
			}
		}
		return p.check(alone, queries[:10])
	})
	splitEveryRange(c.Nodes[0])
	stop()

	c.Restart()
	session = harness.Connect(t, c.Addresses()...)
	awaitEqual(t, absent)
	must(t, p.check(session, queries))
}

// A range's page holds only so many whole rows, and the rest are read one by one.
func TestVectorSearchOfLargeRows(t *testing.T) {
	t.Parallel()
	const rows, rowBytes = 40, 100 << 10
	session := harness.Connect(t, harness.Start(t, harness.Options{Nodes: 1}).Addresses()...)
	createTables(t, session)
	harness.Exec(t, session, `CREATE TABLE app.large (k int, c int, v vector<float, 2>, body blob, PRIMARY KEY (k, c))`,
		`CREATE INDEX ON app.large (v) USING 'sai' WITH OPTIONS = {'similarity_function': 'euclidean'}`)
	for c := range rows {
		must(t, session.Query(`INSERT INTO app.large (k, c, v, body) VALUES (0, ?, ?, ?)`, c, []float32{float32(c), 0}, make([]byte, rowBytes+c)).Exec())
	}
	found := session.Query(`SELECT c, body FROM app.large ORDER BY v ANN OF [99, 0] LIMIT 30`).Iter()
	var body []byte
	want := rows - 1
	for c := 0; found.Scan(&c, &body); want-- {
		if c != want || len(body) != rowBytes+c {
			t.Fatalf("got row %d with %d bytes, want row %d", c, len(body), want)
		}
	}
	if must(t, found.Close()); want != rows-31 {
		t.Errorf("got %d rows, want 30", rows-1-want)
	}
}
