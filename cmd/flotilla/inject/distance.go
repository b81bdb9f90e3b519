package inject

import (
	"bytes"
	"context"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// More writes than this on their way at once make the next one wait, as a full window would.
const maxWritesInFlight = 1024

// distantConn delivers each write late, and meanwhile takes more: unlike Link.Delay, it costs no throughput.
type distantConn struct {
	net.Conn
	delay      time.Duration
	inFlight   chan delayedWrite
	open       context.Context
	markClosed context.CancelFunc
}

type delayedWrite struct {
	due   time.Time
	bytes []byte
}

func newDistantConn(near net.Conn, delay time.Duration) net.Conn {
	c := &distantConn{Conn: near, delay: delay, inFlight: make(chan delayedWrite, maxWritesInFlight)}
	c.open, c.markClosed = context.WithCancel(context.Background())
	go c.deliver()
	return c
}

func (c *distantConn) Write(p []byte) (int, error) {
	select {
	case c.inFlight <- delayedWrite{time.Now().Add(c.delay), bytes.Clone(p)}:
		return len(p), nil
	case <-c.open.Done():
		return 0, net.ErrClosed
	}
}

func (c *distantConn) deliver() {
	defer c.Close()
	for {
		select {
		case write := <-c.inFlight:
			// An idle Go process rounds its sleeps up to a millisecond.
			for left := time.Until(write.due); left > 0; left = time.Until(write.due) {
				_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left))))
			}
			if _, err := c.Conn.Write(write.bytes); err != nil {
				return
			}
		case <-c.open.Done():
			return
		}
	}
}

func (c *distantConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}
