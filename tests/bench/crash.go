package main

import (
	"context"
	"fmt"
	"log"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/cmd/flotilla/load"
)

// measureCrash kills a node after each run of the first workload, with its buffers as full as the run left them,
// and times its restart.
func measureCrash(ctx context.Context, s settings) error {
	dev, err := startDev(ctx, s)
	if err != nil {
		return err
	}
	defer dev.stop()
	if err := dev.connect(ctx, s); err != nil {
		return err
	}
	workload := s.workloads[0]
	if s.scaleRows > 0 {
		log.Printf("%s: loading %s rows", workload.Name, load.FormatCount(s.scaleRows))
		if _, err := dev.client.Run(ctx, workload, load.Pace{InFlight: s.pace.InFlight, Operations: s.scaleRows}); err != nil {
			return err
		}
	}
	fmt.Println("| Range files | Other files | From its start to `ready` | To its first read at ONE |\n|--:|--:|--:|--:|")
	for run := range s.runs {
		victim := run % len(dev.addresses)
		if _, err := dev.client.Run(ctx, workload, s.pace); err != nil {
			return err
		}
		dev.kill(victim)
		held, began := diskUseOf(dev.dataFolder(victim)), time.Now()
		if err := dev.launch(victim)(ctx); err != nil {
			return err
		}
		ready := time.Since(began)
		if err := readThrough(dev.addresses[victim], s.keyspace+"."+workload.Table()); err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %s | %s |\n", formatMemory(held.rangeBytes), formatMemory(held.otherBytes),
			load.FormatTime(ready), load.FormatTime(time.Since(began)))
		if _, err := dev.client.Verify(workload); err != nil {
			return err
		}
		if err := awaitIdle(ctx, []*side{dev.side}); err != nil {
			return err
		}
	}
	return nil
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
