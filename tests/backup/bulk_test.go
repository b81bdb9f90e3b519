package backup

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/tests/harness"
)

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
	return pb.NewBackupServiceClient(harness.Dial(t, node.Address+":9043"))
}

func catalogOf(t *testing.T, service pb.BackupServiceClient) *schema.Catalog {
	response, err := service.Catalog(t.Context(), new(pb.CatalogRequest))
	check(t, err)
	catalog := schema.Empty()
	check(t, json.Unmarshal(response.Catalog, catalog))
	return catalog
}
