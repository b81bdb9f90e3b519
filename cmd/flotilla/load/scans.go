package load

import (
	"encoding/binary"
	"fmt"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/token"
)

const scanRows = 1000

var (
	scanWorkloads = []Workload{
		{Name: "scan", About: "Reads up to 1,000 rows in token order, from one of 100,000 keys on", table: knownRows,
			consistency: gocql.Quorum, operation: scanKnownRows, clients: 16},
		{Name: "count", About: "Counts a table of 100,000 rows", table: knownRows, consistency: gocql.Quorum, operation: countKnownRows, clients: 2},
		{Name: "aggregate", About: "Takes count, sum and max over a partition of 200 ticks", table: knownTicks,
			consistency: gocql.Quorum, operation: sumTicks},
	}
	unpreparedWorkloads = []Workload{
		{Name: "unprepared-write", About: "write, with its values in the statement's text", table: writtenRows,
			consistency: gocql.Quorum, operation: writeUnprepared, verify: verifyWrittenRows},
		{Name: "unprepared-read", About: "read, likewise", table: knownRows, consistency: gocql.Quorum, operation: readUnprepared},
	}
)

func keyBytes(key int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(key)) }

func scanKnownRows(w *worker, _ int64) (bool, error) {
	var key int64
	first := rowKey(w.anyKnownRow())
	previous := token.Of(keyBytes(first))
	query := w.query("SELECT k, v FROM known WHERE token(k) >= ? LIMIT ?", int64(previous), scanRows)
	count, err := eachRow(query, []any{&key, &w.value}, func(i int) error {
		at := token.Of(keyBytes(key))
		if i == 0 && key != first || i > 0 && at <= previous {
			return wrongAnswer("row %d is out of order in a scan from row %d", key, first)
		}
		previous = at
		return w.checkValue(key, w.value)
	})
	if err == nil && count == 0 {
		err = wrongAnswer("row %d is missing", first)
	}
	return true, err
}

func countKnownRows(w *worker, _ int64) (bool, error) {
	var count int64
	err := w.query("SELECT count(*) FROM known").Scan(&count)
	if want := w.scaled(knownRowCount); err == nil && count != want {
		err = wrongAnswer("%d rows were counted, not %d", count, want)
	}
	return true, err
}

func sumTicks(w *worker, _ int64) (bool, error) {
	const statement = "SELECT count(*), sum(volume), max(price) FROM known_ticks WHERE symbol = ? AND trade_date = ?"
	type totals struct {
		count, volume int64
		highest       cents
	}
	var got, want totals
	symbol := w.random.Int64N(symbolCount)
	for n := symbol; n < symbolCount*knownTicksPerSymbol; n += symbolCount {
		t := nthTick(n)
		want = totals{want.count + 1, want.volume + t.volume, max(want.highest, t.price)}
	}
	err := w.query(statement, symbols[symbol], tradeDate).Scan(&got.count, &got.volume, &got.highest)
	if err == nil && got != want {
		err = wrongAnswer("the ticks of %s come to %+v, not %+v", symbols[symbol], got, want)
	}
	return true, err
}

// unprepared gets past the driver, which prepares any statement that begins with its verb or lacks a routing key.
func (w *worker) unprepared(key int64, format string, args ...any) *gocql.Query {
	var text strings.Builder
	text.WriteString("/**/ ")
	fmt.Fprintf(&text, format, args...)
	return w.query(text.String()).RoutingKey(keyBytes(key))
}

func writeUnprepared(w *worker, n int64) (bool, error) {
	key := rowKey(n)
	w.value = appendValue(w.value[:0], key, w.random.Uint64())
	return true, w.unprepared(key, "INSERT INTO written (k, v) VALUES (%d, 0x%x)", key, w.value).Exec()
}

func readUnprepared(w *worker, _ int64) (bool, error) {
	key := rowKey(w.anyKnownRow())
	if err := w.unprepared(key, "SELECT v FROM known WHERE k = %d", key).Scan(&w.value); err != nil {
		return true, found(err, "row", key)
	}
	return true, w.checkValue(key, w.value)
}
