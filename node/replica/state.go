package replica

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/cql/partition"
	"flotilla/raftgroup"
)

const stateFormat = 1

// state is everything beside the rows that follows from the log. Each flush stores it whole.
type state struct {
	position   raftgroup.Position
	descriptor *peerpb.RangeDescriptor // replaced, never changed
	// time is that of the last command. Each command gets a later one.
	time    partition.Micros
	tables  *tableSet
	dropped map[uint32]int64 // table id to the time of its drop
	// lateItems has, by dropped table, the outbox items that arrived after the drop, as the body of a Deliver.
	lateItems map[uint32][]byte
	results   results
	retried   results // of writes that carry a client's id
	outbox    outbox
	viewWork  map[uint32]*peerpb.ViewWork // its entries are replaced, never changed
}

func (r *Replica) checkpoint() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	encoded, err := r.state.message().MarshalVT()
	mustDecode(err)
	return encoded
}

// message returns a copy of the state, in an order that is the same on every replica.
func (s *state) message() *peerpb.RangeState {
	stored := &peerpb.RangeState{
		Format:         stateFormat,
		Position:       s.position,
		Range:          s.descriptor,
		Time:           int64(s.time),
		SchemaVersion:  uint64(s.tables.version),
		DroppedTables:  maps.Clone(s.dropped),
		LateItems:      maps.Clone(s.lateItems),
		Results:        s.results.encode(),
		RetriedResults: s.retried.encode(),
		ViewWork:       maps.Clone(s.viewWork),
	}
	for _, id := range slices.Sorted(maps.Keys(s.tables.byID)) {
		stored.Tables = append(stored.Tables, s.tables.byID[id].encoded)
	}
	for _, id := range slices.Sorted(maps.Keys(s.outbox.batches)) {
		stored.Outbox = append(stored.Outbox, s.outbox.batches[id])
	}
	return stored
}

// restore replaces the state with the one in the file.
func (r *Replica) restore() error {
	encoded, stored := r.rows.State(), new(peerpb.RangeState)
	if err := stored.UnmarshalVT(encoded); err != nil {
		return err
	}
	if stored.Format > stateFormat {
		return fmt.Errorf("%s has format %d, which only a newer Flotilla reads", r.config.Path, stored.Format)
	}
	tables, err := new(tableSet).with(stored.SchemaVersion, stored.Tables)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.config.Listed
	r.state = state{
		position:   stored.Position,
		descriptor: cmp.Or(stored.Range, &peerpb.RangeDescriptor{Start: int64(first.Span.Start), End: int64(first.Span.End), Epoch: first.Epoch}),
		time:       partition.Micros(stored.Time),
		tables:     tables,
		dropped:    map[uint32]int64{},
		lateItems:  map[uint32][]byte{},
		viewWork:   map[uint32]*peerpb.ViewWork{},
		results:    decodeResults(stored.Results),
		retried:    decodeResults(stored.RetriedResults),
	}
	maps.Copy(r.state.dropped, stored.DroppedTables)
	maps.Copy(r.state.lateItems, stored.LateItems)
	maps.Copy(r.state.viewWork, stored.ViewWork)
	for _, batch := range stored.Outbox {
		r.state.outbox.add(batch)
	}
	r.publish()
	r.markDurable(encoded)
	return nil
}

func (r *Replica) publish() {
	r.descriptor.Store(r.state.descriptor)
	if r.tables.Swap(r.state.tables) != r.state.tables {
		r.rows.TablesChanged()
	}
	r.time.Store(int64(r.state.time))
	r.applied.Store(r.state.position.Index())
}

func (r *Replica) markDurable(encoded []byte) {
	position := positionOf(encoded)
	r.durable.Store(&position)
}

func positionOf(encoded []byte) raftgroup.Position {
	var stored peerpb.RangeState
	mustDecode(stored.UnmarshalVTUnsafe(encoded))
	return slices.Clone(stored.Position)
}

// mustDecode is for bytes that this program wrote and a checksum has guarded since.
func mustDecode(err error) {
	if err != nil {
		panic(fmt.Sprintf("a range's own state or command is malformed: %v", err))
	}
}
