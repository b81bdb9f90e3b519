package load

import gocql "github.com/apache/cassandra-gocql-driver/v2"

const (
	counterCount  = 10_000
	contendedKeys = 8
)

var (
	counters  = table{name: "counters", definition: "(k bigint PRIMARY KEY, v counter)"}
	registers = table{name: "registers", definition: "(k bigint PRIMARY KEY, v bigint)", rows: contendedKeys,
		fill: func(w *worker, key int64) (bool, error) {
			return true, w.query("INSERT INTO registers (k, v) VALUES (?, 0) IF NOT EXISTS", key).Exec()
		}}
)

func increment(w *worker, _ int64) (bool, error) {
	return true, w.query("UPDATE counters SET v = v + 1 WHERE k = ?", w.random.Int64N(counterCount)).Exec()
}

func verifyCounters(w *worker, table *progress) error { return checkSum(w, "counters", table) }

// compareAndSet tries once to raise a register by one, from the value that this client last learned.
func compareAndSet(w *worker, _ int64) (applied bool, err error) {
	old := w.registerValue
	applied, err = w.query("UPDATE registers SET v = ? WHERE k = ? IF v = ?", old+1, w.register, old).ScanCAS(&w.registerValue)
	if applied {
		w.registerValue = old + 1
	} else if err == nil && w.registerValue <= old {
		err = wrongAnswer("register %d refused to change from %d, as it holds %d", w.register, old, w.registerValue)
	}
	return applied, err
}

func verifyRegisters(w *worker, table *progress) error { return checkSum(w, "registers", table) }

// checkSum expects the values to add up to the operations that counted.
func checkSum(w *worker, name string, table *progress) error {
	var sum, value int64
	rows := w.query("SELECT v FROM " + name).Consistency(gocql.All).Iter()
	for rows.Scan(&value) {
		sum += value
	}
	if err := rows.Close(); err != nil {
		return err
	}
	if want := table.counted.Load(); sum != want {
		return wrongAnswer("the %s add up to %d after %d increments", name, sum, want)
	}
	return nil
}
