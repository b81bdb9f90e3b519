package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// SourceConfig is the way into Cassandra.
type SourceConfig struct {
	Hosts []string
	// User counts only with a Password.
	User, Password string
	TLS            *tls.Config
	Consistency    string
}

// source is a session with Cassandra, and what that Cassandra can tell.
type source struct {
	session     *gocql.Session
	consistency gocql.Consistency
	// ahead is how far its clock is ahead of this machine's.
	ahead time.Duration
	// takesTime says that a query can set the second from which TTLs count, which makes expiry exact.
	takesTime bool
	// timesElements says that WRITETIME and TTL work on collections and types that are not frozen.
	timesElements bool
}

func connect(ctx context.Context, config SourceConfig) (*source, error) {
	s := new(source)
	if s.consistency.UnmarshalText([]byte(strings.ToUpper(config.Consistency))) != nil {
		return nil, fmt.Errorf("--from-consistency %s is no level: use one such as QUORUM, LOCAL_QUORUM, ALL or ONE", config.Consistency)
	}
	cluster := gocql.NewCluster(config.Hosts...)
	cluster.Consistency, cluster.Timeout, cluster.ConnectTimeout = gocql.One, time.Minute, 10*time.Second
	cluster.WriteCoalesceWaitTime, cluster.Logger = 0, gocql.NewLogger(gocql.LogLevelNone)
	cluster.ReconnectInterval = 2 * time.Second
	if config.Password != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: config.User, Password: config.Password}
	}
	if config.TLS != nil {
		cluster.SslOpts = &gocql.SslOptions{Config: config.TLS, EnableHostVerification: true}
	}
	var err error
	if s.session, err = cluster.CreateSession(); err != nil {
		return nil, fmt.Errorf("cannot connect to Cassandra at %s (see --from-user and --from-tls-ca): %w", strings.Join(config.Hosts, ", "), err)
	}
	if err := s.probe(ctx); err != nil {
		s.session.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) probe(ctx context.Context) error {
	const probe = "SELECT partitioner, release_version, toUnixTimestamp(now()) FROM system.local WHERE key = 'local'"
	var partitioner, release string
	var millis int64
	if err := s.session.Query(probe).ScanContext(ctx, &partitioner, &release, &millis); err != nil {
		return fmt.Errorf("cannot read Cassandra's system.local: %w", err)
	}
	s.ahead = time.Until(time.UnixMilli(millis))
	if !strings.HasSuffix(partitioner, ".Murmur3Partitioner") {
		return fmt.Errorf("that Cassandra uses %s, and only one with Murmur3Partitioner can be imported", partitioner)
	}
	var major int
	_, _ = fmt.Sscanf(release, "%d.", &major) // an unknown one counts as old
	s.timesElements = major >= 5
	s.takesTime = s.session.Query(probe).WithNowInSeconds(int(s.now())).ExecContext(ctx) == nil
	return nil
}

// now is Cassandra's Unix time.
func (s *source) now() int64 { return time.Now().Add(s.ahead).Unix() }

func (s *source) limits() (notes []string) {
	if !s.timesElements {
		notes = append(notes, "Before 5.0, Cassandra tells no times for collections and types that are not frozen. "+
			"Their parts got the write time and expiry of their row's newest other cell.")
	}
	if !s.takesTime {
		notes = append(notes, "The source does not take now_in_seconds, so expiry may be off by the second or two that a page took.")
	}
	return append(notes, "Roles, permissions and delete markers are not carried.")
}

// mayPass reports whether a query is worth another try.
func mayPass(err error) bool {
	refusal, ok := errors.AsType[gocql.RequestError](err)
	if !ok {
		return !errors.Is(err, context.Canceled)
	}
	switch refusal.Code() {
	case gocql.ErrCodeSyntax, gocql.ErrCodeInvalid, gocql.ErrCodeUnauthorized, gocql.ErrCodeCredentials:
		return false
	}
	return true
}

// each scans the rows of a statement into dest, and calls visit after each.
func (s *source) each(ctx context.Context, statement string, values, dest []any, visit func()) error {
	rows := s.session.Query(statement, values...).IterContext(ctx)
	for rows.Scan(dest...) {
		visit()
	}
	if err := rows.Close(); err != nil {
		return fmt.Errorf("cannot read Cassandra's schema: %w", err)
	}
	return nil
}
