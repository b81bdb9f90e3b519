package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"flotilla/cmd/flotilla/load"
)

// Loading is not what is measured, and goes faster with more requests in flight.
const loadingInFlight = 2048

// measureScale loads many rows of write and of ticks, each into a new cluster, and prints what that does to the
// throughput, what a row takes on each replica's disk, and how soon a node then serves after kill -9.
func measureScale(ctx context.Context, s settings) error {
	var lines, restarts []string
	for _, workload := range s.workloads {
		if workload.Name != "write" && workload.Name != "ticks" {
			continue
		}
		line, restarted, err := measureGrowth(ctx, s, workload)
		if err != nil {
			return err
		}
		log.Print(line)
		lines, restarts = append(lines, line), append(restarts, restarted...)
	}
	fmt.Println("| Workload | Rows | Per second at first | While loading | After | Kept | Bytes per row on each replica | Other files per node | Most memory |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	fmt.Println(strings.Join(lines, "\n"))
	fmt.Println("\nBytes per row count the ranges' files after a flush. The other files are mostly the Raft log.")
	fmt.Println("\n| Workload | Range files | Other files | From its start to `ready` | To its first read at ONE |\n|---|--:|--:|--:|--:|")
	fmt.Println(strings.Join(restarts, "\n"))
	return nil
}

func measureGrowth(ctx context.Context, s settings, workload load.Workload) (line string, restarts []string, err error) {
	name := workload.Name
	dev, err := startDev(ctx, s)
	if err != nil {
		return "", nil, err
	}
	defer dev.stop()
	if err := dev.connect(ctx, s); err != nil {
		return "", nil, err
	}
	sides := []*side{dev.side}
	before, err := takeTurns(ctx, sides, workload, s)
	if err != nil {
		return "", nil, err
	}
	log.Printf("%s: loading %s rows", name, load.FormatCount(s.scaleRows))
	loading, err := dev.measure(ctx, workload, load.Pace{InFlight: loadingInFlight, Operations: s.scaleRows}, sides)
	if err != nil {
		return "", nil, fmt.Errorf("loading %s: %w", name, err)
	}
	after, err := takeTurns(ctx, sides, workload, s)
	if err != nil {
		return "", nil, err
	}
	if restarts, err = dev.timeRestarts(ctx, s, workload); err != nil {
		return "", nil, err
	}
	nodes, err := dev.flushedDiskUse(ctx)
	if err != nil {
		return "", nil, err
	}
	rows := dev.client.Operations(workload)
	var perRow, other []string
	for _, node := range nodes {
		perRow = append(perRow, fmt.Sprintf("%.1f", float64(node.rangeBytes)/float64(rows)))
		other = append(other, formatMemory(node.otherBytes))
	}
	perSecond := func(m measurement) string { return load.FormatRate(m.PerSecond()) }
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %.0f%% | %s | %s | %s |", name, load.FormatCount(rows),
		perSecond(before[0]), perSecond(loading), perSecond(after[0]), 100*after[0].PerSecond()/before[0].PerSecond(),
		strings.Join(perRow, " / "), strings.Join(other, " / "), formatMemory(loading.memoryBytes)), restarts, nil
}

// flushedDiskUse flushes the nodes, so that every row is in a range's file.
func (d *devCluster) flushedDiskUse(ctx context.Context) (nodes []diskUse, err error) {
	for _, address := range d.addresses {
		if _, err := d.verb(ctx, address, "flush"); err != nil {
			return nil, err
		}
	}
	err = awaitIdle(ctx, []*side{d.side})
	for i := range d.addresses {
		nodes = append(nodes, diskUseOf(d.dataFolder(i)))
	}
	return nodes, err
}
