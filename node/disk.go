package node

import (
	"context"
	"time"

	"flotilla/api/disk"
	"flotilla/api/pause"
)

// At the fastest, a node writes a small part of its reserve in this time.
const diskPollInterval = 500 * time.Millisecond

// diskReserveBytes is for what a node must still write once it takes no more: its buffers, a step of each merge,
// and the log's spare segments. It is 192 MiB by default.
func (n *Node) diskReserveBytes() int64 {
	return 2*n.store.MemoryBytes() + n.host.LogBytes()/4
}

// checkDisk tells Raft whether the disk is nearly full. One that was needs a quarter more than the reserve to count
// as free again, or writes would stop and start at every check.
func (n *Node) checkDisk(wasFull bool) (full bool) {
	free, _, err := disk.Space(n.folder.Path())
	if err != nil {
		return wasFull
	}
	needed := n.diskReserveBytes()
	if injected := n.config.Faults.DiskFull; injected != nil && injected() {
		free = 0
	}
	if wasFull {
		needed += needed / 4
	}
	// A quota or a lack of inodes shows only when a write fails.
	full = free < needed || n.store.OutOfSpace()
	if full && !wasFull {
		n.config.Logger.Error("the disk is nearly full; this node takes no writes until space is freed",
			"free_mib", free>>20, "needed_mib", (needed+needed/4)>>20+1)
	} else if wasFull && !full {
		n.config.Logger.Warn("the disk has room again", "free_mib", free>>20)
	}
	n.host.SetDiskFull(full)
	return full
}

func (n *Node) watchDisk(ctx context.Context) {
	for full := n.checkDisk(false); pause.For(ctx, diskPollInterval); {
		full = n.checkDisk(full)
	}
}
