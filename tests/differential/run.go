package differential

import (
	"fmt"
	"slices"
	"time"

	"flotilla/cql/cqlerr"
	"flotilla/tests/differential/wire"
	"flotilla/tests/harness"
)

const (
	// wholePage holds any result.
	wholePage = 5000
	// expiryWait outlasts a TTL of one second.
	expiryWait = 2 * time.Second
)

// runner sends steps to both servers.
type runner struct {
	cluster             *harness.Cluster
	cassandra, flotilla *wire.Conn
	keyspace            string
	// audit compares whole tables after each step that could change them, to catch the one that goes wrong.
	audit bool
}

// failure is the first step at which the servers differed.
type failure struct {
	index int
	*difference
}

// tally counts what a run did, by Cassandra's answers.
type tally struct {
	statements, succeeded, crashed int
	selects, selectsWithRows       int
	flushes, restarts, rebuilds    int
}

func (t *tally) add(other tally) {
	*t = tally{
		t.statements + other.statements, t.succeeded + other.succeeded, t.crashed + other.crashed,
		t.selects + other.selects, t.selectsWithRows + other.selectsWithRows,
		t.flushes + other.flushes, t.restarts + other.restarts, t.rebuilds + other.rebuilds,
	}
}

func (t *tally) count(s step, answer *wire.Answer) {
	t.statements++
	if answer.Refusal == nil {
		t.succeeded++
	} else if cassandraCrashed(answer) {
		t.crashed++
	}
	if s.action == read {
		t.selects++
		t.selectsWithRows += min(1, len(answer.Rows))
	}
}

// run runs steps in a new keyspace. It goes on past a difference that leaves the servers with the same data.
func (r *runner) run(steps []step, counts *tally) (failures []failure, err error) {
	err = r.onBoth("CREATE KEYSPACE "+r.keyspace+" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"USE "+r.keyspace)
	if err != nil {
		return nil, err
	}
	var tables []string
	for i, s := range steps {
		d, err := r.step(s, counts)
		if s.action == alter {
			tables = slices.Compact(slices.Sorted(slices.Values(append(tables, s.tables...))))
		}
		for _, table := range tables {
			if r.audit && d == nil && err == nil && s.action != read && !s.expiring && (s.cql == nil || slices.Contains(s.tables, table)) {
				d, err = r.step(readAll(table), new(tally))
			}
		}
		if err != nil {
			return failures, fmt.Errorf("step %d, %s: %w", i, script(steps[i:i+1]), err)
		}
		if d != nil {
			if failures = append(failures, failure{i, d}); s.action != read && !d.harmless {
				break
			}
		}
	}
	return failures, r.dropKeyspace()
}

func (r *runner) dropKeyspace() error { return r.onBoth("DROP KEYSPACE IF EXISTS " + r.keyspace) }

func (r *runner) step(s step, counts *tally) (*difference, error) {
	switch s.action {
	case flush:
		counts.flushes++
		r.cluster.Flush()
		return nil, nil
	case restart:
		counts.restarts++
		r.flotilla.Close()
		r.cluster.Restart()
		conn, err := wire.Dial(r.cluster.Addresses()[0])
		if err != nil {
			return nil, err
		}
		r.flotilla = conn
		return nil, mustRun(conn, "USE "+r.keyspace)
	case awaitExpiry:
		time.Sleep(expiryWait)
		return nil, nil
	case awaitIndexes:
		return nil, r.awaitIndexes()
	}
	want, err := send(r.cassandra, s, min(s.pageSize, 1)*wholePage)
	if err != nil {
		return nil, fmt.Errorf("on Cassandra: %w", err)
	}
	counts.count(s, want)
	crashed := cassandraCrashed(want)
	if crashed && s.action != read {
		return nil, nil
	}
	got, err := send(r.flotilla, s, s.pageSize)
	switch {
	case err != nil:
		return nil, fmt.Errorf("on Flotilla: %w", err)
	case got.Refusal != nil && got.Refusal.Code == cqlerr.ServerError:
		return &difference{"Flotilla crashed", describe(want), describe(got), false}, nil
	case crashed, filteredBesideIndex(s, want, got), refusedEarly(s, want, got), failedPastLimit(s, want, got), wrappedRound(want, got), misreadNull(s, want, got):
		return nil, nil
	}
	d := compare(want, got)
	if d == nil || d.aspect != "rows" || len(s.lossyIndexes) == 0 {
		return d, nil
	}
	counts.rebuilds++
	if err := r.rebuild(s.lossyIndexes); err != nil {
		return nil, fmt.Errorf("on Cassandra: %w", err)
	}
	s.lossyIndexes = nil
	return r.step(s, new(tally))
}

// rebuild has Cassandra derive indexes from its rows again. It passes over those that were never created.
func (r *runner) rebuild(indexes []index) error {
	for _, x := range indexes {
		dropped, err := r.cassandra.Query(wire.Statement{Text: "DROP INDEX " + x.name}, wire.Options{})
		if err == nil && dropped.Refusal == nil {
			err = mustRun(r.cassandra, x.creation)
		}
		if err != nil {
			return err
		}
	}
	return r.awaitIndexes()
}

// awaitIndexes is for Cassandra, which fails a query on an index until it is built.
func (r *runner) awaitIndexes() error {
	count := func(query string) (int, error) {
		answer, err := r.cassandra.Query(wire.Statement{Text: query + " = '" + r.keyspace + "'"}, wire.Options{})
		if err != nil {
			return 0, err
		}
		return len(answer.Rows), nil
	}
	all, err := count("SELECT index_name FROM system_schema.indexes WHERE keyspace_name")
	for built, began := -1, time.Now(); err == nil && built < all; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			return fmt.Errorf("on Cassandra, %d of %d indexes are built after a minute", built, all)
		}
		built, err = count(`SELECT index_name FROM system."IndexInfo" WHERE table_name`)
	}
	return err
}

func send(conn *wire.Conn, s step, pageSize int) (*wire.Answer, error) {
	statement, timestamp := s.cql.request()
	options := wire.Options{PageSize: pageSize, Timestamp: timestamp}
	switch s.transport {
	case asPrepared:
		return conn.Execute(statement, options)
	case asBatchMessage:
		return conn.Batch(s.batchKind, s.cql.batchStatements(), options)
	}
	return conn.Query(statement, options)
}

func (r *runner) onBoth(statements ...string) error {
	for _, statement := range statements {
		for _, conn := range []*wire.Conn{r.cassandra, r.flotilla} {
			if err := mustRun(conn, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

func mustRun(conn *wire.Conn, statement string) error {
	answer, err := conn.Query(wire.Statement{Text: statement}, wire.Options{})
	if err == nil && answer.Refusal != nil {
		return fmt.Errorf("%s: %w", statement, answer.Refusal)
	}
	return err
}
