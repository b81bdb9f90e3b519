package load

import (
	"errors"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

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

// eachRow scans each row into columns and checks it, and returns how many there were.
func eachRow(query *gocql.Query, columns []any, check func(i int) error) (count int, err error) {
	rows := query.Iter()
	for ; err == nil && rows.Scan(columns...); count++ {
		err = check(count)
	}
	return count, errors.Join(err, rows.Close())
}

// expectRows is eachRow, for a known number of rows.
func expectRows(query *gocql.Query, want int, columns []any, check func(i int) error) error {
	count, err := eachRow(query, columns, check)
	if err == nil && count != want {
		err = wrongAnswer("%d rows came back, not %d, for %s", count, want, query.Statement())
	}
	return err
}
