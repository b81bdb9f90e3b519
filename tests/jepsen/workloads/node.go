package workloads

import (
	"errors"
	"fmt"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

// Longer than a node takes to give up, so that its own answer is the one recorded.
const clientTimeout = 2500 * time.Millisecond

// A client wraps its errors in these. Any other error leaves the outcome of a write unknown.
var (
	// ErrNotApplied marks an error that promises that the request had no effect.
	ErrNotApplied = errors.New("not applied")
	// ErrUnexpected marks an error that no fault excuses.
	ErrUnexpected = errors.New("unexpected")

	errInvalid = errors.New("invalid")
)

// Node is the way to one node. Clients stay with their node whatever befalls it, and never retry, but for the Go client.
type Node struct {
	Address string
	// LogIn, unless nil, adds TLS and a login to the CQL driver's settings.
	LogIn func(*gocql.ClusterConfig)

	mu      sync.Mutex
	session *gocql.Session
	grpc    grpcAccess
}

// connect opens a new session after a loss, which is quicker than the driver's own way back.
func (n *Node) connect() (session *gocql.Session, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.session == nil {
		config := harness.Config(n.Address)
		config.Timeout, config.ConnectTimeout = clientTimeout, clientTimeout
		config.DefaultTimestamp = false
		config.MaxWaitSchemaAgreement = time.Nanosecond
		config.Metadata.CacheMode = gocql.Disabled
		config.Events.DisableNodeStatusEvents, config.Events.DisableTopologyEvents, config.Events.DisableSchemaEvents = true, true, true
		if n.LogIn != nil {
			n.LogIn(config)
		}
		n.session, err = config.CreateSession()
	}
	return n.session, err
}

func (n *Node) drop(session *gocql.Session) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.session == session && session != nil {
		n.session = nil
		go session.Close()
	}
}

// Close ends the node's session and connections.
func (n *Node) Close() {
	n.drop(n.session)
	n.grpc.close()
}

// cql makes one request, and classifies its error.
func (n *Node) cql(request func(*gocql.Session) error) error {
	session, err := n.connect()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotApplied, err)
	}
	err = request(session)
	if errors.Is(err, gocql.ErrNoConnections) {
		n.drop(session)
		return fmt.Errorf("%w: %w", ErrNotApplied, err)
	}
	answer, answered := errors.AsType[gocql.RequestError](err)
	if !answered {
		return err
	}
	switch answer.Code() {
	case gocql.ErrCodeUnavailable, gocql.ErrCodeOverloaded:
		return fmt.Errorf("%w: %w", ErrNotApplied, err)
	case gocql.ErrCodeWriteTimeout, gocql.ErrCodeReadTimeout, gocql.ErrCodeWriteFailure, gocql.ErrCodeTruncate:
		return err
	case gocql.ErrCodeInvalid:
		return fmt.Errorf("%w: %w: %w", ErrUnexpected, errInvalid, err)
	default:
		return fmt.Errorf("%w: %w", ErrUnexpected, err)
	}
}

// Exec runs a statement that returns no rows.
func (n *Node) Exec(level gocql.Consistency, statement string, values ...any) error {
	return n.cql(func(s *gocql.Session) error { return s.Query(statement, values...).Consistency(level).Exec() })
}

// numbers runs a query whose columns are all numbers, and returns them row after row. Null reads as 0.
func (n *Node) numbers(level gocql.Consistency, statement string, values ...any) (numbers []int64, err error) {
	err = n.cql(func(s *gocql.Session) error {
		rows := s.Query(statement, values...).Consistency(level).Iter()
		row, targets := make([]int64, len(rows.Columns())), make([]any, len(rows.Columns()))
		for i := range row {
			targets[i] = &row[i]
		}
		for rows.Scan(targets...) {
			numbers = append(numbers, row...)
		}
		return rows.Close()
	})
	return numbers, err
}

// nullable binds 0 as null.
func nullable(value int64) any {
	if value == 0 {
		return nil
	}
	return value
}
