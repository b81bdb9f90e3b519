package harness

import (
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Config returns the Go driver's settings for a client that talks only to the given hosts, and never retries.
func Config(hosts ...string) *gocql.ClusterConfig {
	config := gocql.NewCluster(hosts...)
	config.ProtoVersion, config.NumConns = 4, 1
	config.Timeout, config.ConnectTimeout = Patience, Patience
	config.WriteCoalesceWaitTime = 0
	config.HostFilter = gocql.WhiteListHostFilter(hosts...)
	config.RetryPolicy = &gocql.SimpleRetryPolicy{}
	config.Logger = gocql.NewLogger(gocql.LogLevelNone)
	return config
}

// Connect opens a session to the given hosts, which the end of the test closes.
func Connect(t testing.TB, hosts ...string) *gocql.Session {
	t.Helper()
	return Open(t, Config(hosts...))
}

// Open is Connect, with settings of the caller's.
func Open(t testing.TB, config *gocql.ClusterConfig) *gocql.Session {
	t.Helper()
	session, err := config.CreateSession()
	Check(t, err)
	t.Cleanup(func() { Close(session) })
	return session
}

// Close closes a session, and waits only briefly: once a node has died, the driver's own Close takes seconds or
// hangs. By then it has closed the connections that serve queries.
func Close(session *gocql.Session) {
	closed := make(chan struct{})
	go func() {
		session.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(100 * time.Millisecond):
	}
}

// Dial connects to a gRPC port without TLS, unless the options say otherwise. The end of the test closes it.
func Dial(t testing.TB, address string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	plain := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}
	conn, err := grpc.NewClient("passthrough:///"+address, append(plain, options...)...)
	Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Exec runs statements that must succeed.
func Exec(t testing.TB, session *gocql.Session, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := session.Query(statement).Exec(); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}
