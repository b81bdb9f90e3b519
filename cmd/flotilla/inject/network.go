package inject

import (
	"context"
	"math/rand/v2"
	"net"
	"syscall"
	"time"
)

const (
	// Linux's shortest retransmission timeout.
	retransmitDelay = 200 * time.Millisecond
	// One loss in this many resets the connection, as a middlebox might.
	lossesPerReset = 8
)

// Link is one direction between two nodes, as a program sees it through TCP: bytes come late or not yet, never
// out of order.
type Link struct {
	// Cut holds all bytes until it is lifted.
	Cut   bool
	Delay time.Duration
	// Loss is the chance that a read or write waits for a retransmission.
	Loss float64
}

// dial applies both directions at the dialling end, which alone knows who the other is.
func (in *injector) dial(ctx context.Context, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	c := &conn{
		out: func() Link { return in.settings.Load().To[host] },
		in:  func() Link { return in.settings.Load().From[host] },
	}
	if err := awaitMended(ctx, c.out, c.in); err != nil {
		return nil, err
	}
	if c.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	if delay := in.settings.Load().RoundTrip; delay > 0 {
		c.Conn = newDistantConn(c.Conn, delay)
	}
	c.open, c.markClosed = context.WithCancel(context.Background())
	return c, nil
}

func awaitMended(ctx context.Context, links ...func() Link) error {
	for _, link := range links {
		for link().Cut && ctx.Err() == nil {
			time.Sleep(PollEvery)
		}
	}
	return ctx.Err()
}

type conn struct {
	net.Conn
	out, in    func() Link
	open       context.Context
	markClosed context.CancelFunc
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if lost := c.cross(c.in); lost != nil {
		return 0, lost
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if lost := c.cross(c.out); lost != nil {
		return 0, lost
	}
	return c.Conn.Write(p)
}

func (c *conn) cross(link func() Link) error {
	now := link()
	if rand.Float64() < now.Loss {
		if rand.IntN(lossesPerReset) == 0 {
			_ = c.Close()
			return syscall.ECONNRESET
		}
		now.Delay += retransmitDelay
	}
	time.Sleep(now.Delay)
	if awaitMended(c.open, link) != nil {
		return net.ErrClosed
	}
	return nil
}

// Close keeps the news from the other end while the link is cut.
func (c *conn) Close() error {
	c.markClosed()
	go func() {
		_ = awaitMended(context.Background(), c.out)
		_ = c.Conn.Close()
	}()
	return nil
}
