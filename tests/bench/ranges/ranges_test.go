package ranges

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/types"
	"flotilla/tests/harness"
)

var (
	splitMiB = flag.Int("split-mib", 1024, "the size of the range that is split")
	tableMiB = flag.Int("table-mib", 256, "the size of each table that shrinks")
	idleFor  = flag.Duration("idle-for", 15*time.Second, "how long idle nodes are watched")
)

const rowBytes = 4096

func start(b *testing.B) (*harness.Cluster, *gocql.Session) {
	c := harness.Start(b, harness.Options{Nodes: 3})
	session := harness.Connect(b, c.Addresses()...)
	harness.Exec(b, session, `CREATE KEYSPACE app WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
		`CREATE TABLE app.rows (k bigint PRIMARY KEY, v blob) WITH gc_grace_seconds = 5`)
	return c, session
}

func listRanges(c *harness.Cluster) []*pb.RangeStatus {
	var response pb.RangesResponse
	c.Nodes[0].JSON(&response, "ranges")
	return response.Ranges
}

// keysIn returns the first keys whose tokens are in a span.
func keysIn(span token.Span, count int) (keys []int64) {
	for key := int64(0); len(keys) < count; key++ {
		if span.Contains(token.Of(types.EncodeBigint(key))) {
			keys = append(keys, key)
		}
	}
	return keys
}

// inBatches has add put each key into an unlogged batch.
func inBatches(b *testing.B, session *gocql.Session, keys []int64, add func(*gocql.Batch, int64)) {
	var writers errgroup.Group
	writers.SetLimit(24)
	for some := range slices.Chunk(keys, 10) {
		writers.Go(func() (err error) {
			batch := session.Batch(gocql.UnloggedBatch)
			for _, key := range some {
				add(batch, key)
			}
			for range 10 { // a range turns writes away while its flushes are behind
				if err = batch.Exec(); err == nil {
					break
				}
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		b.Fatal(err)
	}
}

func randomValue(key int64, bytes int) []byte {
	value := make([]byte, bytes)
	_, _ = rand.NewChaCha8([32]byte(append(types.EncodeBigint(key), make([]byte, 24)...))).Read(value)
	return value
}

// probe keeps 16 writes in flight during work, and returns their number and the longest.
func probe(b *testing.B, session *gocql.Session, keys []int64, work func()) (writes int, longest time.Duration) {
	var (
		stopped atomic.Bool
		writers sync.WaitGroup
		mu      sync.Mutex
	)
	value := randomValue(0, 200)
	for range 16 {
		writers.Go(func() {
			for !stopped.Load() {
				began := time.Now()
				if err := session.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?)`, keys[rand.IntN(len(keys))], value).Exec(); err != nil {
					b.Error(err)
					return
				}
				mu.Lock()
				writes, longest = writes+1, max(longest, time.Since(began))
				mu.Unlock()
			}
		})
	}
	defer writers.Wait()
	defer stopped.Store(true)
	work()
	return
}

func awaitNoMerges(b *testing.B, c *harness.Cluster) {
	c.Flush()
	for _, node := range c.Nodes {
		harness.Eventually(b, func() error {
			var stats pb.CompactionStatsResponse
			if node.JSON(&stats, "compactionstats"); len(stats.Merges) > 0 {
				time.Sleep(time.Second)
				return fmt.Errorf("%d merges are left", len(stats.Merges))
			}
			return nil
		})
	}
}

