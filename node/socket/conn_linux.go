package socket

import (
	"io"
	"net"
	"sync"
	"syscall"
	"unsafe"
)

// The garbage collector cannot stop a thread during a call, so each copies at most this much.
const maxCallBytes = 256 << 10

// conn leaves deadlines, closing and waiting for the socket to package net.
type conn struct {
	*net.TCPConn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is the state of the one call under way in a direction. Keeping it here saves allocating a closure.
type transfer struct {
	mu      sync.Mutex
	trap    uintptr
	attempt func(fd uintptr) (done bool)
	buffer  []byte
	count   int
	errno   syscall.Errno
}

func adopt(plain net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: plain.(*net.TCPConn)}
	c.reading.trap, c.reading.attempt = syscall.SYS_READ, c.reading.try
	c.writing.trap, c.writing.attempt = syscall.SYS_WRITE, c.writing.try
	c.raw, err = c.SyscallConn()
	return c, err
}

func (t *transfer) try(fd uintptr) (done bool) {
	for {
		count, _, errno := syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(&t.buffer[0])), uintptr(min(len(t.buffer), maxCallBytes)))
		if errno != syscall.EINTR {
			t.count, t.errno = int(count), errno
			return errno != syscall.EAGAIN
		}
	}
}

// result takes the error of waiting for the socket.
func (c *conn) result(t *transfer, op string, err error) (int, error) {
	switch t.buffer = nil; {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: t.errno}
	}
	return t.count, nil
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t := &c.reading
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buffer = p
	count, err := c.result(t, "read", c.raw.Read(t.attempt))
	if count == 0 && err == nil {
		err = io.EOF
	}
	return count, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	t := &c.writing
	t.mu.Lock()
	defer t.mu.Unlock()
	for count := 0; written < len(p) && err == nil; written += count {
		t.buffer = p[written:]
		count, err = c.result(t, "write", c.raw.Write(t.attempt))
	}
	return written, err
}
