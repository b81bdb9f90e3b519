package raftgroup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"flotilla/api/pause"
	"flotilla/api/vtcodec"
	"flotilla/raftgroup/sharedlog"
)

const patience = 20 * time.Second

var abc = []NodeID{"a", "b", "c"}

// cluster is a few hosts in this process, joined by gRPC over loopback.
type cluster struct {
	testing.TB
	nodes     map[NodeID]*node
	configure func(*Config)

	mu    sync.Mutex
	cut   map[[2]NodeID]bool // from, to
	conns map[string]*grpc.ClientConn
}

type node struct {
	*cluster
	id       NodeID
	dir      string
	address  atomic.Pointer[string]
	host     *Host
	server   *grpc.Server
	machines map[GroupID]*listMachine
	configs  map[GroupID]GroupConfig
	// syncGate is held to stall the log's syncs.
	syncGate sync.RWMutex
}

func newCluster(t testing.TB, configure func(*Config), ids ...NodeID) *cluster {
	c := &cluster{TB: t, nodes: map[NodeID]*node{}, configure: configure, cut: map[[2]NodeID]bool{}, conns: map[string]*grpc.ClientConn{}}
	for _, id := range ids {
		c.nodes[id] = &node{cluster: c, id: id, dir: t.TempDir(), machines: map[GroupID]*listMachine{}, configs: map[GroupID]GroupConfig{}}
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			n.stop()
		}
		for _, conn := range c.conns {
			conn.Close()
		}
	})
	for _, n := range c.nodes {
		n.start()
	}
	return c
}

// trio is three nodes with group 1, which a leads and nobody is preferred for afterwards.
func trio(t testing.TB, configure func(*Config)) (a, b, c *node) {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	all := newCluster(t, configure, abc...)
	all.found(1, GroupConfig{Voters: abc, Preferred: "a"})
	a, b, c = all.nodes["a"], all.nodes["b"], all.nodes["c"]
	all.eventually("a leads", func() bool { return a.leads(1) && b.group(1).CaughtUp() && c.group(1).CaughtUp() })
	for _, n := range all.nodes {
		n.group(1).SetPreferred("")
		n.configs[1] = GroupConfig{Voters: abc}
	}
	return a, b, c
}

