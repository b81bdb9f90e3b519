// Package peers connects a node to the others by their ids. Addresses are only hints, learned from
// greetings and from resolving names again, so all of them may change at once. Every call names its cluster
// and its target, so one that reaches the wrong node is refused.
package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"

	"flotilla/api/peerpb"
	"flotilla/api/vtcodec"
	"flotilla/node/ring"
	"flotilla/node/socket"
	"flotilla/raftgroup"
)

const (
	// A fixed window turns off gRPC's bandwidth probes, which cost a ping for each batch.
	windowBytes = 16 << 20
	// gRPC's 32 KiB would make a system call for every two frames of a large entry.
	socketBufferBytes = 256 << 10
	// A restarted peer must hear from its leaders well inside an election timeout.
	reconnectDelay = 100 * time.Millisecond
	dialTimeout    = 2 * time.Second
)

// Dialer opens a connection to a peer port.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return socket.Dial(ctx, address)
}

// Directory holds this node's connections and what it has learned of the other nodes.
type Directory struct {
	self        string
	dial        Dialer
	credentials credentials.TransportCredentials
	called      atomic.Bool

	mu     sync.Mutex
	layout *peerpb.Layout // the newest heard of, or nil
	peers  map[string]*peer
}

type peer struct {
	member   *peerpb.Member
	greeting *peerpb.Greeting // the latest, or nil
	dials    int
	conn     *grpc.ClientConn
}

// NewDirectory returns the directory of the node with the given id. It refuses all calls until SetLayout.
// A nil dial means plain TCP.
func NewDirectory(self string, dial Dialer) *Directory {
	if dial == nil {
		dial = dialTCP
	}
	return &Directory{self: self, dial: dial, credentials: insecure.NewCredentials(), peers: map[string]*peer{}}
}

// SetLayout names the cluster and its members, unless a later layout has. It closes the connections to all others.
func (d *Directory) SetLayout(layout *peerpb.Layout) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.layout != nil && layout.Version <= d.layout.Version {
		return
	}
	former := d.peers
	d.layout, d.peers = layout, map[string]*peer{}
	for _, member := range layout.Members {
		if member.State != ring.Expelled {
			d.peers[member.Id] = cmp.Or(former[member.Id], new(peer))
			d.peers[member.Id].member = member
			delete(former, member.Id)
		}
	}
	for _, p := range former {
		if p.conn != nil {
			go p.conn.Close() // it waits for the dialler, which takes mu
		}
	}
}

// Layout returns the newest layout heard of, whose ranges may be left out. It is nil until the node is a member.
func (d *Directory) Layout() *peerpb.Layout {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.layout
}

// Learn notes the addresses in a greeting, if it comes from a member.
func (d *Directory) Learn(greeting *peerpb.Greeting) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.peers[greeting.GetNodeId()]; p != nil && greeting.ClusterId == d.layout.GetClusterId() {
		p.greeting = greeting
	}
}

// Addresses returns where a member was last known to serve clients and peers.
func (d *Directory) Addresses(id string) (cql, peer string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[id]
	if p == nil {
		return "", ""
	}
	if p.greeting != nil {
		return p.greeting.CqlAddress, p.greeting.PeerAddress
	}
	return p.member.CqlAddress, p.member.Name
}

// GRPCAddress returns where a member last said that it serves gRPC clients, or "".
func (d *Directory) GRPCAddress(id string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.peers[id]; p != nil {
		return p.greeting.GetGrpcAddress()
	}
	return ""
}

// Conn returns the connection to a member. It connects, and connects again, in the background.
func (d *Directory) Conn(id raftgroup.NodeID) (grpc.ClientConnInterface, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[string(id)]
	if p == nil {
		return nil, fmt.Errorf("node %s is not a member of this cluster", id)
	}
	if p.conn == nil {
		conn, err := d.Connect(string(id), append(d.dropWhenRefused(p),
			grpc.WithPerRPCCredentials(envelope{cluster: d.layout.GetClusterId(), from: d.self, to: string(id)}),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				return d.dial(ctx, d.nextAddress(p))
			}))...)
		if err != nil {
			return nil, err
		}
		p.conn = conn
	}
	return p.conn, nil
}

// nextAddress alternates between a peer's last greeting and its name, as either may be out of date.
func (d *Directory) nextAddress(p *peer) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.dials++; p.greeting != nil && p.dials%2 == 1 {
		return p.greeting.PeerAddress
	}
	return p.member.Name
}

// Connect returns a connection to the peer port at address, which the caller closes.
func (d *Directory) Connect(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	options = append([]grpc.DialOption{grpc.WithContextDialer(d.dial)}, options...)
	return grpc.NewClient("passthrough:///"+address, append(options,
		grpc.WithTransportCredentials(d.credentials),
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithInitialWindowSize(windowBytes),
		grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithWriteBufferSize(socketBufferBytes),
		experimental.WithBufferPool(vtcodec.Pool{}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: reconnectDelay / 5, Multiplier: 2, Jitter: 0.2, MaxDelay: reconnectDelay},
			MinConnectTimeout: dialTimeout,
		}),
		grpc.WithDefaultCallOptions(
			grpc.ForceCodecV2(vtcodec.Codec{}),
			grpc.MaxCallRecvMsgSize(raftgroup.MaxMessageBytes),
		),
	)...)
}

// Redial drops the connection to a member that does not answer on it, as it may lead nowhere.
func (d *Directory) Redial(id string) {
	d.mu.Lock()
	p := cmp.Or(d.peers[id], new(peer))
	conn := p.conn
	p.conn, p.dials = nil, 0
	d.mu.Unlock()
	if conn != nil {
		_ = conn.Close() // fails only if it is closed already
	}
}

// Close closes every connection.
func (d *Directory) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for _, p := range d.peers {
		if p.conn != nil {
			errs = append(errs, p.conn.Close())
		}
	}
	return errors.Join(errs...)
}
