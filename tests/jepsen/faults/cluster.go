package faults

import (
	"fmt"
	"strings"
	"sync"
	"syscall"

	"flotilla/cmd/flotilla/inject"
	"flotilla/tests/harness"
)

// Cluster is the nodes that faults act on. They must be built with the tag "faults".
type Cluster struct {
	Nodes []*harness.Node
	// FillLog writes more through a node than the log keeps.
	FillLog func(through int)

	mu       sync.Mutex
	settings []inject.Settings
	crashes  []string
	// outside marks the spares that should not be running, and logStarts where the latest process began its log.
	outside   map[int]bool
	logStarts map[int]int
}

// NewCluster prepares nodes that have not started yet.
func NewCluster(nodes []*harness.Node) *Cluster {
	c := &Cluster{Nodes: nodes, outside: map[int]bool{}, logStarts: map[int]int{}}
	for i, node := range nodes {
		c.outside[i] = i >= Nodes
		node.Env = append([]string{inject.Variable + "=" + settingsPath(node)}, node.Env...)
		c.settings = append(c.settings, inject.Settings{To: map[string]inject.Link{}, From: map[string]inject.Link{}})
		c.set([]int{i}, func(*inject.Settings) {})
	}
	return c
}

func settingsPath(node *harness.Node) string { return node.Dir + ".faults" }

func (c *Cluster) set(nodes []int, change func(*inject.Settings)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range nodes {
		change(&c.settings[i])
		if err := c.settings[i].Write(settingsPath(c.Nodes[i])); err != nil {
			panic(err)
		}
	}
}

// changeLinks changes the traffic from some nodes to others. Either end may have dialled, so both are told.
func (c *Cluster) changeLinks(from, to []int, change func(*inject.Link)) {
	apply := func(links map[string]inject.Link, others []int) {
		for _, other := range others {
			link := links[c.Nodes[other].Address]
			change(&link)
			links[c.Nodes[other].Address] = link
		}
	}
	c.set(from, func(s *inject.Settings) { apply(s.To, to) })
	c.set(to, func(s *inject.Settings) { apply(s.From, from) })
}

// kill ends nodes at the same moment.
func (c *Cluster) kill(nodes []int) {
	var killing sync.WaitGroup
	for _, i := range nodes {
		c.noteCrash(i)
		killing.Go(c.Nodes[i].Kill)
	}
	killing.Wait()
}

func (c *Cluster) launch(nodes []int) {
	for _, i := range nodes {
		c.mu.Lock()
		c.logStarts[i] = len(c.Nodes[i].Log())
		c.mu.Unlock()
		c.Nodes[i].Launch()
	}
}

// noteCrash records the end of a node that should be running, unless an injected fault caused it.
func (c *Cluster) noteCrash(i int) {
	node := c.Nodes[i]
	if node.Running() || diedOfInjection(node) || i >= Nodes && c.logged(i, removedWords) {
		return
	}
	log := node.Log()
	if foundNoRoomToStart(log) {
		return
	}
	if start := max(strings.LastIndex(log, "\npanic: "), strings.LastIndex(log, "\nfatal error: ")); start >= 0 {
		log = log[start:min(start+3000, len(log))]
	} else {
		log = log[max(0, len(log)-500):]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.crashes = append(c.crashes, fmt.Sprintf("node %d stopped by itself: %s", i+1, log))
}

// foundNoRoomToStart recognises a node that must replace a damaged log on a full disk. It says so and exits.
func foundNoRoomToStart(log string) bool {
	latest := log[max(0, strings.LastIndex(log, inject.FirstWords)):]
	return strings.Contains(latest, "the Raft log is damaged") && !strings.Contains(latest, "msg=serving") &&
		!strings.Contains(latest, "\ngoroutine ") && strings.HasSuffix(latest, syscall.ENOSPC.Error()+"\n")
}

// diedOfInjection allows for a few lines that other goroutines log before the end.
func diedOfInjection(node *harness.Node) bool {
	log := node.Log()
	start := strings.LastIndex(log, inject.LastWords)
	return start >= 0 && !strings.Contains(log[start:], inject.FirstWords)
}

// Revive starts the members that are not running, and describes every crash so far that was not injected.
func (c *Cluster) Revive() []string {
	for i, node := range c.Nodes {
		if i >= Nodes {
			c.dismiss(i)
		}
		if !node.Running() && !c.outside[i] {
			c.noteCrash(i)
			c.launch([]int{i})
		}
	}
	return c.crashes
}
