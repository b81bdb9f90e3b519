// Package native speaks Cassandra's native protocol, versions 3 to 5, and leaves the statements to package engine.
//
// A connection has one goroutine that reads requests and starts them. Their callbacks append the replies to its
// outbox, and a second goroutine, which exists only while there is something to send, writes them in bulk.
// limits.go says how memory stays bounded.
package native

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/frontend/engine"
)

// Server serves CQL clients.
type Server struct {
	engine *engine.Engine
	budget *budget

	lifetime context.Context
	stop     context.CancelFunc
	readers  sync.WaitGroup

	// accepting ends with lifetime, or when a drain begins. refusing is set as the drain goes on.
	accepting     context.Context
	stopAccepting context.CancelFunc
	refusing      atomic.Bool

	mutex       sync.Mutex
	connections map[*connection]struct{}
	subscribers map[*connection]eventKinds
}

// NewServer returns a server that runs statements on e.
func NewServer(e *engine.Engine) *Server {
	s := &Server{engine: e, connections: map[*connection]struct{}{}, subscribers: map[*connection]eventKinds{}}
	s.budget = newBudget(s.shed)
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.lifetime)
	e.Catalog().WatchSchema(s.announceSchema)
	e.Catalog().WatchSchema(s.closeAnonymous)
	e.Topology().WatchMembers(s.announceMember)
	return s
}

// Serve accepts clients until the server or the listener is closed. It closes the listener, and returns nil
// after Close.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(s.accepting, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.accepting.Err() != nil:
			<-s.lifetime.Done()
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Most likely the process is out of file descriptors, which passes when clients leave.
			slog.Warn("cannot accept a CQL connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// Close ends every connection. Requests under way run on, and their replies are dropped.
func (s *Server) Close() error {
	s.stop()
	for _, c := range s.openConnections() {
		c.close()
	}
	s.readers.Wait()
	return nil
}

func (s *Server) admit(socket net.Conn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.accepting.Err() != nil || len(s.connections) >= maxConnections {
		_ = socket.Close()
		return
	}
	c := newConnection(s, socket)
	s.connections[c] = struct{}{}
	if len(s.connections) == maxConnections {
		slog.Warn("refusing further CQL connections", "limit", maxConnections)
	}
	s.readers.Go(func() {
		defer s.forget(c)
		c.serve()
	})
}

func (s *Server) forget(c *connection) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.connections, c)
	delete(s.subscribers, c)
}

func (s *Server) openConnections() []*connection {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Keys(s.connections))
}

// shed closes the connections whose clients have stopped taking their replies.
func (s *Server) shed() {
	closed := 0
	for _, c := range s.openConnections() {
		if c.out.blockedFor() > stuckAfter {
			c.close()
			closed++
		}
	}
	if closed > 0 {
		slog.Warn("closed CQL connections that do not read their replies", "connections", closed)
	}
}
