package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"flotilla/api/client"
	"flotilla/cmd/flotilla/load"
)

// side is one of the clusters under comparison.
type side struct {
	name      string
	addresses []string
	nodes     processes
	login     client.Options
	client    *load.Client
	// retries is how often a run may be repeated after a failed request. A saturated Cassandra times out now and
	// then, which should not void the comparison. Flotilla gets no second try.
	retries int
	// cpuBefore is what the nodes had used when measuring began, which tells a warm JVM from a cold one.
	cpuBefore time.Duration
}

// measurement is one run of a workload on one side.
type measurement struct {
	load.Result
	serverCPU, clientCPU time.Duration // for each operation
	memoryBytes          int64         // at its peak, on the fullest node
}

// connect starts over with an empty keyspace.
func (s *side) connect(ctx context.Context, options settings) (err error) {
	s.close()
	s.client, err = load.Connect(ctx, load.Target{
		Addresses: s.addresses, Login: s.login, Keyspace: options.keyspace, Replace: true, OwnRole: true,
		TokenBlind: options.shape.tokenBlind, OneByOne: options.shape.oneByOne, Scale: options.shape.rows,
	})
	if err == nil && s.name != "Cassandra" {
		err = s.client.UseGRPC(ctx, s.addresses)
	}
	return err
}

// leave drops the keyspace, on a side that outlives the benchmark.
func (s *side) leave() {
	if s.client != nil {
		if err := s.client.Drop(); err != nil {
			log.Print(err)
		}
	}
	s.close()
}

func (s *side) close() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

func compare(ctx context.Context, s settings) error {
	var sides []*side
	if s.cassandra.addresses != "" && s.only != "flotilla" {
		cassandra, err := s.cassandra.side("Cassandra")
		if err != nil {
			return err
		}
		defer cassandra.leave()
		cassandra.retries = 3
		if err := warmUp(ctx, cassandra, s); err != nil {
			return err
		}
		if s.shape.memoryMiB > 0 {
			release, err := cassandra.nodes.confine(s.shape.cgroup, s.shape.memoryMiB<<20)
			if err != nil {
				return err
			}
			defer release()
		}
		cassandra.cpuBefore = cassandra.nodes.cpu()
		sides = append(sides, cassandra)
	}
	if s.runs == 0 {
		return nil
	}
	if s.only != "cassandra" {
		flotilla, stop, err := reachFlotilla(ctx, s)
		if err != nil {
			return err
		}
		defer stop()
		defer flotilla.close()
		sides = slices.Insert(sides, 0, flotilla)
	}
	if (s.login || s.tls) && s.cassandra.addresses == "" && s.only == "" {
		open, err := startOpen(ctx, s)
		if err != nil {
			return err
		}
		defer open.stop()
		sides = append(sides, open.side)
	}
	for _, side := range sides {
		if err := side.connect(ctx, s); err != nil {
			return err
		}
	}
	report := report{settings: s, sides: sides}
	// What was measured before a failure is still worth seeing.
	defer report.print(os.Stdout)
	for _, workload := range s.workloads {
		r, err := measureRow(ctx, sides, workload, s)
		if err != nil {
			return err
		}
		report.rows = append(report.rows, r)
		if s.results != "" && len(sides) == 2 && sides[1].name == "Cassandra" {
			if err := saveBar(s.results, barOf(r, s)); err != nil {
				return err
			}
		}
	}
	return nil
}

func measureRow(ctx context.Context, sides []*side, workload load.Workload, s settings) (row, error) {
	if s.halfPeak {
		peak, err := takeTurns(ctx, sides[len(sides)-1:], workload, s)
		if err != nil {
			return row{}, err
		}
		s.pace.PerSecond = max(int(peak[0].PerSecond()/2), 1)
	}
	medians, err := takeTurns(ctx, sides, workload, s)
	return row{workload.Name, s.pace.PerSecond, medians}, err
}

// warmUp gives the JVM time to compile the workloads' paths. Until then it may well time out.
func warmUp(ctx context.Context, cassandra *side, s settings) error {
	if s.warmUp <= 0 {
		return nil
	}
	if err := cassandra.connect(ctx, s); err != nil {
		return err
	}
	for turn, start := 0, time.Now(); time.Since(start) < s.warmUp && ctx.Err() == nil; turn++ {
		workload := s.workloads[turn%len(s.workloads)]
		if result, err := cassandra.client.Run(ctx, workload, s.pace); err != nil {
			log.Printf("warming up on %s: %v", workload.Name, err)
			time.Sleep(time.Second)
		} else {
			log.Printf("warming up on %s: %.0f a second", workload.Name, result.PerSecond())
		}
	}
	return ctx.Err()
}

