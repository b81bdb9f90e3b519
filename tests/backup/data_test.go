package backup

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
	"flotilla/tests/differential/wire"
	"flotilla/tests/harness"
)

const rowsPerPartition = 20

func everyTypeSchema(keyspace string) []string {
	statements := []string{
		"CREATE KEYSPACE KS WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TYPE KS.place (name text, height int)",
		"CREATE TYPE KS.trip (start frozen<place>, stops frozen<list<int>>, paid boolean)",
		`CREATE TABLE KS.every (k bigint, c int, shared text STATIC, tags set<int> STATIC,
			a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, db double, du duration, f float, ip inet, i int,
			si smallint, tx text, ti time, ts timestamp, tu timeuuid, ty tinyint, u uuid, vi varint,
			l list<int>, s set<text>, m map<int, text>, trip trip, fm frozen<map<text, frozen<place>>>, v vector<float, 2>,
			tp tuple<int, text>, PRIMARY KEY (k, c))`,
		`CREATE TABLE KS."Keys" (a text, b tuple<int, text>, c decimal, "D e" int, PRIMARY KEY ((a, b), c)) WITH CLUSTERING ORDER BY (c DESC)`,
		"CREATE TABLE KS.counts (k bigint, c int, n counter, total counter STATIC, PRIMARY KEY (k, c))",
		"CREATE TABLE KS.people (id int PRIMARY KEY, city text, taste vector<float, 2>)",
		"CREATE TABLE KS.nothing (k int PRIMARY KEY)",
		"CREATE INDEX people_city ON KS.people (city)",
		"CREATE INDEX people_taste ON KS.people (taste) USING 'sai'",
		"CREATE MATERIALIZED VIEW KS.by_city AS SELECT id, city FROM KS.people WHERE id IS NOT NULL AND city IS NOT NULL PRIMARY KEY (city, id)",
	}
	for i := range statements {
		statements[i] = strings.ReplaceAll(statements[i], "KS", keyspace)
	}
	return statements
}

func everyTypeCatalog(t testing.TB, keyspace string) *schema.Catalog {
	catalog := schema.Empty()
	for _, statement := range everyTypeSchema(keyspace) {
		tree, err := syntax.Parse(statement)
		check(t, err)
		result, err := ddl.Apply(catalog, tree, ddl.Env{})
		check(t, err)
		catalog = result.Catalog
	}
	return catalog
}

var check = harness.Check

// raw is bound as it is.
type raw []byte

func (r raw) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return r, nil }

func randomValue(r *rand.Rand, t *types.Type) []byte {
	n := r.Int64N(200) - 100
	var parts [][]byte
	switch t.Kind {
	case types.KindASCII, types.KindText, types.KindBlob:
		return []byte("abcdefgh"[r.IntN(9):])
	case types.KindBoolean:
		return types.EncodeBoolean(n > 0)
	case types.KindFloat:
		return types.EncodeFloat(float32(n) / 4)
	case types.KindDouble:
		return types.EncodeDouble(float64(n) / 3)
	case types.KindDecimal:
		return append(types.EncodeInt(r.Int32N(3)), types.EncodeVarint(big.NewInt(10*n))...)
	case types.KindDuration:
		return []byte{2, 4, byte(2 * r.IntN(50))}
	case types.KindInet, types.KindDate:
		return types.EncodeInt(int32(n))
	case types.KindTime, types.KindTimestamp:
		return types.EncodeBigint(n + 100)
	case types.KindUUID, types.KindTimeUUID:
		return binary.BigEndian.AppendUint64([]byte{0, 0, 0, byte(n), 0, 0, 0x10, 0}, 1<<63)
	case types.KindList, types.KindSet, types.KindMap, types.KindVector:
		for range max(t.Dimension, 1+r.IntN(2)) {
			for _, param := range t.Params {
				parts = append(parts, randomValue(r, param))
			}
		}
		return t.Join(parts)
	case types.KindUDT:
		for _, field := range t.Params {
			if parts = append(parts, nil); r.IntN(4) > 0 {
				parts[len(parts)-1] = randomValue(r, field)
			}
		}
		return t.Join(parts)
	}
	return t.EncodeInteger(n)
}

