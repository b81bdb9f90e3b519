package faults

import (
	"syscall"
	"time"

	"flotilla/cmd/flotilla/inject"
	"flotilla/storage"
)

const (
	// On loopback a request lasts a millisecond, and a fault would seldom meet one. So the network or the disk is
	// slow for this long before a node dies.
	leadIn = 500 * time.Millisecond
	// A crash point that is not reached in this time is recorded as missed.
	crashPatience = 4 * time.Second
)

func (s *strike) kill(nodes []int) {
	s.describe("%s", named(nodes))
	s.setDelay(everyNode, between(s.rand, 10, 60))
	time.Sleep(leadIn)
	s.cluster.kill(nodes)
	s.setDelay(everyNode, 0)
	s.restartLater(nodes)
}

// restartLater is quick when all nodes are down, as nothing happens meanwhile.
func (s *strike) restartLater(nodes []int) {
	if len(nodes) < Nodes {
		s.wait()
	}
	s.cluster.launch(nodes)
}

func (s *strike) pause() {
	s.describe("%s", named(s.victims()))
	node := s.cluster.Nodes[s.Victim]
	node.Signal(syscall.SIGSTOP)
	s.wait()
	node.Signal(syscall.SIGCONT)
}

// pauseThenIsolate wakes a deposed leader where it cannot hear the news, and clients can still reach it.
func (s *strike) pauseThenIsolate() {
	s.Lasts = max(s.Lasts, 2*time.Second)
	s.cutWhile(s.victims(), s.rest(), func() {
		time.Sleep(4 * inject.PollEvery)
		s.pause()
		time.Sleep(time.Second)
	})
}

// jumpClocks may move a majority of the clocks, and with them the cluster's time. Healing is a second jump.
func (s *strike) jumpClocks() {
	nodes := s.some()
	offset := pick(s, 300*time.Millisecond, 2*time.Second, 10*time.Second, 5*time.Minute, 6*time.Hour) * pick[time.Duration](s, 1, -1)
	s.describe("%s by %v", named(nodes), offset)
	s.cluster.set(nodes, func(settings *inject.Settings) { settings.ClockOffset = offset })
	s.wait()
	s.cluster.set(nodes, func(settings *inject.Settings) { settings.ClockOffset = 0 })
}

func (s *strike) crashInFlush() {
	point := pick(s, storage.CrashBeforeFlush, storage.CrashAfterFlush, storage.CrashDuringMerge, "log-reclaim")
	s.crashAt(point, func() {
		if point == "log-reclaim" {
			s.cluster.FillLog(s.Victim)
		} else {
			_, _ = s.cluster.Nodes[s.Victim].Run("flush") // fails when it succeeds in crashing the node
		}
	})
}

func (s *strike) crashInSnapshot() {
	s.cluster.kill(s.victims())
	s.cluster.FillLog(s.others()[0])
	point := pick(s, "snapshot-staged", storage.CrashBeforeInstall, storage.CrashAfterInstall, "snapshot-installed")
	s.arm(point)
	s.cluster.launch(s.victims())
	s.crashAt(point, func() {})
}

func (s *strike) arm(point string) {
	s.cluster.set(s.victims(), func(settings *inject.Settings) { settings.CrashAt = point })
}

// crashAt calls provoke until the victim dies at a crash point, then starts it again.
func (s *strike) crashAt(point string, provoke func()) {
	s.describe("%s at %s", named(s.victims()), point)
	node := s.cluster.Nodes[s.Victim]
	s.arm(point)
	for began := time.Now(); node.Running() && time.Since(began) < crashPatience; {
		time.Sleep(4 * inject.PollEvery)
		provoke()
	}
	s.arm("")
	s.cluster.kill(s.victims())
	s.record.Missed = !diedOfInjection(node)
	s.cluster.launch(s.victims())
}
