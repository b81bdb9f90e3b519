package backup

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

var backups = flag.Int("backups", 4, "how many backups TestBackupUnderLoad takes")

const partsPerBatch = 4

// batchLoad writes logged batches over several partitions, and remembers those that were acknowledged.
type batchLoad struct {
	started atomic.Int64
	mu      sync.Mutex
	acked   map[int64]bool
}

func (l *batchLoad) write(ctx context.Context, session *gocql.Session) error {
	for ctx.Err() == nil {
		id, batch := l.started.Add(1), session.Batch(gocql.LoggedBatch)
		for part := range partsPerBatch {
			batch.Query("INSERT INTO live.parts (id, part, v) VALUES (?, ?, ?)", id, part, id%7)
		}
		if err := batch.Exec(); err != nil {
			return err
		}
		l.mu.Lock()
		l.acked[id] = true
		l.mu.Unlock()
	}
	return nil
}

// awaitMore returns the acknowledged batches once there are some more.
func (l *batchLoad) awaitMore(t *testing.T, than map[int64]bool) (acked map[int64]bool) {
	harness.Eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.acked) < len(than)+50 {
			return fmt.Errorf("only %d batches were acknowledged", len(l.acked))
		}
		acked = maps.Clone(l.acked)
		return nil
	})
	return acked
}

// TestBackupUnderLoad takes backups from three nodes while batches commit and ranges split. Each restores on one
// node, and the last on four, with every batch that was acknowledged before it began and no half of any.
func TestBackupUnderLoad(t *testing.T) {
	source := harness.Start(t, harness.Options{Nodes: 3})
	session := harness.Connect(t, source.Addresses()...)
	harness.Exec(t, session, "CREATE KEYSPACE live WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}",
		"CREATE TABLE live.parts (id bigint, part int, v int, PRIMARY KEY ((id, part)))")

	load := &batchLoad{acked: map[int64]bool{}}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var clients errgroup.Group
	for range 16 {
		clients.Go(func() error { return load.write(ctx, session) })
	}
	var dirs []string
	var before []map[int64]bool
	acked := map[int64]bool{}
	for i := range *backups {
		acked = load.awaitMore(t, acked)
		dirs, before = append(dirs, filepath.Join(t.TempDir(), "backup")), append(before, acked)
		var split errgroup.Group
		split.Go(func() error {
			if output, err := source.Nodes[0].Run("split", fmt.Sprint("--token=", int64(rand.Uint64()))); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
		source.Nodes[i%3].Prints(`^Backed up 1 table, \d+ rows and 0 roles`, "backup", dirs[i])
		check(t, split.Wait())
	}
	stop()
	check(t, clients.Wait())
	source.KillAll()

	one := harness.Start(t, harness.Options{Nodes: 1})
	for i, dir := range dirs {
		restoreBatches(t, one, dir, before[i])
	}
	restoreBatches(t, harness.Start(t, harness.Options{Nodes: 4}), dirs[len(dirs)-1], acked)
}

func restoreBatches(t *testing.T, cluster *harness.Cluster, dir string, acked map[int64]bool) {
	cluster.Nodes[0].Prints(`^Restored 1 table`, "restore", dir, "--replace")
	session := harness.Connect(t, cluster.Nodes[len(cluster.Nodes)-1].Address)
	defer harness.Close(session)
	parts, rows := map[int64]int{}, session.Query("SELECT id FROM live.parts").Iter()
	for id := int64(0); rows.Scan(&id); {
		parts[id]++
	}
	check(t, rows.Close())
	for id, count := range parts {
		if count != partsPerBatch {
			t.Errorf("on %d nodes, batch %d has %d of its %d parts", len(cluster.Nodes), id, count, partsPerBatch)
		}
	}
	for id := range acked {
		if parts[id] == 0 {
			t.Errorf("on %d nodes, batch %d is missing, which was acknowledged before the backup", len(cluster.Nodes), id)
		}
	}
	t.Logf("on %d nodes: %d batches, of which %d were acknowledged before the backup", len(cluster.Nodes), len(parts), len(acked))
}

// TestBackupOutlastsSplitsAndMoves stalls a backup after its capture, while the cluster changes under it.
func TestBackupOutlastsSplitsAndMoves(t *testing.T) {
	const rows = 100_000
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	node := cluster.Nodes[0]
	session := harness.Connect(t, node.Address)
	loadRandomRows(t, node, session, rows)
	stream, err := backupService(t, node).Backup(t.Context(), new(pb.BackupRequest))
	check(t, err)
	_, err = stream.Recv()
	check(t, err)

	harness.Exec(t, session, "INSERT INTO big.random (k) VALUES (-1)")
	node.Prints(``, "split", "--token=9000000000000000000")
	cluster.Add().Start()
	harness.Exec(t, session, "DROP TABLE big.random")
	node.Prints(`^Discarded`, "undrop", "big.random", "--discard")
	node.Prints(``, "compact")

	var received int64
	for response, err := stream.Recv(); !errors.Is(err, io.EOF); response, err = stream.Recv() {
		check(t, err)
		received += response.Rows
	}
	if received != rows {
		t.Errorf("the backup has %d rows, want %d", received, rows)
	}
}
