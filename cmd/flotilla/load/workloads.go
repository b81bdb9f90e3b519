package load

import (
	"errors"
	"fmt"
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

// table is what a workload runs on. Before that, fill is run rows times.
type table struct {
	name, definition string
	// companions are the statements that create its indexes and views. They run before it is filled.
	companions []string
	rows       int64
	fill       operation
}

// Workloads lists them all. Those whose name ends in -one run at LOCAL_ONE, and the rest at QUORUM.
var Workloads = []Workload{
	{Name: "write", table: writtenRows, consistency: gocql.Quorum, operation: writeRow, verify: verifyWrittenRows},
	{Name: "ticks", table: appendedTicks, consistency: gocql.Quorum, operation: appendTick, verify: verifyAppendedTicks},
	{Name: "read", table: knownRows, consistency: gocql.Quorum, operation: readRow},
	{Name: "mixed", table: knownRows, consistency: gocql.Quorum, operation: readOrOverwriteRow},
	{Name: "slice", table: knownTicks, consistency: gocql.Quorum, operation: readNewestTicks},
	{Name: "lwt", table: claimedRows, consistency: gocql.Quorum, operation: claimRow, verify: verifyClaimedRows},
	{Name: "counter", table: counters, consistency: gocql.Quorum, operation: increment, verify: verifyCounters},
	{Name: "batch", table: batchedRows, consistency: gocql.Quorum, operation: writeBatch, verify: verifyBatchedRows},
	{Name: "read-one", table: knownRows, consistency: gocql.LocalOne, operation: readRow},
	{Name: "write-one", table: writtenRows, consistency: gocql.LocalOne, operation: writeRow},
	{Name: "contended-lwt", table: registers, consistency: gocql.Quorum, operation: compareAndSet, clients: 64, verify: verifyRegisters},
	{Name: "queue", table: queue, consistency: gocql.Quorum, operation: readQueueHead, clients: 16},
	{Name: "view-write", About: "Adds a row to a million, in a table with a materialized view",
		table: viewedRows, consistency: gocql.Quorum, operation: addOrder, verify: verifyOrders},
	{Name: "view-move", About: "Overwrites one of those rows, which moves it in the view",
		table: viewedRows, consistency: gocql.Quorum, operation: moveOrder, verify: verifyOrders},
	{Name: "index-write", About: "insert an order into a table with two indexes", table: writtenOrders, consistency: gocql.Quorum, operation: writeOrder, verify: verifyWrittenOrders},
	{Name: "index-equal", About: "find a customer's 10 orders among a million", table: knownOrders, consistency: gocql.Quorum, operation: readOrdersOfCustomer, clients: 64},
	{Name: "index-range", About: "find 10 orders among a million by a span of totals", table: knownOrders, consistency: gocql.Quorum, operation: readOrdersByTotal, clients: 64},
	{Name: "index-equal-one", About: "index-equal at LOCAL_ONE", table: knownOrders, consistency: gocql.LocalOne, operation: readOrdersOfCustomer, clients: 64},
	{Name: "grpc-write", table: writtenRows, consistency: gocql.Quorum, operation: streamed.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-read", table: knownRows, consistency: gocql.Quorum, operation: streamed.readRow},
	{Name: "grpc-write-unstamped", table: writtenRows, consistency: gocql.Quorum, operation: unstamped.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-unary-write", table: writtenRows, consistency: gocql.Quorum, operation: unary.writeRow, verify: verifyWrittenRows},
	{Name: "grpc-unary-read", table: knownRows, consistency: gocql.Quorum, operation: unary.readRow},
}

// Names lists the workloads' names.
func Names() []string {
	var names []string
	for _, w := range Workloads {
		names = append(names, w.Name)
	}
	return names
}

// Find returns the workload with a name.
func Find(name string) (Workload, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Workload{}, fmt.Errorf("no workload is called %q: there are %s", name, strings.Join(Names(), ", "))
	}
	return Workloads[i], nil
}

// scramble is SplitMix64, a permutation: it makes keys and values that look random and can be made again.
func scramble(n uint64) uint64 {
	n += 0x9E3779B97F4A7C15
	n = (n ^ n>>30) * 0xBF58476D1CE4E5B9
	n = (n ^ n>>27) * 0x94D049BB133111EB
	return n ^ n>>31
}

// sample checks a hundred of the operations that have been done on a table.
func sample(w *worker, table *progress, check func(n int64) error) error {
	for range min(100, table.started.Load()) {
		if err := check(w.random.Int64N(table.started.Load())); err != nil {
			return err
		}
	}
	return nil
}

// found makes a missing row a wrong answer.
func found(err error, what string, key any) error {
	if errors.Is(err, gocql.ErrNotFound) {
		return wrongAnswer("%s %v is missing", what, key)
	}
	return err
}
