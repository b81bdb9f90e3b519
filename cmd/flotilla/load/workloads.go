package load

import (
	"fmt"
	"path"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// Workload is one kind of load.
type Workload struct {
	// About says in a line what one operation is.
	Name, About string

	table       table
	consistency gocql.Consistency
	operation   operation
	// clients, unless zero, caps the requests in flight.
	clients int
	verify  func(*worker, *progress) error
}

// Table names the table that the workload runs on, which others may share.
func (w Workload) Table() string { return w.table.name }

// NeedsGRPC reports whether the workload is meant to run after UseGRPC.
func (w Workload) NeedsGRPC() bool { return strings.HasPrefix(w.Name, "grpc-") }

// table is what a workload runs on. Before that, fill is run rows times.
type table struct {
	name, definition string
	// companions are the statements that create its indexes and views. They run before it is filled.
	companions []string
	rows       int64
	fill       operation
	// scalable says that Target.Scale multiplies rows. fillers, unless zero, caps the fills in flight.
	scalable bool
	fillers  int
}

// Workloads lists them all. Those whose name ends in -one run at LOCAL_ONE, and the rest at QUORUM.
var Workloads = slices.Concat([]Workload{
	{Name: "write", About: "Inserts a random bigint key with 200 random bytes",
		table: writtenRows, consistency: gocql.Quorum, operation: writeRow, verify: verifyWrittenRows},
	{Name: "ticks", About: "Appends a market tick to one of 500 partitions",
		table: appendedTicks, consistency: gocql.Quorum, operation: appendTick, verify: verifyAppendedTicks},
	{Name: "read", About: "Reads one of 100,000 keys like those of write",
		table: knownRows, consistency: gocql.Quorum, operation: readRow},
	{Name: "mixed", About: "Half reads, half overwrites",
		table: knownRows, consistency: gocql.Quorum, operation: readOrOverwriteRow},
	{Name: "slice", About: "Reads the newest 100 ticks of a partition",
		table: knownTicks, consistency: gocql.Quorum, operation: readNewestTicks},
	{Name: "lwt", About: "Inserts a new key with IF NOT EXISTS",
		table: claimedRows, consistency: gocql.Quorum, operation: claimRow, verify: verifyClaimedRows},
	{Name: "counter", About: "Increments one of 10,000 counters",
		table: counters, consistency: gocql.Quorum, operation: increment, verify: verifyCounters},
	{Name: "batch", About: "Writes a logged batch over three partitions",
		table: batchedRows, consistency: gocql.Quorum, operation: writeBatch, verify: verifyBatchedRows},
	{Name: "read-one", About: "read, at LOCAL_ONE",
		table: knownRows, consistency: gocql.LocalOne, operation: readRow},
	{Name: "write-one", About: "write, at LOCAL_ONE",
		table: writtenRows, consistency: gocql.LocalOne, operation: writeRow},
	{Name: "contended-lwt", About: "64 clients compare-and-set 8 keys; only those applied count",
		table: registers, consistency: gocql.Quorum, operation: compareAndSet, clients: 64, verify: verifyRegisters},
	{Name: "queue", About: "Reads the first row behind 20,000 deleted ones",
		table: queue, consistency: gocql.Quorum, operation: readQueueHead, clients: 16},
	{Name: "view-write", About: "Adds a row to a million, in a table with a materialized view",
		table: viewedRows, consistency: gocql.Quorum, operation: addOrder, verify: verifyOrders},
	{Name: "view-move", About: "Overwrites one of those rows, which moves it in the view",
		table: viewedRows, consistency: gocql.Quorum, operation: moveOrder, verify: verifyOrders},
	{Name: "index-write", About: "insert an order into a table with two indexes", table: writtenOrders, consistency: gocql.Quorum, operation: writeOrder, verify: verifyWrittenOrders},
	{Name: "index-equal", About: "find a customer's 10 orders among a million", table: knownOrders, consistency: gocql.Quorum, operation: readOrdersOfCustomer, clients: 64},
	{Name: "index-range", About: "find 10 orders among a million by a span of totals", table: knownOrders, consistency: gocql.Quorum, operation: readOrdersByTotal, clients: 64},
	{Name: "index-equal-one", About: "index-equal at LOCAL_ONE", table: knownOrders, consistency: gocql.LocalOne, operation: readOrdersOfCustomer, clients: 64},
	{Name: "grpc-write", About: "write, on the streams of Flotilla's Go client",
		table: writtenRows, consistency: gocql.Quorum, operation: streamed.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-read", About: "read, likewise",
		table: knownRows, consistency: gocql.Quorum, operation: streamed.readRow},
	{Name: "grpc-write-unstamped", About: "grpc-write, with no timestamp",
		table: writtenRows, consistency: gocql.Quorum, operation: unstamped.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-unary-write", About: "write, with a gRPC call for each",
		table: writtenRows, consistency: gocql.Quorum, operation: unary.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-unary-read", About: "read, likewise",
		table: knownRows, consistency: gocql.Quorum, operation: unary.readRow},
	marketWorkload,
}, shopWorkloads, ycsbWorkloads, wideWorkloads, scanWorkloads, unpreparedWorkloads,
	valueWorkloads("100 bytes", 100), valueWorkloads("4 KiB", 4<<10), valueWorkloads("64 KiB", 64<<10), valueWorkloads("1 MiB", 1<<20))

// Match returns the workloads that have these names, in which * stands for any text.
func Match(patterns ...string) (matched []Workload, err error) {
	for _, pattern := range patterns {
		before := len(matched)
		for _, w := range Workloads {
			if ok, _ := path.Match(strings.TrimSpace(pattern), w.Name); ok {
				matched = append(matched, w)
			}
		}
		if len(matched) == before {
			return nil, fmt.Errorf("no workload is called %q: \"flotilla stress\" lists them", pattern)
		}
	}
	return matched, nil
}

// share is one kind of operation in a mix.
type share struct {
	percent int
	do      func(w *worker, n int64) error
}

// mix draws each operation at random. The shares add up to 100.
func mix(shares ...share) operation {
	return func(w *worker, n int64) (bool, error) {
		i := 0
		for left := w.random.IntN(100); left >= shares[i].percent; i++ {
			left -= shares[i].percent
		}
		return true, shares[i].do(w, n)
	}
}

// scramble is SplitMix64, a permutation: it makes keys and values that look random and can be made again.
func scramble(n uint64) uint64 {
	n += 0x9E3779B97F4A7C15
	n = (n ^ n>>30) * 0xBF58476D1CE4E5B9
	n = (n ^ n>>27) * 0x94D049BB133111EB
	return n ^ n>>31
}
