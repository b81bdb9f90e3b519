package sharedlog

import (
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// syncer has the kernel run fdatasync, through its asynchronous I/O, while the goroutine waits as it would for a
// socket. io_uring would do too, but container runtimes forbid it. The libraries for this interface start threads
// that block, which is the cost to be avoided.
type syncer struct {
	mu      sync.Mutex
	context uintptr
	// completions is an eventfd, and is nil where the kernel refuses the interface.
	completions syscall.RawConn
	request     aioRequest
}

// aioRequest is struct iocb, and aioEvent struct io_event, of linux/aio_abi.h.
type aioRequest struct {
	_              [2]uint64
	opcode, _      uint16
	file           uint32
	_              [4]uint64
	flags, eventfd uint32
}

type aioEvent struct{ _, _, result, _ int64 }

const (
	aioFdatasync     = 3 // IOCB_CMD_FDSYNC
	aioSignalEventfd = 1 // IOCB_FLAG_RESFD
)

// processSyncer is never closed, as destroying a context takes tens of milliseconds.
var processSyncer = sync.OnceValue(func() *syncer {
	s := new(syncer)
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&s.context)), 0); errno != 0 {
		return s
	}
	if eventfd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC); err == nil {
		s.request = aioRequest{opcode: aioFdatasync, flags: aioSignalEventfd, eventfd: uint32(eventfd)}
		s.completions, _ = os.NewFile(uintptr(eventfd), "eventfd").SyscallConn()
	}
	return s
})

// sync returns fdatasync's result, unless the kernel does not take the request or another is under way.
func (s *syncer) sync(file uintptr) (taken bool, err error) {
	if s.completions == nil || !s.mu.TryLock() {
		return false, nil
	}
	defer s.mu.Unlock()
	s.request.file = uint32(file)
	request := &s.request
	if count, _, _ := unix.RawSyscall(unix.SYS_IO_SUBMIT, s.context, 1, uintptr(unsafe.Pointer(&request))); count != 1 {
		return false, nil
	}
	var failure syscall.Errno
	// The eventfd is never read: each completion is an edge for the poller all the same.
	err = s.completions.Read(func(uintptr) (done bool) {
		var event aioEvent
		var noWait unix.Timespec
		count, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS,
			s.context, 0, 1, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&noWait)), 0)
		if failure = errno; count == 1 {
			failure = syscall.Errno(-event.result)
		}
		return count == 1 || errno != 0 && errno != unix.EINTR
	})
	if err == nil && failure != 0 {
		err = os.NewSyscallError("fdatasync", failure)
	}
	return true, err
}
