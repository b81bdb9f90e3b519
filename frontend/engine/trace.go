package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"flotilla/cql/partition"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

const (
	// A scan notes every page that it reads, and a trace must stay small enough to store in one write.
	maxTraceEvents    = 100
	maxTraceTextBytes = 4 << 10

	insertTraceSession = `INSERT INTO system_traces.sessions
		(session_id, client, command, coordinator, coordinator_port, duration, parameters, request, started_at)
		VALUES (?, ?, 'QUERY', ?, ?, ?, ?, ?, ?)`
	insertTraceEvent = `INSERT INTO system_traces.events
		(session_id, event_id, activity, source, source_port, source_elapsed, thread) VALUES (?, ?, ?, ?, ?, ?, 'frontend')`
)

// trace collects the steps of a call whose client asked for them. They are stored in system_traces like any
// other rows, because drivers may fetch them through any node.
type trace struct {
	id      uuid.UUID
	started time.Time

	mutex  sync.Mutex
	events []traceEvent
}

type traceEvent struct {
	id       uuid.UUID
	activity string
	elapsed  time.Duration
}

func newTrace() *trace { return &trace{id: uuid.Must(uuid.NewUUID()), started: time.Now()} }

// note records a step, if the call is traced. It is safe for concurrent use.
func (c *Call) note(activity string) {
	if c.trace != nil {
		c.trace.add(activity)
	}
}

func (t *trace) add(activity string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.events) < maxTraceEvents {
		t.events = append(t.events, traceEvent{uuid.Must(uuid.NewUUID()), activity, time.Since(t.started)})
	}
}

// deliverTraced stores the trace before it ends the call, so the client finds it at the first try.
func (c *Call) deliverTraced(err error) {
	switch {
	case err != nil:
		c.note("Failed: " + shorten(err.Error()))
	case c.result.Kind == Rows:
		c.note(fmt.Sprintf("Rows returned: %d", c.result.Count))
	default:
		c.note("Done")
	}
	c.result.Rows, c.result.PagingState = slices.Clone(c.result.Rows), slices.Clone(c.result.PagingState)
	batch := c.traceRows()
	c.TraceID, c.trace = c.trace.id, nil
	store := &Call{Consistency: partition.One, Done: func(_ *Result, failure error) {
		if failure != nil {
			slog.Warn("a trace was not stored", "error", failure)
		}
		c.deliver(err)
	}}
	c.engine.NewSessionFor(c.engine.gate.Itself(), c.session.client).Batch(store, batch)
}

func (c *Call) traceRows() *Batch {
	t := c.trace
	t.mutex.Lock()
	defer t.mutex.Unlock()
	local := c.engine.topology.Local().Peer
	node, port := local.Addr().AsSlice(), types.EncodeInt(int32(local.Port()))
	micros := func(d time.Duration) []byte { return types.EncodeInt(int32(d.Microseconds())) }
	request, text := "Execute CQL3 query", c.source.text
	if c.source.batch != nil {
		request = "Execute batch of CQL3 queries"
	} else if c.Prepared != nil {
		request, text = "Execute CQL3 prepared query", c.Prepared.text
	}
	parameters := types.MapOf(types.Text, types.Text).Join([][]byte{
		[]byte("consistency_level"), []byte(c.Consistency.String()),
		[]byte("page_size"), []byte(strconv.Itoa(c.PageSize)),
		[]byte("query"), types.EncodeText(syntax.Redact(shorten(text))),
	})
	batch := &Batch{Kind: syntax.Unlogged, Entries: []BatchEntry{{Text: insertTraceSession, Values: [][]byte{
		t.id[:], c.session.client.Addr().AsSlice(), node, port, micros(time.Since(t.started)), parameters, []byte(request),
		types.EncodeBigint(t.started.UnixMilli()),
	}}}}
	for _, event := range t.events {
		batch.Entries = append(batch.Entries, BatchEntry{Text: insertTraceEvent, Values: [][]byte{
			t.id[:], event.id[:], []byte(event.activity), node, port, micros(event.elapsed),
		}})
	}
	return batch
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxTraceTextBytes, text) }
