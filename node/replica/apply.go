package replica

import (
	"errors"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
)

// A later deadline comes from a wrong clock, and would keep results in memory for as long.
const furthestDeadlineMicros = 60_000_000

const (
	// A copy that reaches a node at the end of the window takes up to 3 s more to commit.
	retriedMicros = partition.RetryWindow + 3_000_000
	// This holds about 30,000 writes a second. Forgetting early could apply one twice, so more are refused.
	maxRetriedBytes = 32 << 20
)

var (
	unknownResult = &result{status: link.Unknown}
	busyResult    = &result{status: link.Busy}
	// The range has yet to install a table that the coordinator knows.
	tooEarlyResult = &result{status: link.Redirect}
)

// applyScratch is reused from one command to the next, so that a plain write allocates nothing.
type applyScratch struct {
	mutations []partition.Mutation
	tables    []*schema.Table
	// owed is what the command will leave in the outbox.
	owed  []*peerpb.OutboxItem
	views viewScratch
}

// next returns a mutation to decode into, with the slices of an earlier one.
func (s *applyScratch) next() *partition.Mutation {
	s.mutations = slices.Grow(s.mutations, 1)
	return &s.mutations[:len(s.mutations)+1][len(s.mutations)]
}

// keep adds the mutation that next returned to the command.
func (s *applyScratch) keep(table *schema.Table) {
	s.mutations, s.tables = s.mutations[:len(s.mutations)+1], append(s.tables, table)
}

// apply is deterministic: it reads the entry and the range's own state, and never a clock or the catalog.
func (r *Replica) apply(entry *raftgroup.Entry) {
	for _, encoded := range entry.Commands {
		switch kind, body := command.Open(encoded); kind { // neither can be done inside a batch
		case command.Split:
			r.applySplit(body, entry)
		case command.InstallTables:
			r.finishUndoneDrops(entry.Stopping, body)
		}
	}
	r.rows.Begin()
	defer r.rows.End()
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, encoded := range entry.Commands {
		r.state.time = max(r.state.time+1, partition.Micros(entry.Time))
		if outcome := r.applyCommand(encoded, entry.Index); outcome != nil {
			entry.Results[i] = outcome
		}
	}
	r.state.results.forgetBefore(r.state.time)
	r.state.retried.forgetBefore(r.state.time)
	r.state.position = entry.Position
	r.publish()
}

func (r *Replica) applyCommand(encoded []byte, index uint64) *result {
	if r.failed.Load() {
		return unknownResult
	}
	r.scratch.mutations, r.scratch.tables, r.scratch.owed = r.scratch.mutations[:0], r.scratch.tables[:0], nil
	switch kind, body := command.Open(encoded); kind {
	case command.Write:
		return r.applyOnce(command.CutHeader(body))
	case command.Deliver:
		return r.applyDelivery(body)
	case command.InstallTables:
		r.applyInstall(body)
	case command.Tidy:
		r.applyTidy(body)
	case command.Hash:
		r.applyHash(body, index)
	case command.ViewStep:
		return r.applyViewStep(command.CutViewStep(body))
	}
	return nil
}

func (r *Replica) applyOnce(header command.Header, mutations []byte) *result {
	if header.Flags&command.Remembered == 0 {
		return r.applyWrite(header.Flags, mutations)
	}
	now := r.state.time
	kept, keepUntil, furthest := &r.state.results, header.Deadline, now+furthestDeadlineMicros
	if header.Flags&command.Retried != 0 {
		kept, keepUntil, furthest = &r.state.retried, now+retriedMicros, now+retriedMicros
	}
	if earlier, seen := kept.find(header.ID); seen {
		// After a split, the result may be that of only this range's part.
		if header.Flags&command.Logged == 0 && !r.holdsMutations(mutations) {
			return r.movedResult()
		}
		return earlier
	}
	if header.Deadline < now || header.Deadline > furthest {
		return &result{status: link.Expired, payload: link.EncodeNumber(uint64(now))}
	}
	if kept == &r.state.retried && kept.bytes > maxRetriedBytes {
		return busyResult
	}
	outcome := r.applyWrite(header.Flags, mutations)
	if outcome == nil || outcome.status == link.OK || outcome.status == link.Refused {
		kept.add(header.ID, keepUntil, outcome)
	}
	return outcome
}

