package main

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"flotilla/cmd/flotilla/load"
)

// measureScale loads many rows of write and of ticks, each into a new cluster, and prints what that does to the throughput
// and what a row takes on each replica's disk.
func measureScale(ctx context.Context, s settings) error {
	var lines []string
	for _, workload := range s.workloads {
		if workload.Name != "write" && workload.Name != "ticks" {
			continue
		}
		line, err := measureGrowth(ctx, s, workload)
		if err != nil {
			return err
		}
		log.Print(line)
		lines = append(lines, line)
	}
	fmt.Println("| Workload | Rows | Per second at first | While loading | After | Kept | Bytes per row on each replica | Other files per node |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	fmt.Println(strings.Join(lines, "\n"))
	fmt.Println("\nBytes per row count the ranges' files after a flush. The other files are mostly the Raft log.")
	return nil
}

func measureGrowth(ctx context.Context, s settings, workload load.Workload) (line string, err error) {
	name := workload.Name
	dev, err := startDev(ctx, s)
	if err != nil {
		return "", err
	}
	defer dev.stop()
	if err := dev.connect(ctx, s.pace); err != nil {
		return "", err
	}
	sides := []*side{dev.side}
	before, err := takeTurns(ctx, sides, workload, s)
	if err != nil {
		return "", err
	}
	log.Printf("%s: loading %s rows", name, formatCount(s.scaleRows))
	loading, err := dev.measure(ctx, workload, load.Pace{InFlight: s.pace.InFlight, Operations: s.scaleRows}, sides)
	if err != nil {
		return "", fmt.Errorf("loading %s: %w", name, err)
	}
	after, err := takeTurns(ctx, sides, workload, s)
	if err != nil {
		return "", err
	}
	nodes, err := dev.diskUse(ctx, s)
	if err != nil {
		return "", err
	}
	rows := dev.client.Operations(workload)
	var perRow, other []string
	for _, node := range nodes {
		perRow = append(perRow, fmt.Sprintf("%.1f", float64(node.rangeBytes)/float64(rows)))
		other = append(other, formatMemory(node.otherBytes))
	}
	perSecond := func(m measurement) string { return formatCount(int64(m.PerSecond())) }
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %.0f%% | %s | %s |", name, formatCount(rows),
		perSecond(before[0]), perSecond(loading), perSecond(after[0]), 100*after[0].PerSecond()/before[0].PerSecond(),
		strings.Join(perRow, " / "), strings.Join(other, " / ")), nil
}

type diskUse struct{ rangeBytes, otherBytes int64 }

// diskUse flushes the nodes, so that every row is in a range's file, and counts the blocks of each node's files.
func (d *devCluster) diskUse(ctx context.Context, s settings) (nodes []diskUse, err error) {
	address, err := netip.ParseAddr(s.listen)
	if err != nil {
		return nil, err
	}
	for range d.nodes {
		if output, err := exec.CommandContext(ctx, s.binary, "flush", "--host", address.String()).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("flotilla flush: %w: %s", err, output)
		}
		address = address.Next()
	}
	if err := awaitIdle(ctx, []*side{d.side}); err != nil {
		return nil, err
	}
	folders, err := filepath.Glob(filepath.Join(d.folder, "*", rangesFolder))
	if err != nil || len(folders) == 0 {
		return nil, fmt.Errorf("no node has a folder %s under %s", rangesFolder, d.folder)
	}
	for _, folder := range folders {
		ranges := allocatedBytes(folder)
		nodes = append(nodes, diskUse{ranges, allocatedBytes(filepath.Dir(folder)) - ranges})
	}
	return nodes, nil
}

// rangesFolder is where in its data folder a node keeps its ranges' files.
const rangesFolder = "ranges"

func allocatedBytes(folder string) (total int64) {
	const blockBytes = 512
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		// The log's files come and go.
		if info, err := os.Lstat(path); err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * blockBytes
		}
		return nil
	})
	return total
}