func smallLog(config *Config) { config.LogBytes = 256 << 10 }

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			for _, n := range c.nodes {
				if n.host != nil && n.group(1) != nil {
					c.Logf("%s: %+v", n.id, n.group(1).Status())
				}
			}
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (n *node) start() {
	n.Helper()
	config := Config{
		Dir: n.dir, ID: n.id, Dial: n.dial, LogBytes: 8 << 20,
		Logger: slog.New(slog.NewTextHandler(n.Output(), nil)).With("node", n.id),
		PeerOf: func(ctx context.Context) NodeID { return NodeID(metadata.ValueFromIncomingContext(ctx, "from")[0]) },
		Hooks:  Hooks{WrapLogFile: func(_ string, file sharedlog.File) sharedlog.File { return gatedFile{file, &n.syncGate} }},
	}
	if n.configure != nil {
		n.configure(&config)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	n.must(err)
	n.host, err = Open(config)
	n.must(err)
	n.server = grpc.NewServer(grpc.ForceServerCodecV2(vtcodec.Codec{}), grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.InitialWindowSize(8<<20), grpc.InitialConnWindowSize(8<<20))
	n.host.Register(n.server)
	go n.server.Serve(listener) //nolint:errcheck // it ends with the server
	n.address.Store(new(listener.Addr().String()))
	for id, groupConfig := range n.configs {
		n.run(id, groupConfig)
	}
}

func (n *node) stop() {
	if n.host != nil {
		n.address.Store(nil)
		n.must(n.host.Close())
		n.server.Stop()
		n.host = nil
	}
}

func (n *node) run(id GroupID, config GroupConfig) {
	n.Helper()
	if n.machines[id] == nil {
		n.machines[id] = &listMachine{}
	}
	n.machines[id].restart()
	n.configs[id] = config
	_, err := n.host.Start(id, n.machines[id], config)
	n.must(err)
}

func (c *cluster) found(id GroupID, config GroupConfig) {
	for _, voter := range config.Voters {
		c.nodes[voter].run(id, config)
	}
}

func (n *node) group(id GroupID) *Group { return n.host.group(id) }

func (n *node) leads(id GroupID) bool {
	r := n.group(id).reign.Load()
	return r != nil && r.ready.Load()
}

// leaderAmong waits until one of the nodes leads group 1.
func leaderAmong(nodes ...*node) *node {
	nodes[0].Helper()
	i := -1
	nodes[0].eventually("there is a leader", func() bool {
		i = slices.IndexFunc(nodes, func(n *node) bool { return n.leads(1) })
		return i >= 0
	})
	return nodes[i]
}

func proposeAsync(g *Group, command string) <-chan error {
	result := make(chan error, 1)
	g.Propose([]byte(command), func(_ any, err error) { result <- err })
	return result
}

func await(start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	return <-result
}

// write commits each command to group 1, in an entry of its own.
func (n *node) write(commands ...string) {
	n.Helper()
	for _, command := range commands {
		n.must(<-proposeAsync(n.group(1), command))
	}
}

// outrun writes until the leader's log no longer reaches back to where it ends now.
func (n *node) outrun() {
	n.Helper()
	_, last := n.group(1).log.Bounds()
	n.eventually("the log has moved on", func() bool {
		n.write(fmt.Sprintf("%4000d", n.group(1).Applied()))
		base, _ := n.group(1).log.Bounds()
		return base > last+1
	})
}

func (n *node) agreesWith(other *node) {
	n.Helper()
	n.eventually(fmt.Sprintf("%s agrees with %s", n.id, other.id), func() bool {
		return n.group(1).CaughtUp() && slices.Equal(n.machines[1].commands(), other.machines[1].commands())
	})
}

// isolate stalls, or releases, all traffic to and from the node.
func (n *node) isolate(cut bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id := range n.nodes {
		n.cut[[2]NodeID{n.id, id}], n.cut[[2]NodeID{id, n.id}] = cut, cut
	}
}

func (c *cluster) pass(ctx context.Context, from, to NodeID) error {
	for {
		c.mu.Lock()
		cut := c.cut[[2]NodeID{from, to}]
		c.mu.Unlock()
		if !cut {
			return nil
		}
		if !pause.For(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (n *node) dial(to NodeID) (_ grpc.ClientConnInterface, err error) {
	var address *string
	if target := n.nodes[to]; target != nil {
		address = target.address.Load()
	}
	if address == nil {
		return nil, errors.New("the node is down")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	key := fmt.Sprint(n.id, to, *address)
	if n.conns[key] == nil {
		intercept := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(metadata.AppendToOutgoingContext(ctx, "from", string(n.id)), desc, conn, method, options...)
			return cutStream{stream, ctx, n, to}, err
		}
		n.conns[key], err = grpc.NewClient("passthrough:///"+*address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStreamInterceptor(intercept), grpc.WithInitialWindowSize(8<<20), grpc.WithInitialConnWindowSize(8<<20),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Second, MaxDelay: time.Second}, MinConnectTimeout: patience}))
	}
	return n.conns[key], err
}

// cutStream holds messages back while their direction is cut, as TCP would.
type cutStream struct {
	grpc.ClientStream
	ctx  context.Context
	from *node
	to   NodeID
}

func (s cutStream) SendMsg(message any) error {
	if err := s.from.pass(s.ctx, s.from.id, s.to); err != nil {
		return err
	}
	return s.ClientStream.SendMsg(message)
}

func (s cutStream) RecvMsg(message any) error {
	return errors.Join(s.ClientStream.RecvMsg(message), s.from.pass(s.ctx, s.to, s.from.id))
}

type gatedFile struct {
	sharedlog.File
	gate *sync.RWMutex
}

func (f gatedFile) Sync() error {
	f.gate.RLock()
	defer f.gate.RUnlock()
	return f.File.Sync()
}