// takeTurns returns each side's medians.
func takeTurns(ctx context.Context, sides []*side, workload load.Workload, s settings) ([]measurement, error) {
	runs := make([][]measurement, len(sides))
	// Run 0 is short and does not count. It fills the table, prepares the statements and loads the caches.
	for run := range s.runs + 1 {
		pace := s.pace
		if run == 0 {
			pace.Duration = min(pace.Duration, time.Second)
		}
		for i, side := range sides {
			m, err := side.measure(ctx, workload, pace, sides)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", workload.Name, side.name, err)
			}
			if run > 0 {
				log.Printf("%s on %s: %.0f a second, p50 %s, p99 %s, server CPU %s, client CPU %s", workload.Name, side.name,
					m.PerSecond(), load.FormatTime(m.P50), load.FormatTime(m.P99), load.FormatTime(m.serverCPU), load.FormatTime(m.clientCPU))
				runs[i] = append(runs[i], m)
			}
		}
	}
	medians := make([]measurement, len(sides))
	for i, side := range sides {
		medians[i] = median(runs[i])
		if checked, err := side.client.Verify(workload); err != nil {
			return nil, fmt.Errorf("%s on %s: %w", workload.Name, side.name, err)
		} else if !checked {
			log.Printf("%s on %s: the table is not verified, as a failed write may or may not be in it", workload.Name, side.name)
		}
	}
	return medians, awaitIdle(ctx, sides)
}

// measure makes one run, and waits until all sides are idle again.
func (s *side) measure(ctx context.Context, workload load.Workload, pace load.Pace, sides []*side) (measurement, error) {
	client := processes{os.Getpid()}
	for try := 0; ; try++ {
		serverCPU, clientBefore, peakMemory := s.nodes.startServerClock(), client.cpu(), s.nodes.watchMemory()
		result, err := s.client.Run(ctx, workload, pace)
		m := measurement{Result: result, clientCPU: client.cpu() - clientBefore, memoryBytes: peakMemory()}
		if err != nil && (try == s.retries || errors.Is(err, load.ErrWrongAnswer)) {
			return m, err
		}
		if err := awaitIdle(ctx, sides); err != nil {
			return m, err
		}
		if err != nil {
			log.Printf("%s on %s: repeating the run after: %v", workload.Name, s.name, err)
			continue
		}
		if m.Operations == 0 {
			return m, errors.New("no operation succeeded")
		}
		m.serverCPU = serverCPU() / time.Duration(m.Operations)
		m.clientCPU /= time.Duration(m.Operations)
		return m, nil
	}
}

// awaitIdle waits until no side uses more than a tenth of a core.
func awaitIdle(ctx context.Context, sides []*side) error {
	const window, patience = 500 * time.Millisecond, 5 * time.Minute
	for start := time.Now(); time.Since(start) < patience; {
		before := make([]time.Duration, len(sides))
		for i, side := range sides {
			before[i] = side.nodes.cpu()
		}
		time.Sleep(window)
		idle := true
		for i, side := range sides {
			idle = idle && side.nodes.cpu()-before[i] <= window/10
		}
		if idle || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return fmt.Errorf("the servers are still busy %v after a run: is another client using them?", patience)
}

// median takes each figure on its own, and the highest of memory.
func median(runs []measurement) measurement {
	m := medianBy(runs, measurement.PerSecond)
	m.P50 = medianBy(runs, func(m measurement) time.Duration { return m.P50 }).P50
	m.P99 = medianBy(runs, func(m measurement) time.Duration { return m.P99 }).P99
	m.serverCPU = medianBy(runs, func(m measurement) time.Duration { return m.serverCPU }).serverCPU
	m.clientCPU = medianBy(runs, func(m measurement) time.Duration { return m.clientCPU }).clientCPU
	for _, run := range runs {
		m.memoryBytes = max(m.memoryBytes, run.memoryBytes)
	}
	return m
}

func medianBy[M any, T cmp.Ordered](runs []M, figure func(M) T) M {
	slices.SortFunc(runs, func(a, b M) int { return cmp.Compare(figure(a), figure(b)) })
	return runs[len(runs)/2]
}
