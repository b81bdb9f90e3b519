package backup

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/tests/harness"
)

var speedRows = flag.Int("speed-rows", 0, "how many rows of 200 random bytes TestSpeed backs up, beside twice as many ticks")

// TestSpeed only measures.
func TestSpeed(t *testing.T) {
	if *speedRows == 0 {
		t.Skip("make bench-backup runs this")
	}
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	node := cluster.Nodes[0]
	session := harness.Connect(t, node.Address)
	loadRandomRows(t, node, session, *speedRows)
	harness.Exec(t, session, "CREATE TABLE big.ticks (symbol bigint, at bigint, price double, size int, PRIMARY KEY (symbol, at))")
	loadRows(t, node, "ticks", 500, func(table *schema.Table, p *bulk.Packer, r *rand.Rand) {
		for at := range int64(2 * *speedRows / 500) {
			stamp := bulk.Stamp{Timestamp: partition.Micros(1.7e15 + 1000*at + r.Int64N(1000))}
			p.Row(partition.AppendClustering(nil, table, [][]byte{types.EncodeBigint(int64(stamp.Timestamp))}))
			p.Mark(stamp)
			p.Put(stamp, partition.Edit{Column: table.Column("price").ID, Value: types.EncodeDouble(float64(r.IntN(1e4)) / 100)})
			p.Put(stamp, partition.Edit{Column: table.Column("size").ID, Value: types.EncodeInt(r.Int32N(1000))})
		}
	})
	cluster.Flush()
	for _, table := range []string{"random", "ticks"} {
		dir := filepath.Join(t.TempDir(), table)
		for _, arguments := range [][]string{{"backup", dir, "big." + table}, {"restore", dir, "--as", "again"}} {
			var summary struct{ Rows, Bytes float64 }
			began := time.Now()
			node.JSON(&summary, arguments...)
			seconds := time.Since(began).Seconds()
			t.Logf("%s of %s: %.0f rows and %.0f MiB in %.1f s: %.0f rows and %.0f MiB a second", arguments[0], table,
				summary.Rows, summary.Bytes/(1<<20), seconds, summary.Rows/seconds, summary.Bytes/(1<<20)/seconds)
		}
	}
}
