package load

import (
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	wideDefinition = "(k int, position bigint, v blob, PRIMARY KEY (k, position))"
	widePartitions = 4
	// A wide partition is filled in this many batches, of wideSlice rows each.
	wideBatches    = 1000
	wideSlice      = 100
	wideValueBytes = 32
	hotRows        = 100
	// Short, so that a run of a few minutes sees rows expire and their space come back.
	readingSeconds = 20
	sensorCount    = 1000
)

var (
	grownPartitions = table{name: "grown", definition: wideDefinition}
	knownPartitions = table{
		name: "wide", definition: wideDefinition, rows: widePartitions * wideBatches, scalable: true, fill: fillWide, fillers: 16,
	}
	hotPartition = table{name: "hot", definition: wideDefinition, rows: hotRows,
		fill: func(w *worker, n int64) (bool, error) { return true, writeHot(w, n) }}
	readings = table{name: "readings", definition: wideDefinition + fmt.Sprintf(` WITH default_time_to_live = %d AND gc_grace_seconds = 0
		AND compaction = {'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'MINUTES', 'compaction_window_size': 1}`, readingSeconds)}

	wideWorkloads = []Workload{
		{Name: "wide-write", About: "Appends a row to one of 4 partitions", table: grownPartitions,
			consistency: gocql.Quorum, operation: appendWide, verify: verifyGrown},
		{Name: "wide-forward", About: "Reads 100 rows from anywhere in a partition of 100,000", table: knownPartitions, consistency: gocql.Quorum,
			operation: readWide("SELECT position, v FROM wide WHERE k = ? AND position >= ? LIMIT ?", 1)},
		{Name: "wide-reverse", About: "The same, against the clustering order", table: knownPartitions, consistency: gocql.Quorum,
			operation: readWide("SELECT position, v FROM wide WHERE k = ? AND position <= ? ORDER BY position DESC LIMIT ?", -1)},
		{Name: "hot", About: "Reads or overwrites one of 100 rows, all in one partition", table: hotPartition,
			consistency: gocql.Quorum, operation: mix(share{50, readHot}, share{50, writeHot})},
		{Name: "ttl", About: "Appends a 200-byte reading that lives 20 s to one of 1,000 partitions", table: readings,
			consistency: gocql.Quorum, operation: appendReading, verify: verifyLastReading},
	}
)

// fillWide fills the partitions one after another, so each is whole at any scale.
func fillWide(w *worker, n int64) (bool, error) {
	batch := w.session.Batch(gocql.UnloggedBatch).Consistency(w.consistency)
	w.value = w.value[:0]
	for i := range int64(wideSlice) {
		position := n%wideBatches*wideSlice + i
		w.value = appendSized(w.value, position, w.random.Uint64(), wideValueBytes)
		batch.Query("INSERT INTO wide (k, position, v) VALUES (?, ?, ?)", n/wideBatches, position, w.value[i*wideValueBytes:])
	}
	return true, batch.Exec()
}

func readWide(statement string, step int64) operation {
	return func(w *worker, _ int64) (bool, error) {
		batches := w.scaled(widePartitions * wideBatches)
		k := w.random.Int64N(batches) / wideBatches
		rows := min(batches-k*wideBatches, wideBatches) * wideSlice
		first := w.random.Int64N(rows - wideSlice + 1)
		if step < 0 {
			first += wideSlice - 1
		}
		var position int64
		return true, expectRows(w.query(statement, k, first, wideSlice), wideSlice, []any{&position, &w.value}, func(i int) error {
			if want := first + step*int64(i); position != want {
				return wrongAnswer("row %d came back, not %d", position, want)
			}
			return w.checkSized(position, w.value, wideValueBytes)
		})
	}
}

func (w *worker) writePosition(statement string, k, position int64) error {
	w.value = appendValue(w.value[:0], position, w.random.Uint64())
	return w.query(statement, k, position, w.value).Exec()
}

func (w *worker) checkPosition(statement string, k, position int64) error {
	if err := w.query(statement, k, position).Scan(&w.value); err != nil {
		return found(err, "row", position)
	}
	return w.checkValue(position, w.value)
}

func appendWide(w *worker, n int64) (bool, error) {
	return true, w.writePosition("INSERT INTO grown (k, position, v) VALUES (?, ?, ?)", n%widePartitions, n)
}

func verifyGrown(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error {
		return w.checkPosition("SELECT v FROM grown WHERE k = ? AND position = ?", n%widePartitions, n)
	})
}

func writeHot(w *worker, n int64) error {
	return w.writePosition("INSERT INTO hot (k, position, v) VALUES (?, ?, ?)", 0, n%hotRows)
}

func readHot(w *worker, _ int64) error {
	return w.checkPosition("SELECT v FROM hot WHERE k = ? AND position = ?", 0, w.random.Int64N(hotRows))
}

func appendReading(w *worker, n int64) (bool, error) {
	return true, w.writePosition("INSERT INTO readings (k, position, v) VALUES (?, ?, ?)", n%sensorCount, n)
}

// verifyLastReading writes one more, as all the others may have expired by now.
func verifyLastReading(w *worker, table *progress) error {
	n := table.started.Load()
	if _, err := appendReading(w, n); err != nil {
		return err
	}
	var seconds int
	if err := w.query("SELECT ttl(v) FROM readings WHERE k = ? AND position = ?", n%sensorCount, n).Scan(&seconds); err != nil {
		return found(err, "reading", n)
	}
	if seconds < 1 || seconds > readingSeconds+1 { // the nodes' clocks may differ a little
		return wrongAnswer("a new reading has %d s to live, not %d", seconds, readingSeconds)
	}
	return nil
}
