package stress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"flotilla/api/pause"
)

const (
	normalInFlight = 256
	// Throughput is higher with more in flight, up to about here.
	peakInFlight  = 2048
	surgeInFlight = 50 * normalInFlight
	recoveryTime  = 2 * time.Second

	crowd, stuckInCrowd = 5000, 500

	clientBytes = 768 << 20
)

// phases prints a line for each state of the cluster, under a steady load of reads and writes at QUORUM.
type phases struct {
	*traffic
	cluster *Cluster
	out     io.Writer
	// peak is the best useful throughput of the phases so far.
	peak float64
}

func (c *Cluster) startPhases(ctx context.Context, out io.Writer) (_ *phases, stop func(), err error) {
	growClient()
	session, err := connect(addresses(c.nodes)...)
	if err != nil {
		return nil, nil, err
	}
	p := &phases{traffic: &traffic{session: session}, cluster: c, out: out}
	stopClients := p.add(normalInFlight, readOrWrite, anyKey)
	pause.For(ctx, c.settings.Phase) // fills the table and the caches
	fmt.Fprintln(out, "| Phase | Useful per second | Of the peak | p50 | p99 | Longest | Failed | Elections | Most memory on a node |")
	fmt.Fprintln(out, "|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	return p, func() {
		stopClients()
		session.Close()
	}, nil
}

// growClient touches the memory that this process will need. In a virtual machine the first touch of a page is slow
// enough to take a seventh of both cores from a surge, and the client's are no fault of the nodes, which stay cold.
func growClient() {
	debug.SetGCPercent(-1) // or the runtime would return the pages
	debug.SetMemoryLimit(clientBytes)
	touched := make([]byte, clientBytes*9/10)
	for i := 0; i < len(touched); i += os.Getpagesize() {
		touched[i] = 1
	}
	runtime.GC()
}

// measure calls begin, and watches for one phase from before that call.
func (p *phases) measure(ctx context.Context, name string, begin func()) {
	c := p.cluster
	p.take()
	elections, memoryBytes := c.elections.Load(), int64(0)
	begin()
	for end := time.Now().Add(c.settings.Phase); time.Now().Before(end) && pause.For(ctx, 50*time.Millisecond); {
		for _, n := range c.nodes {
			memoryBytes = max(memoryBytes, c.settings.MemoryBytes(n.command.Process.Pid))
		}
	}
	s := p.take()
	p.peak = max(p.peak, s.usefulPerSecond)
	fmt.Fprintf(p.out, "| %s | %.0f | %.0f%% | %s | %s | %s | %d | %d | %d MiB |\n", name, s.usefulPerSecond, 100*s.usefulPerSecond/p.peak,
		millis(s.p50), millis(s.p99), millis(s.longest), s.failures, c.elections.Load()-elections, memoryBytes>>20)
}

// measureRecovery calls end, which may take a while, and starts to watch a fixed time after the call began.
func (p *phases) measureRecovery(ctx context.Context, end func()) {
	recovered := time.Now().Add(recoveryTime)
	end()
	pause.For(ctx, time.Until(recovered))
	p.measure(ctx, fmt.Sprint(recoveryTime, " after"), func() {})
}

func measureSurge(ctx context.Context, c *Cluster, out io.Writer) error {
	p, stop, err := c.startPhases(ctx, out)
	if err != nil {
		return err
	}
	defer stop()
	var stopMore func()
	with := func(inFlight int) (string, func()) {
		return fmt.Sprint(inFlight, " in flight"), func() { stopMore = p.add(inFlight-normalInFlight, readOrWrite, anyKey) }
	}
	for _, inFlight := range []int{peakInFlight, normalInFlight, surgeInFlight} {
		name, begin := with(inFlight)
		if p.measure(ctx, name, begin); inFlight != surgeInFlight {
			stopMore()
		}
	}
	p.measureRecovery(ctx, stopMore)
	return nil
}

// measureConnections adds a crowd to the steady load. Most of it sends a read a second. The rest, all on one node,
// asks for large rows as fast as it can and never reads a reply.
func measureConnections(ctx context.Context, c *Cluster, out io.Writer) error {
	p, stop, err := c.startPhases(ctx, out)
	if err != nil {
		return err
	}
	defer stop()
	p.measure(ctx, "Before", func() {})
	sockets := newSockets(ctx)
	defer sockets.close()
	polite, politeErr := sockets.dial(crowd-stuckInCrowd, c.nodes)
	stuck, stuckErr := sockets.dial(stuckInCrowd, c.nodes[:1])
	if err := errors.Join(politeErr, stuckErr); err != nil {
		return err
	}
	p.measure(ctx, fmt.Sprintf("%d more connections, of which %d never read", crowd, stuckInCrowd), func() {
		for _, s := range polite {
			sockets.running.Go(func() { s.askEverySecond(sockets.ctx, p.traffic) })
		}
		for _, s := range stuck {
			sockets.running.Go(s.flood)
		}
	})
	p.measureRecovery(ctx, sockets.close)
	return nil
}
