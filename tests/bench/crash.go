package main

import (
	"context"
	"fmt"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/cmd/flotilla/load"
)

// timeRestarts kills a node after each run of a workload, with its buffers as full as the run left them. It returns a
// line of a table for each restart.
func (d *devCluster) timeRestarts(ctx context.Context, s settings, workload load.Workload) (lines []string, _ error) {
	for run := range s.runs {
		victim := run % len(d.addresses)
		if _, err := d.client.Run(ctx, workload, s.pace); err != nil {
			return nil, err
		}
		d.kill(victim)
		held, began := diskUseOf(d.dataFolder(victim)), time.Now()
		if err := d.launch(victim)(ctx); err != nil {
			return nil, err
		}
		ready := time.Since(began)
		if err := readThrough(d.addresses[victim], s.keyspace+"."+workload.Table()); err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprintf("| %s | %s | %s | %s | %s |", workload.Name, formatMemory(held.rangeBytes), formatMemory(held.otherBytes),
			load.FormatTime(ready), load.FormatTime(time.Since(began))))
		if _, err := d.client.Verify(workload); err != nil {
			return nil, err
		}
		if err := awaitIdle(ctx, []*side{d.side}); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

func readThrough(address, table string) error {
	config := gocql.NewCluster(address)
	config.ProtoVersion, config.Consistency, config.HostFilter = 4, gocql.One, gocql.WhiteListHostFilter(address)
	session, err := config.CreateSession()
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Query("SELECT * FROM " + table + " LIMIT 1").MapScan(map[string]any{})
}
