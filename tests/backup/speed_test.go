package backup

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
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

func loadRandomRows(t *testing.T, node *harness.Node, session *gocql.Session, rows int) {
	harness.Exec(t, session, "CREATE KEYSPACE big WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}",
		"CREATE TABLE big.random (k bigint PRIMARY KEY, v blob)")
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 200)
	loadRows(t, node, "random", rows, func(table *schema.Table, p *bulk.Packer, r *rand.Rand) {
		_, _ = random.Read(value)
		stamp := bulk.Stamp{Timestamp: partition.Micros(1.7e15 + r.Int64N(1e9))}
		p.Row(nil)
		p.Mark(stamp)
		p.Put(stamp, partition.Edit{Column: table.Column("v").ID, Value: value})
	})
}

// loadRows fills a table of the keyspace big through the Load call, which is faster than CQL.
func loadRows(t *testing.T, node *harness.Node, name string, partitions int, pack func(*schema.Table, *bulk.Packer, *rand.Rand)) {
	service := backupService(t, node)
	table := catalogOf(t, service).Table("big", name)
	stream, err := service.Load(t.Context())
	check(t, err)
	p := bulk.NewPacker(func(block []byte, _ int) error {
		return stream.Send(&pb.LoadRequest{TableId: uint32(table.ID), Data: block})
	})
	r := rand.New(rand.NewPCG(1, 1))
	for k := range int64(partitions) {
		key := types.EncodeBigint(k)
		p.Partition(token.Of(key), key)
		pack(table, p, r)
	}
	_ = p.Flush() // the answer has the cause
	_, err = stream.CloseAndRecv()
	check(t, err)
}

func backupService(t *testing.T, node *harness.Node) pb.BackupServiceClient {
	conn, err := grpc.NewClient("passthrough:///"+node.Address+":9043", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return pb.NewBackupServiceClient(conn)
}

func catalogOf(t *testing.T, service pb.BackupServiceClient) *schema.Catalog {
	response, err := service.Catalog(t.Context(), new(pb.CatalogRequest))
	check(t, err)
	catalog := schema.Empty()
	check(t, json.Unmarshal(response.Catalog, catalog))
	return catalog
}
