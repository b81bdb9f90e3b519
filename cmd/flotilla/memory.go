package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"flotilla/node"
)

// With this much memory, the write buffers' default is safe.
const ampleMemoryBytes = 1 << 30

// The collector waits for garbage of two fifths of the heap, and 64 MiB more. By Go's own rule, a node that only reads
// would spend a tenth of its time collecting, and one that writes large rows would hold over 600 MiB.
const garbagePercent, ballastBytes = 40, 160 << 20

// ballast counts as heap, but is never touched and so takes no memory.
var ballast []byte //nolint:unused // being reachable is its use

// fitMemory keeps the node inside the memory limit of its container or service, if it has one. The runtime
// follows a CPU limit by itself.
func fitMemory(config *node.Config) {
	limit, err := memlimit.FromCgroup()
	if (err != nil || limit >= ampleMemoryBytes) && os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		ballast = make([]byte, ballastBytes)
		debug.SetGCPercent(garbagePercent)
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
