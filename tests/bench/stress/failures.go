package stress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/pause"
	"flotilla/cmd/flotilla/inject"
)

const (
	// Long enough for the slowest failover that counts, and for a request that it would fail.
	faultLasts = 2500 * time.Millisecond
	slowness   = 50 * time.Millisecond
)

type fault struct {
	name           string
	strike, relent func(c *Cluster, victim *node) error
}

func healNetwork(c *Cluster, victim *node) error { return c.impair(victim, inject.Link{}, 0) }

var (
	kill = fault{
		"kill -9",
		func(_ *Cluster, victim *node) error { victim.kill(); return nil },
		(*Cluster).start,
	}
	freeze = fault{
		"SIGSTOP",
		func(_ *Cluster, victim *node) error { return victim.signal(syscall.SIGSTOP) },
		func(_ *Cluster, victim *node) error { return victim.signal(syscall.SIGCONT) },
	}
	isolation = fault{
		"Isolation",
		func(c *Cluster, victim *node) error { return c.impair(victim, inject.Link{Cut: true}, 0) },
		healNetwork,
	}
	slowNetwork = fault{
		fmt.Sprint(slowness, " each way"),
		func(c *Cluster, victim *node) error { return c.impair(victim, inject.Link{Delay: slowness}, 0) },
		healNetwork,
	}
	slowDisk = fault{
		fmt.Sprint(slowness, " for each sync"),
		func(c *Cluster, victim *node) error { return c.impair(victim, inject.Link{}, slowness) },
		healNetwork,
	}
)

// during sums up the traffic from the moment that a fault strikes, and then waits for the cluster to mend.
func (c *Cluster) during(ctx context.Context, f fault, victim *node, lasts time.Duration, traffics ...*traffic) ([]summary, error) {
	for _, t := range traffics {
		t.take()
	}
	if err := f.strike(c, victim); err != nil {
		return nil, err
	}
	pause.For(ctx, lasts)
	var summaries []summary
	for _, t := range traffics {
		summaries = append(summaries, t.take())
	}
	return summaries, errors.Join(f.relent(c, victim), c.awaitBalance(ctx))
}

// measureFailover strikes each node in turn, while clients write to every range through the other two. The pause is
// the slowest write's latency. A write that took too long, or never ended, shows as a failure.
func measureFailover(ctx context.Context, c *Cluster, out io.Writer) error {
	faults := []fault{kill, freeze, isolation}
	pauses, failures := make([][]string, len(faults)), make([]int, len(faults))
	for i, victim := range c.nodes {
		session, err := connect(slices.Delete(addresses(c.nodes), i, i+1)...)
		if err != nil {
			return err
		}
		t := &traffic{session: session}
		stop := t.add(16, write, anyKey)
		for j := 0; j < len(faults) && err == nil && pause.For(ctx, time.Second); j++ {
			var s []summary
			if s, err = c.during(ctx, faults[j], victim, faultLasts, t); err == nil {
				pauses[j], failures[j] = append(pauses[j], millis(s[0].longest)), failures[j]+s[0].failures
			}
		}
		stop()
		if session.Close(); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "| Fault on a leader | Longest write, for each node | Failed writes |\n|---|--:|--:|")
	for j, f := range faults {
		fmt.Fprintf(out, "| %s | %s | %d |\n", f.name, strings.Join(pauses[j], ", "), failures[j])
	}
	return nil
}

// measureSlowFollower compares each fault with the healthy phase just before it.
func measureSlowFollower(ctx context.Context, c *Cluster, out io.Writer) error {
	victim := c.nodes[2]
	session, err := connect(addresses(c.nodes[:2])...)
	if err != nil {
		return err
	}
	defer session.Close()
	keys, err := keysLedElsewhere(session, victim)
	if err != nil {
		return err
	}
	key := func() int64 { return keys[rand.IntN(len(keys))] }
	writes, reads := &traffic{session: session}, &traffic{session: session}
	defer writes.add(16, write, key)()
	defer reads.add(16, read, key)()
	nothing := func(*Cluster, *node) error { return nil }
	fmt.Fprintln(out, "| Fault on a follower | Request | p99 before | p99 during | Ratio | Longest | Failed |\n|---|---|--:|--:|--:|--:|--:|")
	for _, f := range []fault{slowDisk, slowNetwork, freeze} {
		pause.For(ctx, time.Second)
		before, beforeErr := c.during(ctx, fault{strike: nothing, relent: nothing}, victim, c.settings.Phase, writes, reads)
		during, duringErr := c.during(ctx, f, victim, c.settings.Phase, writes, reads)
		if err := errors.Join(beforeErr, duringErr); err != nil {
			return err
		}
		for i, name := range []string{"Write", "Read"} {
			fmt.Fprintf(out, "| %s | %s | %s | %s | %.2f× | %s | %d |\n", f.name, name, millis(before[i].p99), millis(during[i].p99),
				float64(during[i].p99)/float64(before[i].p99), millis(during[i].longest), during[i].failures)
		}
	}
	return nil
}

// keysLedElsewhere writes some rows, and returns the keys of those whose range ends at another node's token.
func keysLedElsewhere(session *gocql.Session, victim *node) (keys []int64, err error) {
	for key := range int64(1000) {
		if err := write(session, key); err != nil {
			return nil, err
		}
	}
	own, err := connect(victim.address)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	victimsEnds, localErr := tokensIn(own, "system.local")
	ends, peersErr := tokensIn(own, "system.peers")
	if err := errors.Join(localErr, peersErr); err != nil {
		return nil, err
	}
	ends = append(ends, victimsEnds...)
	slices.Sort(ends)
	var key, token int64
	rows := session.Query(`SELECT k, token(k) FROM rows`).Iter()
	for rows.Scan(&key, &token) {
		if i, _ := slices.BinarySearch(ends, token); !slices.Contains(victimsEnds, ends[i%len(ends)]) {
			keys = append(keys, key)
		}
	}
	return keys, rows.Close()
}

func tokensIn(session *gocql.Session, table string) (tokens []int64, err error) {
	var texts []string
	rows := session.Query(`SELECT tokens FROM ` + table).Iter()
	for rows.Scan(&texts) {
		for _, text := range texts {
			token, parseErr := strconv.ParseInt(text, 10, 64)
			tokens, err = append(tokens, token), errors.Join(err, parseErr)
		}
	}
	return tokens, errors.Join(err, rows.Close())
}
