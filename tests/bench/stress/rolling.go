package stress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/pause"
)

// measureRollingRestart restarts each node in turn with SIGTERM, under reads and writes through all three. The Go
// driver resends nothing unless it is told that it may, so a client that was not told runs beside one that was.
func measureRollingRestart(ctx context.Context, c *Cluster, out io.Writer) error {
	config := driverConfig(addresses(c.nodes)...)
	config.DefaultIdempotence, config.RetryPolicy = true, &gocql.SimpleRetryPolicy{NumRetries: 2}
	retrying, err := config.CreateSession()
	if err != nil {
		return err
	}
	defer retrying.Close()
	plain, err := connect(addresses(c.nodes)...)
	if err != nil {
		return err
	}
	defer plain.Close()
	usual, unretried := &traffic{session: retrying}, &traffic{session: plain}
	defer usual.add(64, readOrWrite, anyKey)()
	defer unretried.add(1, readOrWrite, anyKey)()

	fmt.Fprintln(out, "| Node | Stops in | Per second | p99 | Longest request | Failed | Failed for one more client, which never retries |")
	fmt.Fprintln(out, "|---|--:|--:|--:|--:|--:|--:|")
	for i, victim := range c.nodes {
		pause.For(ctx, c.settings.Phase)
		usual.take()
		unretried.take()
		began := time.Now()
		if err := errors.Join(victim.signal(syscall.SIGTERM), victim.command.Wait()); err != nil {
			return fmt.Errorf("stopping %s: %w", victim.address, err)
		}
		stopped := time.Since(began)
		if err := errors.Join(c.start(victim), c.awaitBalance(ctx), awaitUse(ctx, retrying, victim), awaitUse(ctx, plain, victim)); err != nil {
			return err
		}
		pause.For(ctx, usefulWithin) // a request that is stuck shows only when it ends
		s := usual.take()
		fmt.Fprintf(out, "| %d | %.2f s | %.0f | %s | %s | %d | %d |\n", i+1, stopped.Seconds(), s.usefulPerSecond,
			millis(s.p99), millis(s.longest), s.failures, unretried.take().failures)
	}
	return nil
}

// awaitUse returns once the driver sends requests to a node again.
func awaitUse(ctx context.Context, session *gocql.Session, n *node) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for address := ""; address != n.address; {
		_ = session.Query(`SELECT rpc_address FROM system.local`).Scan(&address) // the next try may succeed
		if !pause.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("the driver has not found %s again: %w", n.address, ctx.Err())
		}
	}
	return nil
}
