package load

import (
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	// Writes go round this much, so that a fast server does not fill its disk.
	writtenValueBytes = 2 << 30
	knownValueBytes   = 64 << 20
	// Larger values get fewer clients, as no application has a hundred megabytes in flight.
	valueBytesInFlight = 8 << 20
)

// valueWorkloads returns one workload that writes values of a size, and one that reads them.
func valueWorkloads(label string, size int) []Workload {
	clients := min(valueBytesInFlight/size, 256)
	suffix := strings.ToLower(strings.NewReplacer(" bytes", "b", " KiB", "k", " MiB", "m").Replace(label))
	writes := func(name string, keys int64) operation {
		statement := "INSERT INTO " + name + " (k, v) VALUES (?, ?)"
		return func(w *worker, n int64) (bool, error) {
			key := rowKey(n % keys)
			w.value = appendSized(w.value[:0], key, w.random.Uint64(), size)
			return true, w.query(statement, key, w.value).Exec()
		}
	}
	reads := func(name string) func(w *worker, n int64) error {
		statement := "SELECT v FROM " + name + " WHERE k = ?"
		return func(w *worker, n int64) error {
			if err := w.query(statement, rowKey(n)).Scan(&w.value); err != nil {
				return found(err, "row", rowKey(n))
			}
			return w.checkSized(rowKey(n), w.value, size)
		}
	}
	writtenKeys := int64(writtenValueBytes / size)
	written := table{name: "written_" + suffix, definition: rowDefinition}
	known := table{
		name: "known_" + suffix, definition: rowDefinition, rows: int64(min(knownValueBytes/size, knownRowCount)),
		scalable: true, fill: writes("known_"+suffix, 1<<62), fillers: clients,
	}
	readWritten, readKnown := reads(written.name), reads(known.name)
	return []Workload{{
		Name: "write-" + suffix, About: "Writes a value of " + label, table: written, consistency: gocql.Quorum, clients: clients,
		operation: writes(written.name, writtenKeys),
		verify: func(w *worker, table *progress) error {
			return sample(w, table, func(n int64) error { return readWritten(w, n%writtenKeys) })
		},
	}, {
		Name: "read-" + suffix, About: "Reads a value of " + label, table: known, consistency: gocql.Quorum, clients: clients,
		operation: func(w *worker, _ int64) (bool, error) {
			return true, readKnown(w, w.random.Int64N(w.scaled(known.rows)))
		},
	}}
}
