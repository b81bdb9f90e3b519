package engine

import (
	"sync"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/frontend/metrics"
)

// writeStatement is INSERT, UPDATE, DELETE or BATCH.
type writeStatement struct {
	plan *plan.Write
	sig  Signature
	kind metrics.Kind
	// writesTraces makes it a statement that only the node itself may run.
	writesTraces bool
}

var errTraces = cqlerr.New(cqlerr.Unauthorized, "Only the nodes write to system_traces, whose rows expire by themselves")

func newWrite(s scope, tree syntax.Statement) (statement, error) {
	var planned *plan.Write
	var err error
	writesTraces := false
	find := func(name syntax.Name) (*schema.Table, error) {
		table, err := s.table(name)
		writesTraces = writesTraces || err == nil && table.Keyspace == "system_traces"
		return table, err
	}
	batch, isBatch := tree.(*syntax.Batch)
	if isBatch {
		planned, err = plan.NewBatch(s.catalog, find, batch)
	} else {
		planned, err = plan.NewWrite(s.catalog, find, tree.(syntax.Modifier))
	}
	if err != nil {
		return nil, err
	}
	sig := Signature{Variables: planned.Variables, PartitionKey: planned.KeyVariables}
	return &writeStatement{planned, sig, writeKind(planned, isBatch), writesTraces}, nil
}

func (s *writeStatement) signature() *Signature { return &s.sig }

func (s *writeStatement) forbidden(call *Call) bool {
	return s.writesTraces && !call.session.user.IsNode()
}

func (s *writeStatement) execute(call *Call) {
	if s.forbidden(call) {
		call.fail(errTraces)
		return
	}
	runWrite(call, s.plan, func(int) [][]byte { return call.Values })
}

// executeBatch runs the protocol's BATCH message.
func executeBatch(call *Call, kind syntax.BatchKind, parts []batchPart) {
	plans := make([]*plan.Write, len(parts))
	for i, part := range parts {
		write, ok := part.statement.(*writeStatement)
		if !ok {
			call.fail(cqlerr.Invalidf("Invalid statement in batch: only INSERT, UPDATE and DELETE are allowed, and number %d is not one", i+1))
			return
		}
		if write.forbidden(call) {
			call.fail(errTraces)
			return
		}
		plans[i] = write.plan
	}
	joined, err := plan.JoinWrites(kind, plans)
	if err != nil {
		call.fail(err)
		return
	}
	call.kind = writeKind(joined, true)
	runWrite(call, joined, func(i int) [][]byte { return parts[i].values })
}

// writeReply is what a call needs to answer its write.
type writeReply struct {
	report *plan.Report
	// mayBeOld says that the outcome may be remembered from before a change to table, and so have another shape.
	mayBeOld bool
	table    partition.TableRef
}

// A bound write is let go once it is sent, so the next finds its memory still in the processor's cache.
var boundWrites = sync.Pool{New: func() any { return new(plan.BoundWrite) }}

func releaseBound(bound *plan.BoundWrite) {
	bound.Reset()
	boundWrites.Put(bound)
}

func runWrite(call *Call, planned *plan.Write, valuesOf func(statement int) [][]byte) {
	// The zero level stands for one that the client did not state.
	if serial := call.SerialConsistency; planned.Report != nil && serial != partition.Any && !serial.IsSerial() {
		call.fail(cqlerr.Invalidf("The serial consistency of a conditional write must be SERIAL or LOCAL_SERIAL, not %s", serial))
		return
	}
	call.reply = writeReply{report: planned.Report}
	bound := boundWrites.Get().(*plan.BoundWrite)
	if err := planned.Bind(bound, call.Consistency, call.timestamp(), valuesOf); err != nil || len(bound.Mutations) == 0 {
		releaseBound(bound)
		call.endWrite(partition.Outcome{}, err)
		return
	}
	call.Warnings = append(call.Warnings, bound.Warnings...)
	if call.Retried != nil && !bound.Idempotent() {
		bound.Retry = call.Retried.Identify(call.session.user.Name())
		call.reply.mayBeOld, call.reply.table = true, bound.Mutations[0].Table
	}
	if lookups := bound.ListLookups(); len(lookups) > 0 {
		go call.writeAfter(lookups, bound)
		return
	}
	call.sendWrite(bound)
}

func (c *Call) sendWrite(bound *plan.BoundWrite) {
	if c.writeDone == nil {
		c.writeDone = c.endWrite
	}
	c.write(&bound.Write, c.writeDone)
	releaseBound(bound)
}

func (c *Call) endWrite(outcome partition.Outcome, err error) {
	defer c.guard().catch()
	switch {
	case err != nil:
		c.fail(err)
	case c.reply.report == nil:
		c.finish(Result{})
	default:
		if c.reply.mayBeOld && outcome.Table != c.reply.table {
			outcome.Current = partition.Page{}
		}
		columns, page := c.reply.report.Answer(outcome)
		c.finish(Result{Kind: Rows, Columns: columns, Rows: page.Rows, Count: page.Count})
	}
}
