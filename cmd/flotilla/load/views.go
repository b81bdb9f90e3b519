package load

import (
	"bytes"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	viewedRowCount = 1_000_000
	// The table is filled by unlogged batches of one partition each, which is quickest on either side.
	rowsPerShop = 20
	// Cassandra times out on some of them, which need not start the whole table over.
	fillTries  = 5
	buyerCount = 100_000
)

var viewedRows = table{
	name: "orders", definition: "(shop bigint, id int, buyer bigint, v blob, PRIMARY KEY (shop, id))",
	companions: []string{`CREATE MATERIALIZED VIEW IF NOT EXISTS orders_by_buyer AS SELECT * FROM orders
		WHERE buyer IS NOT NULL AND shop IS NOT NULL AND id IS NOT NULL PRIMARY KEY (buyer, shop, id)`},
	rows: viewedRowCount / rowsPerShop, fill: fillShop,
}

const insertOrder = "INSERT INTO orders (shop, id, buyer, v) VALUES (?, ?, ?, ?)"

func fillShop(w *worker, shop int64) (bool, error) {
	batch := w.session.Batch(gocql.UnloggedBatch).Consistency(w.consistency)
	w.value = w.value[:0]
	for id := range rowsPerShop {
		w.value = appendValue(w.value, rowKey(shop), w.random.Uint64())
		batch.Query(insertOrder, rowKey(shop), id, shop, w.value[id*valueBytes:])
	}
	err := batch.Exec()
	for try := 1; err != nil && try < fillTries; try++ {
		err = batch.Exec()
	}
	return true, err
}

// orderOf spreads the operations over the table's rows.
func orderOf(n int64) (shop int64, id int) {
	row := scramble(uint64(n)) % viewedRowCount
	return rowKey(int64(row / rowsPerShop)), int(row % rowsPerShop)
}

// moveOrder overwrites a row with another buyer, so the view loses one row and gains one.
func moveOrder(w *worker, n int64) (bool, error) {
	shop, id := orderOf(n)
	w.value = appendValue(w.value[:0], shop, w.random.Uint64())
	return true, w.query(insertOrder, shop, id, w.random.Int64N(buyerCount), w.value).Exec()
}

// addOrder writes a new row, so the view only gains one.
func addOrder(w *worker, n int64) (bool, error) {
	shop, _ := orderOf(n)
	w.value = appendValue(w.value[:0], shop, w.random.Uint64())
	return true, w.query(insertOrder, shop, rowsPerShop+n, w.random.Int64N(buyerCount), w.value).Exec()
}

// verifyOrders looks up in the view every order of some shops that have been written to.
func verifyOrders(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error {
		shop, _ := orderOf(n)
		var id, buyer int64
		var copied []byte
		orders := w.query("SELECT id, buyer, v FROM orders WHERE shop = ?", shop).Iter()
		for orders.Scan(&id, &buyer, &w.value) {
			err := w.query("SELECT v FROM orders_by_buyer WHERE buyer = ? AND shop = ? AND id = ?", buyer, shop, id).Scan(&copied)
			if err != nil {
				return found(err, "the view's copy of an order of shop", shop)
			}
			if !bytes.Equal(copied, w.value) {
				return wrongAnswer("the view holds %x for order %d of shop %d, and the table %x", copied, id, shop, w.value)
			}
		}
		return orders.Close()
	})
}
