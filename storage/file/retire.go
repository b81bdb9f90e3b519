package file

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Freeing a gigabyte at once can hold up every sync on the disk for 300 ms. So a file is freed in pieces.
const (
	retireStepBytes = 8 << 20
	retireStepDelay = 10 * time.Millisecond
)

// Retire closes a file that has lost its name, and frees its space. It waits for the last reader, and nothing
// depends on how it ends.
func (f *File) Retire() {
	descriptor, err := unix.FcntlInt(f.handle.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	_ = f.Close()
	if err != nil {
		return
	}
	kept := os.NewFile(uintptr(descriptor), f.handle.Name())
	defer kept.Close()
	var stat unix.Stat_t
	// A wedged file is still mapped, and a link is somebody's copy.
	if unix.Fstat(descriptor, &stat) != nil || stat.Nlink > 0 || f.wedged.Load() {
		return
	}
	for size := stat.Size - retireStepBytes; size > 0 && kept.Truncate(size) == nil; size -= retireStepBytes {
		time.Sleep(retireStepDelay)
	}
}