// fill creates the keyspace, and gives the table every this many rows. Write times and TTLs differ from cell to cell.
func fill(t testing.TB, session *gocql.Session, keyspace string, rows int) {
	harness.Exec(t, session, everyTypeSchema(keyspace)...)
	table := everyTypeCatalog(t, keyspace).Table(keyspace, "every")
	var next atomic.Int64
	var writers errgroup.Group
	for range 4 {
		writers.Go(func() error {
			for k := next.Add(1); k <= int64(rows/rowsPerPartition); k = next.Add(1) {
				if err := fillPartition(session, table, k); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, writers.Wait())
	for _, statement := range []string{
		"INSERT INTO KS.every (k, shared) VALUES (-1, 'only static') USING TTL 90000",
		"INSERT INTO KS.every (k, c, i, tp, fm, tx) VALUES (-2, 1, blobAsInt(0x), (null, null), {}, '') USING TIMESTAMP -5",
		`INSERT INTO KS."Keys" (a, b, c, "D e") VALUES ('', (1, 'x'), 1.50, 1)`,
		`INSERT INTO KS."Keys" (a, b, c) VALUES ('é', (null, 'y'), 2.0)`,
		`INSERT INTO KS."Keys" (a, b, c, "D e") VALUES ('é', (null, 'y'), -7, 3) USING TTL 80000`,
		"INSERT INTO KS.people (id, city, taste) VALUES (1, 'Oslo', [1, 0.5])",
		"INSERT INTO KS.people (id, city, taste) VALUES (2, 'Lima', [0.5, 1])",
	} {
		harness.Exec(t, session, strings.ReplaceAll(statement, "KS", keyspace))
	}
}

func fillPartition(session *gocql.Session, table *schema.Table, k int64) error {
	r, batch := rand.New(rand.NewPCG(uint64(k), 0)), session.Batch(gocql.UnloggedBatch)
	var names []string
	for _, column := range table.Regular {
		if column.Name != "tp" { // the driver binds a tuple by its fields
			names = append(names, column.Name)
		}
	}
	insert := fmt.Sprintf("INSERT INTO %s (k, c, tp, %s) VALUES (?, ?, (?, ?)%s) USING TIMESTAMP ? AND TTL ?",
		table, strings.Join(names, ", "), strings.Repeat(", ?", len(names)))
	stamp := func() int64 { return 1.7e15 + r.Int64N(1e9) }
	ttl := func() int { return r.IntN(3) / 2 * (50_000 + r.IntN(50_000)) }
	for c := range rowsPerPartition {
		if r.IntN(50) == 0 {
			batch.Query("INSERT INTO "+table.String()+" (k, c) VALUES (?, ?)", k, c)
			continue
		}
		values := []any{k, c, c, "t"}
		for _, name := range names {
			if values = append(values, gocql.UnsetValue); r.IntN(10) > 0 {
				values[len(values)-1] = raw(randomValue(r, table.Column(name).Type))
			}
		}
		if batch.Query(insert, append(values, stamp(), ttl())...); r.IntN(10) == 0 {
			batch.Query("UPDATE "+table.String()+" USING TIMESTAMP ? AND TTL ? SET i = 7, l = [8] + l, s = s + {'z'}, m[0] = 'y', trip.paid = true "+
				"WHERE k = ? AND c = ?", stamp()+1e9, ttl(), k, c)
		}
	}
	if k%3 == 0 {
		batch.Query("UPDATE "+table.String()+" USING TTL ? SET shared = 'x', tags = {1, 2} WHERE k = ?", ttl(), k)
	}
	if err := batch.Exec(); err != nil || k%5 != 0 {
		return err
	}
	return session.Query("UPDATE "+table.Keyspace+".counts SET n = n + ?, total = total + 1 WHERE k = ? AND c = ?", k-20, k/15, k%15).Exec()
}

// compare reads the tables of fill through CQL on two hosts, and wants equal values, write times and expiry.
func compare(t testing.TB, rows int, wantHost, wantKeyspace, gotHost, gotKeyspace string) {
	t.Helper()
	want, got := dial(t, wantHost), dial(t, gotHost)
	compared := 0
	for _, table := range everyTypeCatalog(t, "ks").Tables() {
		var selectors, key []string
		for _, column := range table.Columns {
			name := types.QuoteName(column.Name)
			if selectors = append(selectors, name); column.Role == schema.PartitionKey {
				key = append(key, name)
			} else if !column.IsPrimaryKey() && !table.IsCounter() {
				selectors = append(selectors, "writetime("+name+")", "ttl("+name+")")
			}
		}
		slices := uint64(1)
		if table.Name == "every" {
			slices += uint64(rows / 400)
		}
		for i, width := uint64(0), math.MaxUint64/slices; i < slices; i++ {
			query := func(keyspace string) string {
				return fmt.Sprintf("SELECT %s FROM %s.%s WHERE token(%s) > %d AND token(%[4]s) <= %[6]d", strings.Join(selectors, ", "),
					keyspace, types.QuoteName(table.Name), strings.Join(key, ", "), int64(1<<63+i*width), int64(1<<63+(i+1)*width))
			}
			a, b := readWithExpiry(t, want, query(wantKeyspace)), readWithExpiry(t, got, query(gotKeyspace))
			if len(a.Rows) != len(b.Rows) {
				t.Fatalf("%s: %d rows, want %d", query(gotKeyspace), len(b.Rows), len(a.Rows))
			}
			for row := range a.Rows {
				for j, value := range a.Rows[row] {
					if other := b.Rows[row][j]; !bytes.Equal(value, other) || (value == nil) != (other == nil) {
						t.Fatalf("%s of %s in the row %x: %x, want %x", a.Columns[j].Name, table.Name, a.Rows[row][:2], other, value)
					}
				}
			}
			compared += len(a.Rows)
		}
	}
	if compared < rows {
		t.Fatalf("compared only %d rows of %d", compared, rows)
	}
}

func dial(t testing.TB, host string) *wire.Conn {
	conn, err := wire.Dial(host)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// readWithExpiry turns each TTL into its time of expiry, exactly, by reading until a query falls within one second.
func readWithExpiry(t testing.TB, conn *wire.Conn, query string) (answer *wire.Answer) {
	t.Helper()
	const margin = 10 * time.Millisecond
	var second int64
	harness.Eventually(t, func() (err error) {
		second = time.Now().Add(-margin).Unix()
		if answer, err = conn.Query(wire.Statement{Text: query}, wire.Options{}); err != nil {
			t.Fatal(err)
		} else if answer.Refusal != nil {
			t.Fatalf("%s: %v", query, answer.Refusal)
		}
		if time.Now().Add(margin).Unix() != second {
			return fmt.Errorf("%s takes too long", query)
		}
		return nil
	})
	for j, column := range answer.Columns {
		if !strings.HasPrefix(column.Name, "ttl(") {
			continue
		}
		for _, row := range answer.Rows {
			ttls := [][]byte{row[j]}
			if column.Type.Kind == types.KindList {
				ttls = column.Type.Split(nil, row[j])
			}
			for _, ttl := range ttls {
				if ttl != nil {
					binary.BigEndian.PutUint32(ttl, uint32(second)+binary.BigEndian.Uint32(ttl))
				}
			}
		}
	}
	return answer
}

// wantRows waits until a query returns these rows, each as its values joined by spaces.
func wantRows(t testing.TB, session *gocql.Session, query string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		rows, got := session.Query(query).Iter(), []string{}
		for row := map[string]any{}; rows.MapScan(row); row = map[string]any{} {
			var values []string
			for _, column := range rows.Columns() {
				values = append(values, fmt.Sprint(row[column.Name]))
			}
			got = append(got, strings.Join(values, " "))
		}
		if err := rows.Close(); err != nil || strings.Join(got, "\n") != strings.Join(want, "\n") {
			return fmt.Errorf("%s: %q, want %q: %w", query, got, want, err)
		}
		return nil
	})
}

// wantDerived checks the indexes and the view of fill.
func wantDerived(t testing.TB, session *gocql.Session, keyspace string) {
	t.Helper()
	wantRows(t, session, "SELECT id FROM "+keyspace+".people WHERE city = 'Lima'", "2")
	wantRows(t, session, "SELECT id FROM "+keyspace+".by_city WHERE city = 'Oslo'", "1")
	wantRows(t, session, "SELECT id FROM "+keyspace+".people ORDER BY taste ANN OF [0.4, 1] LIMIT 2", "2", "1")
}
