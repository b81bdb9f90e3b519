package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"flotilla/node"
)

// With this much memory, the write buffers' default is safe.
const ampleMemoryBytes = 1 << 30

// ballast is never touched, so it takes no memory. It makes the collector wait for as much more garbage: a node that
// only reads has so small a heap that it would spend a tenth of its time collecting.
var ballast []byte //nolint:unused // being reachable is its use

const ballastBytes = 64 << 20

// fitMemory keeps the node inside the memory limit of its container or service, if it has one. The runtime
// follows a CPU limit by itself.
func fitMemory(config *node.Config) {
	limit, err := memlimit.FromCgroup()
	if (err != nil || limit >= ampleMemoryBytes) && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastBytes)
	}
	if err != nil {
		config.Logger.Debug("found no memory limit", "cause", err)
		return
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		// The kernel counts sockets and cached pages of the range files too.
		debug.SetMemoryLimit(int64(limit / 4 * 3))
	}
	if config.BufferBytes == 0 && limit < ampleMemoryBytes {
		config.BufferBytes = int(limit / 16)
	}
}
