package load

import (
	"errors"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	orderDefinition = "(id bigint PRIMARY KEY, customer int, total int, status text)"
	knownOrderCount = 1_000_000
	// A query by customer, and one by a span of totals, each find this many orders.
	ordersPerQuery = 10
	// An unlogged batch may span this many partitions before Cassandra warns.
	ordersPerBatch = 10
)

var (
	writtenOrders = orderTable("written_orders", 0, nil)
	knownOrders   = orderTable("known_orders", knownOrderCount/ordersPerBatch, writeKnownOrders)
)

func orderTable(name string, batches int64, fill operation) table {
	return table{name: name, definition: orderDefinition, rows: batches, fill: fill, companions: []string{
		"CREATE INDEX IF NOT EXISTS ON " + name + " (customer) USING 'sai'",
		"CREATE INDEX IF NOT EXISTS ON " + name + " (total) USING 'sai'",
	}}
}

// orderValues returns those of the nth order. Among the known ones each total comes once, and each customer
// ordersPerQuery times, both spread over the time of loading.
func orderValues(n int64) []any {
	const stride = 618_033 // shares no factor with knownOrderCount
	total := n/knownOrderCount*knownOrderCount + n*stride%knownOrderCount
	return []any{rowKey(n), n % (knownOrderCount / ordersPerQuery), total, [...]string{"open", "paid", "shipped"}[n%3]}
}

func writeOrder(w *worker, n int64) (bool, error) {
	return true, w.query("INSERT INTO written_orders (id, customer, total, status) VALUES (?, ?, ?, ?)", orderValues(n)...).Exec()
}

func verifyWrittenOrders(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error {
		var id int64
		total := orderValues(n)[2]
		if err := w.query("SELECT id FROM written_orders WHERE total = ?", total).Scan(&id); err != nil || id == rowKey(n) {
			return found(err, "the order with the total", total)
		}
		return wrongAnswer("the total %d belongs to order %d, not %d", total, rowKey(n), id)
	})
}

// writeKnownOrders waits for every replica. At QUORUM, one of Cassandra's falls behind and loses some, which a read
// at LOCAL_ONE then misses.
func writeKnownOrders(w *worker, n int64) (_ bool, err error) {
	batch := w.session.Batch(gocql.UnloggedBatch).Consistency(gocql.All)
	for i := range int64(ordersPerBatch) {
		batch.Query("INSERT INTO known_orders (id, customer, total, status) VALUES (?, ?, ?, ?)", orderValues(n*ordersPerBatch+i)...)
	}
	for range 5 {
		err = batch.Exec()
		if _, slow := errors.AsType[*gocql.RequestErrWriteTimeout](err); !slow {
			break
		}
	}
	return true, err
}

func readOrdersOfCustomer(w *worker, _ int64) (bool, error) {
	customer := w.random.Int64N(knownOrderCount / ordersPerQuery)
	return true, checkOrders(w.query("SELECT id, customer, status FROM known_orders WHERE customer = ?", customer), customer, customer)
}

func readOrdersByTotal(w *worker, _ int64) (bool, error) {
	least := w.random.Int64N(knownOrderCount - ordersPerQuery)
	most := least + ordersPerQuery - 1
	return true, checkOrders(w.query("SELECT id, total, status FROM known_orders WHERE total >= ? AND total <= ?", least, most), least, most)
}

// checkOrders wants ordersPerQuery rows whose second column is in [least, most].
func checkOrders(query *gocql.Query, least, most int64) error {
	var (
		id, value int64
		status    []byte
	)
	rows, matching, all := query.Iter(), 0, 0
	for ; rows.Scan(&id, &value, &status); all++ {
		if least <= value && value <= most {
			matching++
		}
	}
	if err := rows.Close(); err != nil || matching == ordersPerQuery && all == matching {
		return err
	}
	return wrongAnswer("%d of %d orders are in [%d, %d], and %d should be", matching, all, least, most, ordersPerQuery)
}
