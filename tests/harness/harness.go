// Package harness runs clusters of real Flotilla processes for tests. Each cluster has loopback addresses of
// its own, so tests may run side by side, and beside a cluster on the usual addresses.
package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen at once, on a machine that is busy.
const Patience = 60 * time.Second

// Options describe a cluster.
type Options struct {
	Nodes int
	// Flags and Env are given to every node.
	Flags, Env []string
	// Tags are the build tags of the binary, separated by commas.
	Tags string
}

// Cluster is a set of nodes that the end of the test stops.
type Cluster struct {
	Nodes []*Node
	t     testing.TB
}

// Start starts a cluster and waits until it is ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := New(t, options)
	c.StartAll()
	return c
}

// New lays out a cluster and starts none of its nodes.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, binary, dir := &Cluster{t: t}, Binary(t, options.Tags), t.TempDir()
	subnet := Subnet(t)
	for i := range options.Nodes {
		c.Nodes = append(c.Nodes, &Node{
			Address: fmt.Sprintf("%s.%d", subnet, i+1),
			Dir:     filepath.Join(dir, fmt.Sprint("node", i+1)),
			Env:     options.Env,
			Binary:  binary,
			t:       t,
		})
	}
	for _, node := range c.Nodes {
		node.Flags = append([]string{"--join", strings.Join(c.Addresses(), ",")}, options.Flags...)
		t.Cleanup(node.cleanUp)
	}
	return c
}

// Add lays out one more node, with the first one's flags and then these, and does not start it.
func (c *Cluster) Add(flags ...string) *Node {
	first, number := c.Nodes[0], len(c.Nodes)+1
	node := &Node{
		Address: fmt.Sprint(first.Address[:strings.LastIndex(first.Address, ".")+1], number),
		Dir:     filepath.Join(filepath.Dir(first.Dir), fmt.Sprint("node", number)),
		Binary:  first.Binary, Flags: slices.Concat(first.Flags, flags), Env: first.Env, t: c.t,
	}
	c.Nodes = append(c.Nodes, node)
	c.t.Cleanup(node.cleanUp)
	return node
}

// Subnet reserves the first three numbers of some loopback addresses until the test ends.
func Subnet(t testing.TB) string {
	t.Helper()
	var err error
	for range 20 {
		subnet := fmt.Sprintf("127.%d.%d", 64+rand.IntN(128), rand.IntN(256))
		var reservation net.Listener
		if reservation, err = net.Listen("tcp", subnet+".254:9041"); err == nil {
			t.Cleanup(func() { reservation.Close() })
			return subnet
		}
	}
	t.Fatalf("the cluster tests need all of 127.0.0.0/8 on the loopback interface, as Linux has it: %v", err)
	return ""
}

// Addresses returns the nodes' hosts. They serve on the default ports.
func (c *Cluster) Addresses() []string {
	var addresses []string
	for _, node := range c.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// StartAll starts the nodes that are not running, and waits until all are ready.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for _, node := range c.Nodes {
		if !node.Running() {
			node.Launch()
		}
	}
	for _, node := range c.Nodes {
		node.AwaitReady()
	}
}

// KillAll kills every node, as kill -9 does.
func (c *Cluster) KillAll() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}

// Restart kills every node and starts them again.
func (c *Cluster) Restart() {
	c.t.Helper()
	c.KillAll()
	c.StartAll()
}

// Flush flushes every running node.
func (c *Cluster) Flush() {
	c.t.Helper()
	for _, node := range c.Nodes {
		if node.Running() {
			node.Prints(`^Flushed`, "flush")
		}
	}
}
