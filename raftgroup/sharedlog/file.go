package sharedlog

import (
	"io"
	"time"

	"flotilla/api/disk"
)

// File is a segment file, as the log uses it. Tests wrap it to inject power loss and a full disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes what was written durable.
	Sync() error
}

// AwaitSpace repeats a write that Raft cannot do without for as long as the disk is full. Reads go on meanwhile,
// whereas a restart would only meet the same disk.
func AwaitSpace(write func() error) error {
	for {
		if err := write(); !disk.IsFull(err) {
			return err
		}
		time.Sleep(spareRetryDelay)
	}
}
