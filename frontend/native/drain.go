package native

import (
	"context"
	"io"
	"time"

	"flotilla/cql/cqlerr"
	"flotilla/frontend/cluster"
)

// The protocol has no way to ask a client to finish and go. So a connection is ended between requests, and one that
// never rests has its new requests refused first. Either way, every request that was started gets its answer, and a
// driver may safely send the others elsewhere.
const (
	// Connections that are still busy after this long have their new requests refused.
	restPatience = 500 * time.Millisecond
	restPoll     = 2 * time.Millisecond
	// A client gets this long to read its last replies and hang up.
	lingerTimeout = time.Second
)

// errLeaving has the code that most drivers answer by trying another node, even for a write that is not idempotent.
var errLeaving = cqlerr.New(cqlerr.IsBootstrapping, "This node is stopping, and did not run the request: send it to another")

// Drain takes no more connections, tells clients that the node is down, and ends their connections. It returns
// when they have ended, and cuts off those that are left when ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.stopAccepting()
	s.announceMember(cluster.MemberEvent{Kind: cluster.Down, Member: s.engine.Topology().Local()})
	for began := time.Now(); ; time.Sleep(restPoll) {
		open := s.openConnections()
		if len(open) == 0 {
			return
		}
		s.refusing.Store(time.Since(began) > restPatience)
		for _, c := range open {
			if ctx.Err() != nil {
				c.close()
			} else if c.out.closeIfIdle() {
				go c.sayGoodbye() // under TLS it writes, and so may block
			}
		}
	}
}

func (c *connection) sayGoodbye() {
	_ = c.socket.SetDeadline(time.Now().Add(lingerTimeout))
	if socket, ok := c.socket.(interface{ CloseWrite() error }); !ok || socket.CloseWrite() != nil {
		c.close()
	}
}

// linger reads on during a drain, as closing a socket with unread bytes resets it, and the client could lose replies.
func (c *connection) linger() {
	if c.server.accepting.Err() != nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// closeIfIdle reports whether it closed the outbox, which it does if no request is under way and all is written.
func (o *outbox) closeIfIdle() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.closed || o.writing || o.requestBytes > 0 {
		return false
	}
	o.closed = true
	return true
}
