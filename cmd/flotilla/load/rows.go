package load

import (
	"bytes"
	"encoding/binary"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	rowDefinition = "(k bigint PRIMARY KEY, v blob)"
	valueBytes    = 200
	knownRowCount = 100_000
	batchRows     = 3
)

var (
	writtenRows = table{name: "written", definition: rowDefinition}
	claimedRows = table{name: "claimed", definition: rowDefinition}
	batchedRows = table{name: "batched", definition: rowDefinition}
	knownRows   = table{name: "known", definition: rowDefinition, rows: knownRowCount, scalable: true, fill: writeKnownRow}
)

func rowKey(n int64) int64 { return int64(scramble(uint64(n))) }

func (w *worker) anyKnownRow() int64 { return w.random.Int64N(w.scaled(knownRowCount)) }

func appendValue(dst []byte, key int64, seed uint64) []byte {
	return appendSized(dst, key, seed, valueBytes)
}

// appendSized appends bytes that follow from the key and from the seed with which they begin. So a reader can
// tell a whole value of its key from anything else, whichever writer came last.
func appendSized(dst []byte, key int64, seed uint64, size int) []byte {
	end := len(dst) + size
	for base := seed ^ scramble(uint64(key)); len(dst) < end; base++ {
		dst = binary.LittleEndian.AppendUint64(dst, seed)
		seed = scramble(base)
	}
	return dst[:end]
}

func (w *worker) insertRow(statement string, n int64) *gocql.Query {
	w.value = appendValue(w.value[:0], rowKey(n), w.random.Uint64())
	return w.query(statement, rowKey(n), w.value)
}

func (w *worker) checkRow(statement string, n int64) error {
	key := rowKey(n)
	if err := w.query(statement, key).Scan(&w.value); err != nil {
		return found(err, "row", key)
	}
	return w.checkValue(key, w.value)
}

func (w *worker) checkValue(key int64, value []byte) error {
	return w.checkSized(key, value, valueBytes)
}

func (w *worker) checkSized(key int64, value []byte, size int) error {
	if len(value) == size {
		if w.expected = appendSized(w.expected[:0], key, binary.LittleEndian.Uint64(value), size); bytes.Equal(value, w.expected) {
			return nil
		}
	}
	return wrongAnswer("row %d holds %d bytes, beginning %.32x, which were never written to it", key, len(value), value)
}

func writeRow(w *worker, n int64) (bool, error) {
	return true, w.insertRow("INSERT INTO written (k, v) VALUES (?, ?)", n).Exec()
}

func verifyWrittenRows(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error { return w.checkRow("SELECT v FROM written WHERE k = ?", n) })
}

func writeKnownRow(w *worker, n int64) (bool, error) {
	return true, w.insertRow("INSERT INTO known (k, v) VALUES (?, ?)", n).Exec()
}

func readRow(w *worker, _ int64) (bool, error) {
	return true, w.checkRow("SELECT v FROM known WHERE k = ?", w.anyKnownRow())
}

func readOrOverwriteRow(w *worker, n int64) (bool, error) {
	if n%2 == 0 {
		return readRow(w, n)
	}
	return writeKnownRow(w, w.anyKnownRow())
}

func claimRow(w *worker, n int64) (bool, error) {
	var key int64
	applied, err := w.insertRow("INSERT INTO claimed (k, v) VALUES (?, ?) IF NOT EXISTS", n).ScanCAS(&key, &w.expected)
	if err == nil && !applied {
		err = wrongAnswer("the new key %d was said to exist", rowKey(n))
	}
	return true, err
}

func verifyClaimedRows(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error { return w.checkRow("SELECT v FROM claimed WHERE k = ?", n) })
}

func writeBatch(w *worker, n int64) (bool, error) {
	batch := w.session.Batch(gocql.LoggedBatch).Consistency(w.consistency)
	w.value = w.value[:0]
	for i := range int64(batchRows) {
		key := rowKey(n*batchRows + i)
		w.value = appendValue(w.value, key, w.random.Uint64())
		batch.Query("INSERT INTO batched (k, v) VALUES (?, ?)", key, w.value[i*valueBytes:])
	}
	return true, batch.Exec()
}

func verifyBatchedRows(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error {
		return w.checkRow("SELECT v FROM batched WHERE k = ?", n*batchRows+w.random.Int64N(batchRows))
	})
}