// BenchmarkSplitPause splits one large range, and then its halves, while all writes go to them.
func BenchmarkSplitPause(b *testing.B) {
	c, session := start(b)
	first := listRanges(c)[0]
	rows := *splitMiB << 20 / rowBytes
	keys := keysIn(token.Span{Start: token.Token(first.StartToken), End: token.Token(first.EndToken)}, rows+100_000)
	inBatches(b, session, keys[:rows], func(batch *gocql.Batch, key int64) {
		batch.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?)`, key, randomValue(key, rowBytes))
	})
	awaitNoMerges(b, c)
	writes, longest := probe(b, session, keys[rows:], func() { time.Sleep(3 * time.Second) })
	b.Logf("no split: %d writes a second, the longest %v", writes/3, longest)
	for i := range 3 {
		largest := slices.MaxFunc(listRanges(c), func(x, y *pb.RangeStatus) int { return int(x.DataBytes - y.DataBytes) })
		var took time.Duration
		writes, longest := probe(b, session, keys[rows:], func() {
			began := time.Now()
			c.Nodes[0].Prints("took the tokens", "split", fmt.Sprint(largest.Id))
			took = time.Since(began)
			time.Sleep(3 * time.Second) // the parent frees the child's segments
		})
		b.Logf("split of %d MiB in %v: %.0f writes a second, the longest %v", largest.DataBytes>>20, took, float64(writes)/(took.Seconds()+3), longest)
		if i == 0 {
			b.ReportMetric(longest.Seconds()*1000, "pause-ms")
		}
		if longest >= 200*time.Millisecond {
			b.Errorf("a write waited %v", longest)
		}
	}
	for _, node := range c.Nodes {
		b.Log("the command took", regexp.MustCompile(`took=\S+`).FindAllString(node.Log(), -1))
	}
}

// cpuTime sums a process's threads.
func cpuTime(pid int) (total time.Duration) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range paths {
		var running time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), (*int64)(&running))
		total += running
	}
	return total
}

// idlePercent returns the share of a core that the busiest node uses.
func idlePercent(c *harness.Cluster) (most float64) {
	time.Sleep(*idleFor / 3)
	var before []time.Duration
	for _, node := range c.Nodes {
		before = append(before, cpuTime(node.PID()))
	}
	time.Sleep(*idleFor)
	for i, node := range c.Nodes {
		most = max(most, 100*float64(cpuTime(node.PID())-before[i])/float64(*idleFor))
	}
	return most
}

func BenchmarkIdle(b *testing.B) {
	c, session := start(b)
	inBatches(b, session, keysIn(token.Ring, 5000), func(batch *gocql.Batch, key int64) {
		batch.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?)`, key, randomValue(key, 200))
	})
	few := idlePercent(c)
	for ranges := listRanges(c); len(ranges) < 256; ranges = listRanges(c) {
		arguments := []string{"split"}
		for _, r := range ranges[:min(len(ranges), 256-len(ranges))] {
			arguments = append(arguments, fmt.Sprint(r.Id))
		}
		c.Nodes[0].Prints("took the tokens", arguments...)
	}
	many := idlePercent(c)
	b.ReportMetric(few, "%core-12-ranges")
	b.ReportMetric(many, "%core-256-ranges")
	if few >= 1 || many >= 3 {
		b.Errorf("an idle node uses %.2f%% of a core with 12 ranges, and %.2f%% with 256", few, many)
	}
}

// diskBytes counts the blocks of the fullest node's folder, its Raft log included.
func diskBytes(c *harness.Cluster) (most int64) {
	for _, node := range c.Nodes {
		var total int64
		_ = filepath.WalkDir(node.Dir, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Lstat(path); err == nil { // files come and go
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
			return nil
		})
		most = max(most, total)
	}
	return most
}

// BenchmarkSpaceReturns removes nine rows in ten, and then only watches the disk.
func BenchmarkSpaceReturns(b *testing.B) {
	for _, how := range []string{"deleted", "expired"} {
		b.Run(how, func(b *testing.B) {
			c, session := start(b)
			const ttlSeconds = 30
			keys := keysIn(token.Ring, *tableMiB<<20/rowBytes)
			inBatches(b, session, keys, func(batch *gocql.Batch, key int64) {
				ttl := 0
				if how == "expired" && key%10 != 0 {
					ttl = ttlSeconds
				}
				batch.Query(`INSERT INTO app.rows (k, v) VALUES (?, ?) USING TTL ?`, key, randomValue(key, rowBytes), ttl)
			})
			full, gone := diskBytes(c), time.Now().Add(ttlSeconds*time.Second)
			if how == "deleted" {
				doomed := slices.DeleteFunc(slices.Clone(keys), func(key int64) bool { return key%10 == 0 })
				inBatches(b, session, doomed, func(batch *gocql.Batch, key int64) { batch.Query(`DELETE FROM app.rows WHERE k = ?`, key) })
				gone = time.Now()
			}
			var halved time.Duration
			for time.Since(gone) < 2*time.Minute && diskBytes(c) > full/5 {
				if time.Sleep(time.Second); halved == 0 && diskBytes(c) < full/2 {
					halved = time.Since(gone)
				}
			}
			left := diskBytes(c)
			b.Logf("from %d to %d MiB after %v; below half after %v", full>>20, left>>20, time.Since(gone), halved)
			b.ReportMetric(100*float64(left)/float64(full), "%disk-left")
			var count int
			if err := session.Query(`SELECT count(*) FROM app.rows`).Scan(&count); err != nil || count != (len(keys)+9)/10 || left >= full/2 {
				b.Errorf("%d of %d rows and %d of %d bytes are left: %v", count, len(keys), left, full, err)
			}
		})
	}
}
