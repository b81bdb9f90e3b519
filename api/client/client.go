// Package client is the Go client of flotilla.v1. It sends each read and write to its partition's leader, packs
// those of concurrent callers into one stream for each node, and retries across the loss of a node.
//
// A write is applied at most once. If its error does not match ErrUnknown, it was not applied.
package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "flotilla/api/flotillav1"
	"flotilla/api/pause"
)

// ErrUnknown marks the failure of a write that may have been applied. status.Code gives the last cause.
var ErrUnknown = errors.New("the write may or may not be applied")

const (
	// A range remembers a write for 10 s. The rest is room for the error in our reading of its clock.
	retryFor                 = 9 * time.Second
	firstDelay, longestDelay = 5 * time.Millisecond, 250 * time.Millisecond
)

// Options say how to log in. The zero value suits a cluster with no TLS and no roles.
type Options struct {
	TLS            *tls.Config
	User, Password string
}

// Client is safe for concurrent use, and is fastest when many goroutines share it.
type Client struct {
	options Options
	seeds   []*node
	ring    atomic.Pointer[ring]

	mu    sync.Mutex
	nodes map[string]*node

	// A request id is this prefix and a count.
	idPrefix string
	idCount  atomic.Uint64

	lifetime context.Context
	stop     context.CancelFunc
}

// Connect learns the cluster from the first of the addresses that answers. Each is a host, or host:port.
func Connect(ctx context.Context, addresses []string, options Options) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("connecting needs the address of at least one node")
	}
	c := &Client{options: options, nodes: map[string]*node{}, idPrefix: rand.Text()}
	c.lifetime, c.stop = context.WithCancel(context.Background())
	for _, address := range addresses {
		seed, err := c.node(address)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.seeds = append(c.seeds, seed)
	}
	var err error
	for _, seed := range c.seeds {
		if err = c.learnRing(ctx, seed); err == nil {
			go c.followRing()
			return c, nil
		}
	}
	c.Close()
	return nil, err
}

// Close ends the calls under way.
func (c *Client) Close() {
	c.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		_ = n.conn.Close() // fails only if it is closed already
	}
}

// Read returns one page of a slice of a partition.
func (c *Client) Read(ctx context.Context, request *pb.ReadRequest) (*pb.ReadResponse, error) {
	operation := &pb.Operation{Request: &pb.Operation_Read{Read: request}}
	result, _, err := c.do(ctx, operation, request.Keyspace, request.Table, request.Key)
	return result.GetRead(), err
}

// Write changes one partition. It supplies RequestId and NotAfterMicros, unless the request has them.
func (c *Client) Write(ctx context.Context, request *pb.WriteRequest) (*pb.WriteResponse, error) {
	safe := &pb.WriteRequest{
		Keyspace: request.Keyspace, Table: request.Table, Key: request.Key, Changes: request.Changes, Consistency: request.Consistency,
		TimestampMicros: request.TimestampMicros, RequestId: request.RequestId, NotAfterMicros: request.NotAfterMicros,
	}
	if safe.RequestId == "" {
		safe.RequestId = c.idPrefix + strconv.FormatUint(c.idCount.Add(1), 36)
	}
	if safe.NotAfterMicros == 0 {
		safe.NotAfterMicros = c.timeOf(ctx, safe) + retryFor.Microseconds()
	}
	result, unknown, err := c.do(ctx, &pb.Operation{Request: &pb.Operation_Write{Write: safe}}, safe.Keyspace, safe.Table, safe.Key)
	if err != nil && unknown {
		err = fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return result.GetWrite(), err
}

// do makes attempts until one is answered for good. unknown says that one of them may have been applied.
func (c *Client) do(ctx context.Context, operation *pb.Operation, keyspace, table string, key map[string]*pb.Value) (
	_ *pb.Result, unknown bool, _ error,
) {
	began := time.Now()
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		if ctx.Err() != nil {
			return nil, unknown, status.FromContextError(ctx.Err()).Err()
		}
		result := c.route(ctx, keyspace, table, key).exchange(ctx, operation)
		failure := result.GetError()
		if failure == nil {
			return result, false, nil
		}
		unknown = unknown || failure.OutcomeUnknown
		code := codes.Code(failure.Code)
		if !passes(code) || time.Since(began)+delay > retryFor || c.lifetime.Err() != nil {
			return nil, unknown, status.Error(code, failure.Message)
		}
		pause.For(ctx, delay)
	}
}

// passes reports whether a failure may be gone at the next attempt.
func passes(code codes.Code) bool {
	switch code {
	case codes.Aborted, codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Canceled:
		return true
	}
	return false
}

// Execute runs a CQL statement on some node that is up. It has no request id, so it is never retried.
func (c *Client) Execute(ctx context.Context, request *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	response, err := pb.NewQueryServiceClient(c.anyNode().conn).Execute(ctx, request)
	if leavesUnknown(status.Code(err)) {
		err = fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return response, err
}

// leavesUnknown reports whether a call that ended with a code may have written something.
func leavesUnknown(code codes.Code) bool {
	switch code {
	case codes.OK, codes.InvalidArgument, codes.AlreadyExists, codes.NotFound, codes.Unauthenticated, codes.PermissionDenied,
		codes.ResourceExhausted, codes.Aborted:
		return false
	}
	return true
}

// Rows yields every row of a SELECT, and then an error if it did not reach the end.
func (c *Client) Rows(ctx context.Context, request *pb.StreamRowsRequest) iter.Seq2[*pb.Row, error] {
	return func(yield func(*pb.Row, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := pb.NewQueryServiceClient(c.anyNode().conn).StreamRows(ctx, request)
		for err == nil {
			var response *pb.StreamRowsResponse
			response, err = stream.Recv()
			for _, row := range response.GetRows() {
				if !yield(row, nil) {
					return
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// Leader returns a connection to the node that most likely leads a partition, for the generated clients.
func (c *Client) Leader(ctx context.Context, keyspace, table string, key map[string]*pb.Value) grpc.ClientConnInterface {
	return c.route(ctx, keyspace, table, key).conn
}

// login is the metadata that names the user.
type login map[string]string

func newLogin(user, password string) login {
	return login{"authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}
}

func (l login) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return l, nil
}

// RequireTransportSecurity leaves it to the node, which may take passwords without TLS on loopback.
func (login) RequireTransportSecurity() bool { return false }
