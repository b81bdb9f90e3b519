//go:build deploy

package rehearsal

import (
	"context"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

// application is one ordinary session, opened on the client service, that must follow the pods wherever they go.
type application struct {
	*installation
	session *gocql.Session
	stop    func()

	mu           sync.Mutex
	acknowledged []int
	failures     []error
}

func startApplication(in *installation) *application {
	config := gocql.NewCluster(in.service)
	in.logIn(config)
	config.RetryPolicy, config.DefaultIdempotence = &gocql.SimpleRetryPolicy{NumRetries: 3}, true
	config.Timeout, config.ConnectTimeout, config.ReconnectInterval = 3*time.Second, 3*time.Second, time.Second
	config.Logger = gocql.NewLogger(gocql.LogLevelNone)
	session, err := config.CreateSession()
	check(in.t, err)
	harness.Exec(in.t, session,
		`CREATE KEYSPACE app WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
		`CREATE TABLE app.events (id int PRIMARY KEY, payload blob)`)

	ctx, cancel := context.WithCancel(in.t.Context())
	var running sync.WaitGroup
	a := &application{installation: in, session: session, stop: func() { cancel(); running.Wait() }}
	in.t.Cleanup(func() { a.stop(); harness.Close(session) })
	running.Go(func() {
		for id := 0; ctx.Err() == nil; id++ {
			a.write(id)
			time.Sleep(10 * time.Millisecond)
		}
	})
	return a
}

func (a *application) write(id int) {
	err := a.session.Query(`INSERT INTO app.events (id, payload) VALUES (?, ?)`, id, make([]byte, 1024)).Exec()
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.acknowledged = append(a.acknowledged, id)
	} else {
		a.failures = append(a.failures, err)
	}
}

func (a *application) written() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.acknowledged)
}

// awaitProgress waits for more writes to succeed, and returns the failures since its last call.
func (a *application) awaitProgress(writes int) (failures []error) {
	a.t.Helper()
	goal := a.written() + writes
	a.await("the application writes", func() bool { return a.written() >= goal })
	a.mu.Lock()
	defer a.mu.Unlock()
	failures, a.failures = a.failures, nil
	return failures
}

func (a *application) verify() {
	a.stop()
	stored := map[int]bool{}
	rows := a.session.Query(`SELECT id FROM app.events`).Consistency(gocql.All).Iter()
	for id := 0; rows.Scan(&id); {
		stored[id] = true
	}
	check(a.t, rows.Close())
	for _, id := range a.acknowledged {
		if !stored[id] {
			a.t.Fatalf("the acknowledged row %d is lost", id)
		}
	}
	a.t.Logf("all %d rows that the application wrote are there", len(a.acknowledged))
}
