package faults

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"flotilla/cmd/flotilla/inject"
)

// Flags are what the nodes need for these faults. Copies are slow enough for other faults to meet them, and a longer
// fault has its victim's replicas moved, if a spare node is there to take them.
var Flags = []string{"--transfer-mib", "2", "--rebuild-after", rebuildAfter.String()}

const (
	rebuildAfter = 2 * time.Second
	// A spare has this long to be admitted, and a command to be taken. The work then goes on through later faults.
	memberPatience = 4 * time.Second
)

var (
	spareNodes = []int{Nodes, Nodes + 1}
	anyNode    = slices.Concat(everyNode, spareNodes)
)

// command runs a verb for the length of the fault, and returns what it has printed by then.
func (s *strike) command(node int, arguments ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), max(s.Lasts, memberPatience/2))
	defer cancel()
	output, _ := s.cluster.Nodes[node].Command(ctx, arguments...).CombinedOutput() // the caller reads how it went
	return string(output)
}

// split keeps asking, as a range that is moving or has no leader refuses.
func (s *strike) split() {
	made := 0
	for began := time.Now(); made < 3 && time.Since(began) < s.Lasts || made == 0 && time.Since(began) < 2*memberPatience; time.Sleep(between(s.rand, 50, 500)) {
		if strings.Contains(s.command(s.rand.IntN(Nodes), "split", fmt.Sprint("--token=", int64(s.rand.Uint64()))), "took the tokens") {
			made++
		}
	}
	s.describe("%d ranges", made)
	s.record.Missed = made == 0
}

// spare returns a spare node that is in the cluster, or one that is not, or else any.
func (s *strike) spare(member bool) int {
	first := s.rand.IntN(Spares)
	for i := range Spares {
		if node := spareNodes[(first+i)%Spares]; s.cluster.Nodes[node].Running() == member {
			return node
		}
	}
	return spareNodes[first]
}

// member returns a spare that is in the cluster, though it may have only just begun to join.
func (s *strike) member() int {
	node := s.spare(true)
	if !s.cluster.Nodes[node].Running() {
		s.cluster.bringIn(node)
		for began := time.Now(); time.Since(began) < memberPatience && !s.cluster.logged(node, "installed a snapshot"); {
			time.Sleep(inject.PollEvery)
		}
	}
	s.describe("%s", named([]int{node}))
	return node
}

// sometimesCrash kills a spare in the middle of its work, one time in two.
func (s *strike) sometimesCrash(node int) {
	if pick(s, true, false) {
		time.Sleep(between(s.rand, 50, 1200))
		s.record.Detail += ", killed on the way"
		s.cluster.kill([]int{node})
		s.cluster.launch([]int{node})
	}
}

func (s *strike) join() {
	node := s.spare(false)
	s.describe("%s", named([]int{node}))
	if s.record.Missed = s.cluster.Nodes[node].Running(); !s.record.Missed {
		s.cluster.bringIn(node)
		s.sometimesCrash(node)
	}
}

// move keeps a spare down until its replicas are being rebuilt elsewhere. It is given others when it is back.
func (s *strike) move() {
	nodes := []int{s.member()}
	s.cluster.kill(nodes)
	time.Sleep(rebuildAfter + between(s.rand, 200, 1500))
	s.cluster.launch(nodes)
}

func (s *strike) decommission() {
	node := s.member()
	for began := time.Now(); time.Since(began) < memberPatience && !s.cluster.logged(node, "msg=serving"); {
		time.Sleep(inject.PollEvery)
	}
	printed := make(chan string)
	go func() { printed <- s.command(node, "decommission") }()
	s.sometimesCrash(node)
	s.record.Missed = !strings.Contains(<-printed, "Moving replicas")
}

// removeNode brings the spare back, in time for its replicas to count or else to be told that it was removed.
// Destroying it would be the loss of a second node.
func (s *strike) removeNode() {
	node := s.member()
	s.cluster.kill([]int{node})
	defer s.cluster.launch([]int{node})
	asked, down := s.rand.IntN(Nodes), regexp.MustCompile(`(?m)^D. +`+regexp.QuoteMeta(s.cluster.Nodes[node].Address)+` .* ([-0-9a-f]{36}) `)
	time.Sleep(between(s.rand, 100, 400))
	id := down.FindStringSubmatch(s.command(asked, "status"))
	s.record.Missed = id == nil || !strings.Contains(s.command(asked, "removenode", id[1]), "Moving replicas")
}

// wipe has the victim replace itself from an empty folder.
func (s *strike) wipe() {
	s.describe("%s", named(s.victims()))
	s.cluster.kill(s.victims())
	s.cluster.Nodes[s.Victim].Wipe()
	s.cluster.launch(s.victims())
}

func (c *Cluster) bringIn(spare int) {
	c.mu.Lock()
	c.outside[spare] = false
	c.mu.Unlock()
	c.launch([]int{spare})
}

// logged looks at the log of a node's latest process.
func (c *Cluster) logged(node int, words string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.Nodes[node].Log()[c.logStarts[node]:], words)
}

const removedWords = "was removed from its cluster"

// dismiss stops a spare whose leaving is complete.
func (c *Cluster) dismiss(spare int) {
	switch {
	case c.outside[spare]:
	case c.logged(spare, "this node is decommissioned"):
		c.Nodes[spare].Kill()
		c.outside[spare] = true
	case c.logged(spare, removedWords):
		c.Nodes[spare].Wipe()
		c.outside[spare] = true
	}
}

var unsettled = regexp.MustCompile(`(?m)^(D.|U[^N]) `)

// Settled returns an error while any member is down, joining or leaving.
func (c *Cluster) Settled() error {
	c.Revive()
	if status, err := c.Nodes[0].Run("status"); err != nil || unsettled.MatchString(status) {
		return fmt.Errorf("flotilla status shows a node that is down, joining or leaving:\n%s", status)
	}
	return nil
}