func (r *Replica) applyWrite(flags command.Flags, encoded []byte) *result {
	for len(encoded) > 0 {
		mutation := r.scratch.next()
		rest, err := partition.DecodeMutation(encoded, mutation)
		mustDecode(err)
		table, refusal := r.state.tables.find(mutation.Table, flags&command.Partial != 0)
		if refusal == nil && len(r.state.tables.views) > 0 {
			refusal = r.checkViews(mutation)
		}
		switch {
		case refusal != nil:
			return refusal
		case r.Span().Contains(mutation.Token):
			r.scratch.keep(table)
		case flags&command.Logged != 0:
			r.owe(table, mutation.Token, encoded[:len(encoded)-len(rest)], r.state.time)
		default:
			return r.movedResult()
		}
		encoded = rest
	}
	if len(r.scratch.owed) > 0 && r.state.outbox.bytes > maxOutboxBytes {
		return busyResult
	}
	if refusal := r.applyMutations(r.state.time, maxCopiedBytes); refusal != nil {
		return refusal
	}
	return r.commitOwed()
}

// applyMutations is the one way in which rows change, so that none escapes its table's views. It refuses to owe
// them copies of several rows that are larger than copyBytes together.
func (r *Replica) applyMutations(now partition.Micros, copyBytes int) *result {
	hasViews := len(r.state.tables.views) > 0
	if hasViews {
		if err := r.noteRows(copyBytes); err != nil {
			return r.resultOf(err)
		}
	}
	outcome, err := r.rows.Apply(r.scratch.tables, r.scratch.mutations, now)
	if err == nil && outcome.Rejected {
		outcome.Table = r.scratch.mutations[0].Table
		return &result{payload: partition.AppendOutcome(nil, &outcome)}
	}
	if err == nil && hasViews {
		err = r.updateViews()
	}
	return r.resultOf(err)
}

// resultOf is what a command comes to after an error of storage, or none.
func (r *Replica) resultOf(err error) *result {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*cqlerr.Error](err); ok {
		return &result{status: link.Refused, payload: link.EncodeRefusal(refusal)}
	}
	if errors.Is(err, partition.ErrStaleSchema) {
		return &result{status: link.Stale, payload: link.EncodeNumber(uint64(r.state.tables.version))}
	}
	r.failed.Store(true) // storage reports the cause; the other replicas apply the command
	return unknownResult
}

// find returns the descriptor on which an operation was planned, or else the answer to that operation.
// Column ids are never reused, so an operation on an older version is safe, if not what its planner expects.
func (s *tableSet) find(ref partition.TableRef, acceptOlder bool) (*schema.Table, *result) {
	table := s.byID[ref.ID].Table
	switch {
	case ref.Version > s.version:
		return nil, tooEarlyResult
	case table == nil || table.Version != ref.Version && !acceptOlder:
		return nil, &result{status: link.Stale, payload: link.EncodeNumber(uint64(s.version))}
	}
	return table, nil
}

func (r *Replica) applyTidy(body []byte) {
	var tidy peerpb.Tidy
	mustDecode(tidy.UnmarshalVT(body))
	for _, batch := range tidy.Delivered {
		r.state.outbox.remove(partition.Micros(batch))
	}
	r.courier.forget(tidy.Delivered)
	r.endFinishedViewWork()
	if _, err := r.rows.Apply(nil, nil, r.state.time); err != nil {
		r.failed.Store(true) // storage reports the cause
	}
	for _, id := range tidy.PurgedTables {
		delete(r.state.dropped, id)
		delete(r.state.lateItems, id)
		r.rows.DropTable(schema.TableID(id))
	}
}
