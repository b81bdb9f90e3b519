package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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

// Wipe kills the node and deletes its data folder.
func (n *Node) Wipe() {
	n.t.Helper()
	n.Kill()
	if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Fatal(err)
	}
}
