// Package load drives a CQL cluster with named workloads through the Apache Go driver, and checks what it reads.
// It measures only what a client sees: starting servers and watching their processes is left to its callers.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/client"
)

// ErrWrongAnswer marks an answer that contradicts what was written, as opposed to a request that failed.
var ErrWrongAnswer = errors.New("wrong answer")

func wrongAnswer(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrWrongAnswer, fmt.Sprintf(format, args...))
}

// Target is a cluster, and how to use it.
type Target struct {
	Addresses []string
	Login     client.Options
	// Keyspace is a name that needs no quotes. It must not exist, unless Replace allows dropping it.
	Keyspace string
	Replace  bool
	// Replicas is the keyspace's replication factor. Zero is three, or all the nodes if they are fewer.
	Replicas int
	// OwnRole makes a role of the keyspace's name to run as. A superuser's rights would be checked faster.
	OwnRole bool
	// TokenBlind sends requests to the nodes in turn, whichever hold their keys.
	TokenBlind bool
	// OneByOne has the driver write each request on its own, as it always does under TLS.
	OneByOne bool
	// Scale multiplies the rows of the tables that are filled for reading. Zero is one.
	Scale float64
}

// Client owns one keyspace of a cluster. It is for one goroutine.
type Client struct {
	// A gathering session waits a moment for more requests before it writes, which suits only a saturating load.
	gathering, prompt *gocql.Session
	keyspace          string
	login             client.Options
	scale             float64
	rpc               *client.Client // nil until UseGRPC
	// tables holds those that have been created and filled, by name.
	tables map[string]*progress
}

// Connect creates the target's keyspace.
func Connect(ctx context.Context, t Target) (*Client, error) {
	admin, err := t.connect("", false)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	statements := []string{fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}",
		t.Keyspace, cmp.Or(t.Replicas, min(3, len(admin.GetHosts()))))}
	if t.Replace {
		statements = append([]string{"DROP KEYSPACE IF EXISTS " + t.Keyspace}, statements...)
	}
	for _, statement := range statements {
		if err := admin.Query(statement).ExecContext(ctx); err != nil {
			return nil, fmt.Errorf("making the keyspace %s: %w", t.Keyspace, err)
		}
	}
	if t.OwnRole {
		if t.Login, err = ordinaryRole(ctx, admin, t.Keyspace, t.Login); err != nil {
			return nil, err
		}
	}
	c := &Client{keyspace: t.Keyspace, login: t.Login, scale: cmp.Or(t.Scale, 1), tables: map[string]*progress{}}
	if c.prompt, err = t.connect(t.Keyspace, false); err != nil {
		return nil, err
	}
	if c.gathering, err = t.connect(t.Keyspace, !t.OneByOne); err != nil {
		c.prompt.Close()
		return nil, err
	}
	return c, nil
}

func (t Target) connect(keyspace string, gathering bool) (*gocql.Session, error) {
	config := gocql.NewCluster(t.Addresses...)
	config.ProtoVersion, config.NumConns, config.Keyspace = 4, 1, keyspace
	config.PoolConfig.HostSelectionPolicy = gocql.RoundRobinHostPolicy()
	if !t.TokenBlind {
		config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy(), gocql.DoNotShuffleReplicas())
	}
	logIn(config, t.Login)
	if !gathering {
		config.WriteCoalesceWaitTime = 0
	}
	session, err := config.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", strings.Join(t.Addresses, ","), err)
	}
	return session, nil
}

// Drop drops the keyspace. It takes no context, as it is also wanted after an interruption.
func (c *Client) Drop() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := c.prompt.Query("DROP KEYSPACE " + c.keyspace).ExecContext(ctx); err != nil {
		return fmt.Errorf("dropping the keyspace %s: %w", c.keyspace, err)
	}
	return nil
}

// Close leaves the keyspace as it is.
func (c *Client) Close() {
	c.prompt.Close()
	c.gathering.Close()
	if c.rpc != nil {
		c.rpc.Close()
	}
}

// scaled returns how many rows a scalable table has, which has this many by default.
func (c *Client) scaled(rows int64) int64 { return max(int64(float64(rows)*c.scale), 1) }

// Prepare creates and fills the table that a workload needs, unless that has been done. report, unless nil, is
// called each second with the steps of the filling.
func (c *Client) Prepare(ctx context.Context, w Workload, report func(done, total int64)) error {
	t := w.table
	if _, ok := c.tables[t.name]; ok {
		return nil
	}
	create := "CREATE TABLE IF NOT EXISTS " + t.name + " " + t.definition
	for _, statement := range append([]string{create}, t.companions...) {
		if err := c.prompt.Query(statement).ExecContext(ctx); err != nil {
			return fmt.Errorf("creating the table %s: %w", t.name, err)
		}
	}
	if t.fill != nil {
		pace, done := Pace{InFlight: cmp.Or(t.fillers, 256), Operations: t.rows}, int64(0)
		if t.scalable {
			pace.Operations = c.scaled(t.rows)
		}
		if report != nil {
			pace.Report = func(_ time.Duration, second Result) {
				done += second.Operations
				report(done, pace.Operations)
			}
		}
		if _, err := c.drive(ctx, gocql.Quorum, t.fill, &progress{}, pace); err != nil {
			return fmt.Errorf("filling the table %s: %w", t.name, err)
		}
	}
	c.tables[t.name] = &progress{}
	return nil
}
