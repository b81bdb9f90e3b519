package script

import (
	"testing"
	"time"
)

// awaitIndexes returns when each index of the script's keyspace is built. Cassandra fails a query on one before that.
func (r *runner) awaitIndexes(t *testing.T) {
	count := func(from string) (rows int) {
		if err := r.session.Query("SELECT count(*) FROM "+from+" = ?", r.keyspace).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		return rows
	}
	for began := time.Now(); count(`system."IndexInfo" WHERE table_name`) < count("system_schema.indexes WHERE keyspace_name"); {
		if time.Sleep(20 * time.Millisecond); time.Since(began) > time.Minute {
			t.Fatal("some index is not built after a minute")
		}
	}
}
