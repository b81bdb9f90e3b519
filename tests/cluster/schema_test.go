package cluster

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

const createRaceKeyspace = "CREATE KEYSPACE race WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}"

func TestConcurrentSchemaChanges(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	var sessions []*gocql.Session
	for _, host := range c.Addresses() {
		sessions = append(sessions, harness.Connect(t, host))
	}
	harness.Exec(t, sessions[0], createRaceKeyspace, "CREATE TABLE race.wide (k int PRIMARY KEY)")

	const clients, rounds = 9, 5
	var winners [rounds]atomic.Int32
	var running sync.WaitGroup
	for client := range clients {
		session, elsewhere := sessions[client%3], sessions[(client+1)%3]
		running.Go(func() {
			for round := range rounds {
				if err := session.Query(fmt.Sprintf("CREATE TABLE race.t%d (k int PRIMARY KEY)", round)).Exec(); err == nil {
					winners[round].Add(1)
				} else if errorCode(err) != gocql.ErrCodeAlreadyExists {
					t.Errorf("creating a table: %v", err)
				}
				// A column is usable through any node as soon as ALTER returns.
				column := fmt.Sprintf("c%d_%d", client, round)
				err := errors.Join(
					session.Query("ALTER TABLE race.wide ADD "+column+" text").Exec(),
					elsewhere.Query("UPDATE race.wide SET "+column+" = ? WHERE k = 1", column).Exec())
				if err != nil {
					t.Errorf("column %s: %v", column, err)
				}
			}
		})
	}
	running.Wait()
	for round := range winners {
		if count := winners[round].Load(); count != 1 {
			t.Errorf("%d clients created table t%d", count, round)
		}
	}

	versions := map[gocql.UUID]bool{}
	for _, session := range sessions {
		row := map[string]any{}
		var version gocql.UUID
		err := errors.Join(
			session.Query("SELECT * FROM race.wide WHERE k = 1").MapScan(row),
			session.Query("SELECT schema_version FROM system.local").Scan(&version))
		if err != nil || len(row) != 1+clients*rounds {
			t.Fatalf("the row has %d columns: %v", len(row), err)
		}
		for column, value := range row {
			if column != "k" && value != column {
				t.Errorf("column %s holds %q", column, value)
			}
		}
		versions[version] = true
	}
	if len(versions) != 1 {
		t.Errorf("the nodes report the schema versions %v", versions)
	}
}

// This is no script, because scripts also run against Cassandra, which lets TRUNCATE destroy its own schema.
func TestSystemKeyspacesCannotBeChanged(t *testing.T) {
	t.Parallel()
	session := harness.Connect(t, harness.Start(t, harness.Options{Nodes: 1}).Addresses()...)
	for _, statement := range []string{
		"INSERT INTO system.local (key) VALUES ('other')",
		"DELETE FROM system_schema.keyspaces WHERE keyspace_name = 'system'",
		"TRUNCATE system_schema.tables",
		"CREATE TABLE system.t (k int PRIMARY KEY)",
		"INSERT INTO system_traces.sessions (session_id) VALUES (uuid())",
		"BEGIN BATCH DELETE FROM system_traces.events WHERE session_id = uuid() APPLY BATCH",
		"CREATE TYPE system_traces.t (a int)",
		"ALTER TABLE system_traces.events DROP activity",
		"DROP TABLE system_traces.sessions",
		"ALTER KEYSPACE system_traces WITH durable_writes = false",
		"DROP KEYSPACE system_traces",
	} {
		if err := session.Query(statement).Exec(); errorCode(err) != gocql.ErrCodeUnauthorized {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}
