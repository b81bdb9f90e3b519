package sharedlog

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The garbage collector cannot stop a thread during a raw call, so a long copy takes the ordinary way.
const maxRawWriteBytes = 256 << 10

// dataFile syncs with fdatasync, which spares the journal write for the modification time.
type dataFile struct{ *os.File }

func (f dataFile) Sync() error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); err != unix.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

// segmentFile is written and synced a thousand times a second. An ordinary system call each time would keep the
// scheduler's monitor thread polling, and moving goroutines off the thread that waits.
type segmentFile struct{ dataFile }

// WriteAt only copies into the page cache, as the file's blocks exist and the last write has been synced.
func (f segmentFile) WriteAt(data []byte, offset int64) (int, error) {
	const offsetFitsAWord = unsafe.Sizeof(uintptr(0)) == 8
	if offsetFitsAWord && len(data) <= maxRawWriteBytes {
		written, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64,
			f.Fd(), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), uintptr(offset), 0, 0)
		if errno == 0 && int(written) == len(data) {
			return len(data), nil
		}
	}
	return f.dataFile.WriteAt(data, offset)
}

func (f segmentFile) Sync() error {
	if taken, err := processSyncer().sync(f.Fd()); taken {
		return err
	}
	return f.dataFile.Sync()
}
