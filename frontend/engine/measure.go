package engine

import (
	"cmp"

	"flotilla/cql/plan"
	"flotilla/cql/syntax"
	"flotilla/frontend/metrics"
)

// Enough to recognise a statement, and short enough for any log collector's line.
const maxLoggedStatement = 1000

// Requests returns the measurements of every call.
func (e *Engine) Requests() *metrics.Requests { return e.requests }

func kindOf(planned statement) metrics.Kind {
	switch s := planned.(type) {
	case *selectStatement:
		return metrics.Read
	case *writeStatement:
		return s.kind
	case schemaChange:
		return metrics.Schema
	default:
		return metrics.Other
	}
}

func writeKind(planned *plan.Write, batch bool) metrics.Kind {
	switch {
	case planned.Report != nil:
		return metrics.Conditional
	case batch:
		return metrics.Batch
	default:
		return metrics.Write
	}
}

// end measures the call and hands over its answer.
func (c *Call) end(result *Result, err error) {
	requests := c.engine.requests
	took := requests.Now() - c.began
	requests.Count(c.kind, took, err)
	if requests.Slow.IsSlow(took) {
		requests.Slow.Report(c.kind, took, err, c.logFields)
	}
	c.Done(result, err)
}

// logFields describes a call with none of its values, bound or written out.
func (c *Call) logFields() []any {
	fields := []any{"consistency", c.Consistency.String(), "client", c.session.client.String()}
	if name := c.session.user.Name(); name != "" {
		fields = append(fields, "role", name)
	}
	if c.Keyspace != "" {
		fields = append(fields, "keyspace", c.Keyspace)
	}
	id, text := c.source.id, cmp.Or(c.source.text, string(c.source.generated))
	if batch := c.source.batch; batch != nil && len(batch.Entries) > 0 {
		first := batch.Entries[0]
		id, text = first.ID, cmp.Or(first.Text, string(first.Generated))
		fields = append(fields, "statements", len(batch.Entries))
	}
	if prepared := c.engine.prepared.get(id); prepared != nil {
		text = prepared.text
	}
	// In a statement that was not understood, any word may be a secret that lacks its quotes.
	if c.kind != metrics.Other {
		fields = append(fields, "statement", syntax.Shape(text, maxLoggedStatement))
	}
	return fields
}
