//go:build unix

package raftgroup

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// nullMachine keeps only its position.
type nullMachine struct {
	listMachine
	entries atomic.Int64
}

func (m *nullMachine) Apply(entry *Entry) {
	m.entries.Add(1)
	m.listMachine.Apply(&Entry{Index: entry.Index, Position: entry.Position})
}

// bench is three hosts with default settings. Its figures are for all three together.
type bench struct {
	*testing.B
	leaders, followers []*Group
	machine            *nullMachine // the first group's, on one host
}

func defaults(config *Config) { config.LogBytes, config.Logger = 0, slog.New(slog.DiscardHandler) }

func newBench(b *testing.B, groups int) *bench {
	c := newCluster(b, defaults, abc...)
	result := &bench{B: b}
	for id := range GroupID(groups) {
		for _, n := range c.nodes {
			machine := &nullMachine{}
			_, err := n.host.Start(id, machine, GroupConfig{Voters: abc, Preferred: abc[id%3]})
			if c.must(err); id == 0 {
				result.machine = machine
			}
		}
	}
	for id := range GroupID(groups) {
		leader, follower := c.nodes[abc[id%3]], c.nodes[abc[(id+1)%3]]
		c.eventually("the preferred node leads", func() bool { return leader.leads(id) && follower.group(id).CaughtUp() })
		result.leaders, result.followers = append(result.leaders, leader.group(id)), append(result.followers, follower.group(id))
	}
	return result
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// drive keeps a number of requests in flight until b.N are done.
func (b *bench) drive(inFlight int, request func(done func(error))) {
	var left atomic.Int64
	var clients sync.WaitGroup
	left.Store(int64(b.N))
	clients.Add(inFlight)
	var next func(error)
	next = func(err error) {
		if err != nil {
			b.Error(err)
		}
		if err != nil || left.Add(-1) < 0 {
			clients.Done()
		} else {
			request(next)
		}
	}
	b.ReportAllocs()
	b.ResetTimer()
	start := cpuTime()
	for range inFlight {
		next(nil)
	}
	clients.Wait()
	b.StopTimer()
	b.ReportMetric(float64(cpuTime()-start)/float64(b.N), "cpu-ns/op")
}

func anyOf(groups []*Group) *Group { return groups[rand.N(len(groups))] }

func BenchmarkWrite(b *testing.B) {
	command := make([]byte, 200)
	for _, inFlight := range []int{1, 256} {
		b.Run(fmt.Sprint(inFlight), func(b *testing.B) {
			bench := newBench(b, 12)
			bench.drive(inFlight, func(done func(error)) {
				anyOf(bench.leaders).Propose(command, func(_ any, err error) { done(err) })
			})
			b.ReportMetric(float64(b.N)/12/float64(bench.machine.entries.Load()), "ops/entry")
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for _, inFlight := range []int{1, 256} {
		b.Run(fmt.Sprint("leader/", inFlight), func(b *testing.B) {
			bench := newBench(b, 12)
			bench.drive(inFlight, func(done func(error)) { anyOf(bench.leaders).ReadIndex(done) })
		})
		b.Run(fmt.Sprint("follower/", inFlight), func(b *testing.B) {
			bench := newBench(b, 12)
			bench.drive(inFlight, func(done func(error)) { anyOf(bench.followers).ReadIndex(done) })
		})
	}
}

// BenchmarkFound times a new cluster of 13 groups, from opening the hosts until every replica has caught up.
func BenchmarkFound(b *testing.B) {
	for b.Loop() {
		newBench(b, 13)
	}
}

// BenchmarkFailover times the gap in writes when the leader goes away.
func BenchmarkFailover(b *testing.B) {
	for name, fault := range map[string]func(*node){"closed": (*node).stop, "isolated": func(n *node) { n.isolate(true) }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				leader, second, third := trio(b, defaults)
				b.StartTimer()
				fault(leader)
				leaderAmong(second, third).write("x")
			}
		})
	}
}

// BenchmarkIdle takes a second for each operation.
func BenchmarkIdle(b *testing.B) {
	for _, groups := range []int{13, 256} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			newBench(b, groups)
			time.Sleep(2 * time.Second)
			start := cpuTime()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(100*float64(cpuTime()-start)/float64(b.Elapsed())/3, "%core/node")
		})
	}
}
