// Package load drives a CQL cluster with named workloads through the Apache Go driver, and checks what it reads.
// It measures only what a client sees: starting servers and watching their processes is left to its callers.
package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/client"
)

// ErrWrongAnswer marks an answer that contradicts what was written, as opposed to a request that failed.
var ErrWrongAnswer = errors.New("wrong answer")

func wrongAnswer(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrWrongAnswer, fmt.Sprintf(format, args...))
}

// Client owns one keyspace of a cluster. It is for one goroutine.
type Client struct {
	session  *gocql.Session
	keyspace string
	login    client.Options
	rpc      *client.Client // nil until UseGRPC
	// tables holds those that have been created and filled, by name.
	tables map[string]*progress
}

// Connect drops the keyspace and creates it afresh. Unless the load is to saturate the cluster, the driver sends
// each request at once, instead of waiting a moment for more.
func Connect(ctx context.Context, addresses []string, login client.Options, keyspace string, saturating bool) (*Client, error) {
	connect := func(keyspace string) (*gocql.Session, error) {
		config := gocql.NewCluster(addresses...)
		config.ProtoVersion, config.NumConns, config.Keyspace = 4, 1, keyspace
		config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy(), gocql.DoNotShuffleReplicas())
		logIn(config, login)
		if !saturating {
			config.WriteCoalesceWaitTime = 0
		}
		session, err := config.CreateSession()
		if err != nil {
			return nil, fmt.Errorf("connecting to %s: %w", strings.Join(addresses, ","), err)
		}
		return session, nil
	}
	admin, err := connect("")
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	for _, statement := range []string{
		"DROP KEYSPACE IF EXISTS " + keyspace,
		"CREATE KEYSPACE " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}",
	} {
		if err := admin.Query(statement).ExecContext(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	if login, err = ordinaryRole(ctx, admin, keyspace, login); err != nil {
		return nil, err
	}
	session, err := connect(keyspace)
	if err != nil {
		return nil, err
	}
	return &Client{session: session, keyspace: keyspace, login: login, tables: map[string]*progress{}}, nil
}

// Close leaves the keyspace as it is.
func (c *Client) Close() {
	c.session.Close()
	if c.rpc != nil {
		c.rpc.Close()
	}
}

// prepare creates and fills the table that a workload needs, unless that has been done.
func (c *Client) prepare(ctx context.Context, w Workload) error {
	if _, ok := c.tables[w.table.name]; ok {
		return nil
	}
	create := "CREATE TABLE IF NOT EXISTS " + w.table.name + " " + w.table.definition
	for _, statement := range append([]string{create}, w.table.companions...) {
		if err := c.session.Query(statement).ExecContext(ctx); err != nil {
			return fmt.Errorf("creating the table %s: %w", w.table.name, err)
		}
	}
	if w.table.fill != nil {
		if _, err := c.drive(ctx, gocql.Quorum, w.table.fill, &progress{}, Pace{InFlight: 256, Operations: w.table.rows}); err != nil {
			return fmt.Errorf("filling the table %s: %w", w.table.name, err)
		}
	}
	c.tables[w.table.name] = &progress{}
	return nil
}
