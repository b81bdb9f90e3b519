package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"flotilla/cmd/flotilla/load"
)

const diskSamples = 12

// measureDisk runs the first workload once on each side, and shows what one node's files take as time passes.
func measureDisk(ctx context.Context, s settings) error {
	dev, err := startDev(ctx, s)
	if err != nil {
		return err
	}
	defer dev.stop()
	fmt.Println("| Side | Seconds | Per second | Rows' files on a node | Other files |\n|---|--:|--:|--:|--:|")
	if err := watchDisk(ctx, s, dev.side, func() diskUse { return diskUseOf(dev.dataFolder(0)) }); err != nil || s.cassandraData == "" {
		return err
	}
	cassandra, err := s.cassandra.side("Cassandra")
	if err != nil {
		return err
	}
	defer cassandra.leave()
	return watchDisk(ctx, s, cassandra, func() diskUse {
		return diskUse{rangeBytes: allocatedBytes(filepath.Join(s.cassandraData, s.keyspace))}
	})
}

func watchDisk(ctx context.Context, s settings, side *side, look func() diskUse) error {
	if err := side.connect(ctx, s); err != nil {
		return err
	}
	pace, every := s.pace, max(int(s.pace.Duration.Seconds())/diskSamples, 1)
	var period load.Result
	var seconds int
	pace.Report = func(at time.Duration, second load.Result) {
		period.Operations, period.Elapsed = period.Operations+second.Operations, period.Elapsed+second.Elapsed
		if seconds++; seconds%every == 0 {
			use := look()
			fmt.Printf("| %s | %.0f | %s | %s | %s |\n", side.name, at.Seconds(), load.FormatRate(period.PerSecond()),
				formatMemory(use.rangeBytes), formatMemory(use.otherBytes))
			period = load.Result{}
		}
	}
	_, err := side.client.Run(ctx, s.workloads[0], pace)
	return err
}

// diskUse counts the blocks of a node's files. The other ones are mostly the Raft log.
type diskUse struct{ rangeBytes, otherBytes int64 }

func diskUseOf(dataFolder string) diskUse {
	ranges := allocatedBytes(filepath.Join(dataFolder, "ranges"))
	return diskUse{ranges, allocatedBytes(dataFolder) - ranges}
}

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
