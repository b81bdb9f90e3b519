package load

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// The core workloads of the Yahoo! Cloud Serving Benchmark: records of ten 100-byte fields, read whole and updated
// a field at a time, with some records far more popular than others.
const (
	recordCount            = 100_000
	fieldCount, fieldBytes = 10, 100
	longestScan            = 100
	zipfSkew               = 0.99
	fields                 = "f0, f1, f2, f3, f4, f5, f6, f7, f8, f9"
	insertRecordStatement  = "INSERT INTO records (k, " + fields + ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	recordPrefix           = "user"
	latestKeyCount         = 1 << 16
)

var (
	records = table{
		name: "records", definition: "(k text PRIMARY KEY, " + strings.ReplaceAll(fields, ",", " blob,") + " blob)",
		rows: recordCount, scalable: true,
		fill: func(w *worker, n int64) (bool, error) { return true, w.insertRecord(n) },
	}
	fieldUpdates = func() (statements [fieldCount]string) {
		for i := range statements {
			statements[i] = fmt.Sprintf("UPDATE records SET f%d = ? WHERE k = ?", i)
		}
		return statements
	}()

	ycsbWorkloads = []Workload{
		ycsb("a", "half reads, half updates", share{50, readPopular}, share{50, updatePopular}),
		ycsb("b", "95% reads, 5% updates", share{95, readPopular}, share{5, updatePopular}),
		ycsb("c", "reads", share{100, readPopular}),
		ycsb("d", "95% reads of the latest records, 5% inserts", share{95, readLatest}, share{5, insertNew}),
		ycsb("e", "95% scans of up to 100 records, 5% inserts", share{95, scanPopular}, share{5, insertNew}),
		ycsb("f", "half reads, half read-modify-writes", share{50, readPopular}, share{50, modifyPopular}),
	}
)

func ycsb(letter, about string, shares ...share) Workload {
	return Workload{
		Name: "ycsb-" + letter, About: "YCSB " + strings.ToUpper(letter) + ": " + about,
		table: records, consistency: gocql.Quorum, operation: mix(shares...),
	}
}

// zipfian draws ranks by the method of Gray and others, "Quickly generating billion-record synthetic databases",
// as YCSB does. The standard library's cannot take a skew below one.
type zipfian struct{ items, zeta, secondZeta, eta float64 }

func newZipfian(items int64) *zipfian {
	const eulerGamma = 0.5772
	n := float64(items)
	z := &zipfian{items: n, secondZeta: 1 + math.Pow(2, -zipfSkew)}
	z.zeta = (math.Pow(n, 1-zipfSkew)-1)/(1-zipfSkew) + eulerGamma + math.Pow(n, -zipfSkew)/2 // the sum, in closed form
	z.eta = (1 - math.Pow(2/n, 1-zipfSkew)) / (1 - z.secondZeta/z.zeta)
	return z
}

func (z *zipfian) rank(uniform float64) int64 {
	rank := 0.0
	if weight := uniform * z.zeta; weight >= z.secondZeta {
		rank = z.items * math.Pow(z.eta*uniform-z.eta+1, 1/(1-zipfSkew))
	} else if weight >= 1 {
		rank = 1
	}
	return int64(min(rank, z.items-1))
}

// popular returns a record's number. Keys are scrambled, so the popular ones are all over the ring.
func (w *worker) popular() int64 {
	if w.zipfian == nil {
		w.zipfian = newZipfian(w.scaled(recordCount))
	}
	return w.zipfian.rank(w.random.Float64())
}

// latestKeys is a ring of the records that were inserted last. It holds only those that were acknowledged.
type latestKeys struct {
	once  sync.Once
	ring  []atomic.Int64
	added atomic.Int64
}

func (w *worker) latest() *latestKeys {
	l := &w.progress.latest
	l.once.Do(func() {
		l.ring = make([]atomic.Int64, latestKeyCount)
		for i := range l.ring {
			l.ring[i].Store(int64(i) % w.scaled(recordCount))
		}
	})
	return l
}

func recordKey(n int64) string { return recordPrefix + strconv.FormatInt(rowKey(n), 10) }

func (w *worker) insertRecord(n int64) error {
	values := append(make([]any, 0, 1+fieldCount), recordKey(n))
	w.value = w.value[:0]
	for i := range fieldCount {
		w.value = appendSized(w.value, rowKey(n), w.random.Uint64(), fieldBytes)
		values = append(values, w.value[i*fieldBytes:])
	}
	return w.query(insertRecordStatement, values...).Exec()
}

// checkRecords checks one field of each record, as all ten would make the client the limit.
func (w *worker) checkRecords(query *gocql.Query, first int64) error {
	var name []byte
	columns := make([]any, 1+fieldCount) // the driver skips a nil one
	columns[0], columns[1+w.random.IntN(fieldCount)] = &name, &w.value
	count, err := eachRow(query, columns, func(i int) error {
		key, _ := strconv.ParseInt(strings.TrimPrefix(string(name), recordPrefix), 10, 64)
		if i == 0 && key != rowKey(first) {
			return wrongAnswer("record %s came back, not %s", name, recordKey(first))
		}
		return w.checkSized(key, w.value, fieldBytes)
	})
	if err == nil && count == 0 {
		err = wrongAnswer("record %s is missing", recordKey(first))
	}
	return err
}

func (w *worker) readRecord(n int64) error {
	return w.checkRecords(w.query("SELECT k, "+fields+" FROM records WHERE k = ?", recordKey(n)), n)
}

func (w *worker) updateRecord(n int64) error {
	w.value = appendSized(w.value[:0], rowKey(n), w.random.Uint64(), fieldBytes)
	return w.query(fieldUpdates[w.random.IntN(fieldCount)], w.value, recordKey(n)).Exec()
}

func readPopular(w *worker, _ int64) error   { return w.readRecord(w.popular()) }
func updatePopular(w *worker, _ int64) error { return w.updateRecord(w.popular()) }

func modifyPopular(w *worker, _ int64) error {
	n := w.popular()
	if err := w.readRecord(n); err != nil {
		return err
	}
	return w.updateRecord(n)
}

func scanPopular(w *worker, _ int64) error {
	const statement = "SELECT k, " + fields + " FROM records WHERE token(k) >= token(?) LIMIT ?"
	n := w.popular()
	return w.checkRecords(w.query(statement, recordKey(n), 1+w.random.IntN(longestScan)), n)
}

func insertNew(w *worker, n int64) error {
	n += w.scaled(recordCount)
	if err := w.insertRecord(n); err != nil {
		return err
	}
	l := w.latest()
	l.ring[l.added.Add(1)%latestKeyCount].Store(n)
	return nil
}

func readLatest(w *worker, _ int64) error {
	l := w.latest()
	return w.readRecord(l.ring[(l.added.Load()-w.popular())&(latestKeyCount-1)].Load())
}
