package replica

import (
	"bytes"
	"math"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
)

// Each flush stores the outbox whole. It grows only while another range is out of reach.
const maxOutboxBytes = 16 << 20

// outbox holds what committed commands still owe to other ranges: the rest of a logged batch, and the rows of
// views. It is part of the replicated state.
type outbox struct {
	batches map[partition.Micros]*peerpb.OutboxBatch
	bytes   int
}

func (o *outbox) add(batch *peerpb.OutboxBatch) {
	if o.batches == nil {
		o.batches = map[partition.Micros]*peerpb.OutboxBatch{}
	}
	o.batches[partition.Micros(batch.Time)] = batch
	o.bytes += batch.SizeVT()
}

func (o *outbox) remove(id partition.Micros) {
	o.bytes -= o.batches[id].SizeVT()
	delete(o.batches, id)
}

// holdsThrough reports whether a batch of this time, or an earlier one, has yet to be delivered.
func (o *outbox) holdsThrough(time partition.Micros) bool {
	for id := range o.batches {
		if id <= time {
			return true
		}
	}
	return false
}

// owe adds a copy of an encoded mutation to what the command leaves in the outbox.
func (r *Replica) owe(table *schema.Table, t token.Token, encoded []byte, asOf partition.Micros) {
	r.scratch.owed = append(r.scratch.owed, &peerpb.OutboxItem{
		Token: int64(t), Mutation: bytes.Clone(encoded), Time: int64(asOf), View: table.IsView(),
	})
}

// commitOwed ends a command that succeeded. Its answer waits for what it owes.
func (r *Replica) commitOwed() *result {
	if len(r.scratch.owed) == 0 {
		return nil
	}
	r.state.outbox.add(&peerpb.OutboxBatch{Time: int64(r.state.time), Items: r.scratch.owed})
	if slices.ContainsFunc(r.scratch.owed, isLogged) {
		r.loggedBatches++
	}
	r.scratch.owed = nil
	return &result{batch: r.state.time}
}

// applyDelivery applies the items of other ranges' outboxes, each as of its own time, so that a second delivery
// writes the same cells. Those that a split has since taken elsewhere go on through this range's outbox.
func (r *Replica) applyDelivery(items []byte) *result {
	var outcome *result
	for len(items) > 0 && !r.failed.Load() {
		r.scratch.mutations, r.scratch.tables = r.scratch.mutations[:0], r.scratch.tables[:0]
		asOf, encoded := command.CutDeliver(items)
		mutation := r.scratch.next()
		rest, err := partition.DecodeMutation(encoded, mutation)
		mustDecode(err)
		items = rest
		// A write that follows the batch must get a later timestamp, though this range's clock be behind. And
		// two items may change one row, whose copies in a view need a version each.
		r.state.time = max(r.state.time+1, asOf)
		switch table, refusal := r.state.tables.find(mutation.Table, true); {
		case refusal == tooEarlyResult:
			outcome = refusal
		case refusal != nil:
			r.keepLateItem(mutation.Table.ID, asOf, encoded[:len(encoded)-len(rest)])
		case !r.Span().Contains(mutation.Token):
			r.owe(table, mutation.Token, encoded[:len(encoded)-len(rest)], asOf)
		default:
			r.scratch.keep(table)
			if refusal := r.applyMutations(asOf, math.MaxInt); refusal != nil {
				outcome = refusal
			}
		}
	}
	if r.failed.Load() {
		return unknownResult
	}
	// What the other items owe stays owed, even if all are sent again.
	if owed := r.commitOwed(); outcome == nil {
		return owed
	}
	return outcome
}
