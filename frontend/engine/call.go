package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/frontend/metrics"
)

// Options are what a client sends along with a statement.
type Options struct {
	Consistency, SerialConsistency partition.Consistency
	// Values are in the order of the statement's variables, unless Names names each. One may be expr.Unset.
	Values [][]byte
	Names  []string
	// Binder, unless nil, makes the values, those of a batch's entries too.
	Binder Binder
	// Retried, unless nil, makes a write to one partition apply once, however often it is sent.
	Retried Retried
	// PageSize counts rows. Zero or less asks for all of them.
	PageSize    int
	PagingState []byte
	// Timestamp is for the writes that state none. It counts only if HasTimestamp is set.
	Timestamp    partition.Micros
	HasTimestamp bool
	// Keyspace, unless empty, stands in for the session's.
	Keyspace string
	Trace    bool
}

// Call is one execution of a statement or a batch. Fill in Options and Done, pass it to a Session, and leave it
// and its values alone until Done is called. After that it may be used again, if it is Reusable.
type Call struct {
	Options
	// Done is called exactly once, on any goroutine and possibly before the Session's method returns. It must
	// not block. The result is borrowed, and the error is a *cqlerr.Error.
	Done func(*Result, error)
	// Context, unless nil, ends a SELECT that is still reading when its client has gone.
	Context context.Context

	// Done may read these.
	Warnings []string
	TraceID  uuid.UUID // zero unless the call was traced
	Prepared *Prepared // for Execute

	session *Session
	engine  *Engine
	source  source
	kind    metrics.Kind
	began   time.Duration
	replans int
	trace   *trace
	result  Result
	reply   writeReply
	// writeDone is c.endWrite, kept because making it allocates.
	writeDone func(partition.Outcome, error)
	// serial is odd while the call runs. It tells a call from the next one that uses the same memory.
	serial   atomic.Uint64
	panicked atomic.Bool
}

// Each new plan follows a committed schema change, so more than a few mean that the table never rests.
const maxReplans = 16

// Reusable reports whether the engine has let go of the call and its values. After a panic it cannot know.
func (c *Call) Reusable() bool { return !c.panicked.Load() }

func (c *Call) begin(session *Session, source source) {
	c.session, c.engine, c.source = session, session.engine, source
	c.kind, c.began = metrics.Other, c.engine.requests.Now()
	c.Warnings, c.TraceID, c.Prepared, c.replans, c.trace = nil, uuid.Nil, nil, 0, nil
	if c.Keyspace == "" {
		c.Keyspace = session.Keyspace()
	}
	if c.Trace {
		c.trace = newTrace()
	}
	c.serial.Add(1)
	c.run()
}

// timestamp returns the time of the writes that state none.
func (c *Call) timestamp() partition.Micros {
	if c.HasTimestamp {
		return c.Timestamp
	}
	return partition.NoTimestamp
}

// warn sends the client a warning with the result. It is not safe for concurrent use.
func (c *Call) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// finish ends the call with a result, which needs to stay valid only until finish returns.
func (c *Call) finish(result Result) {
	if c.claim() {
		c.result = result
		c.deliver(nil)
	}
}

// fail ends the call with an error. On partition.ErrStaleSchema it plans and executes the statement again.
func (c *Call) fail(err error) {
	if errors.Is(err, partition.ErrStaleSchema) && c.Reusable() {
		if c.replans++; c.replans <= maxReplans {
			c.note("The table changed: planning again")
			c.Warnings = nil
			c.run()
			return
		}
		err = cqlerr.New(cqlerr.Overloaded, "The table's schema keeps changing, so nothing was done: try again")
	}
	if c.claim() {
		c.deliver(cqlerr.From(err))
	}
}

// background ends the call with what work returns. work has a goroutine of its own, so it may block.
func (c *Call) background(work func(context.Context) (Result, error)) {
	go func() {
		defer c.guard().catch()
		if result, err := work(c.engine.lifetime); err != nil {
			c.fail(err)
		} else {
			c.finish(result)
		}
	}()
}

// claim wins the right to end the call, which a panic may have taken already.
func (c *Call) claim() bool {
	serial := c.serial.Load()
	return serial%2 == 1 && c.serial.CompareAndSwap(serial, serial+1)
}

func (c *Call) deliver(err error) {
	switch {
	case c.trace != nil:
		c.deliverTraced(err)
	case err != nil:
		c.end(nil, err)
	default:
		c.end(&c.result, nil)
	}
}

// guard keeps a panic in one statement from ending the node.
type guard struct {
	call   *Call
	serial uint64
}

func (c *Call) guard() guard { return guard{c, c.serial.Load()} }

// catch, when deferred, turns a panic into the call's ServerError, unless the call has ended since.
func (g guard) catch() {
	cause := recover()
	if cause == nil {
		return
	}
	err := panicError(cause)
	if g.serial%2 == 1 && g.call.serial.CompareAndSwap(g.serial, g.serial+1) {
		g.call.panicked.Store(true)
		g.call.end(nil, err)
	}
}

func panicError(cause any) error {
	slog.Error("a statement panicked", "cause", cause, "stack", string(debug.Stack()))
	return cqlerr.New(cqlerr.ServerError, "Flotilla failed on this statement, and the node's log has the details: %v", cause)
}
