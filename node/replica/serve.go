package replica

import (
	"errors"
	"sync"
	"time"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
	"flotilla/node/link"
)

// A full page fits in a pooled buffer. Only a single row can be larger, and would pin its memory.
const maxPooledBytes = 4 << 20

// Its coordinator has given up a read that has waited this long, so it would only delay those that still count.
const abandonedAfter = 2 * time.Second

// task is one call that waits for the Raft group. Its callbacks are bound once, so a call allocates none.
type task struct {
	replica *Replica
	call    link.Call
	to      link.Replier
	arrived time.Duration

	read        partition.Read
	onApplied   func(any, error)
	onConfirmed func(error)
}

var tasks sync.Pool

// pageBuffers are held only while a read runs: thousands of tasks may wait, and each must stay small.
type pageBuffers struct{ rows, reply []byte }

var pagePool = sync.Pool{New: func() any { return new(pageBuffers) }}

func (b *pageBuffers) release() {
	if cap(b.rows) <= maxPooledBytes {
		pagePool.Put(b)
	}
}

func (r *Replica) newTask(call link.Call, to link.Replier) *task {
	t, _ := tasks.Get().(*task)
	if t == nil {
		t = new(task)
		t.onApplied, t.onConfirmed = t.applied, t.confirmed
	}
	t.replica, t.call, t.to, t.arrived = r, call, to, r.config.Host.Uptime()
	return t
}

func (t *task) finish(status link.Status, payload []byte) {
	t.to.Reply(t.call.ID, status, payload)
	t.release()
}

func (t *task) release() {
	t.call.Payload, t.to = nil, nil
	tasks.Put(t)
}

// Serve implements link.Server.
func (r *Replica) Serve(call link.Call, to link.Replier) {
	group := r.Group()
	if r.failed.Load() || call.Op.NeedsLeader() && !r.leads() {
		to.Reply(call.ID, link.Redirect, []byte(group.Leader()))
		return
	}
	switch t := r.newTask(call, to); call.Op {
	case link.Propose, link.ProposeToAll:
		if err := group.CheckRoom(call.Op == link.ProposeToAll); err != nil && addsRows(call.Payload) {
			t.finish(link.Failure(group, err))
			return
		}
		if r.rows.Backlogged() || r.holdsBack(call.Payload) {
			t.finish(link.Busy, nil)
			return
		}
		group.Propose(call.Payload, t.onApplied)
	case link.ReadAtLeader:
		group.ReadIndex(t.onConfirmed)
	case link.ReadAtFollower:
		t.readAtFollower()
	case link.ReadStale:
		if !group.CaughtUp() {
			t.finish(link.Redirect, nil)
			return
		}
		t.confirmed(nil)
	case link.AwaitTables:
		if r.tables.Load().version < schema.Version(link.DecodeNumber(call.Payload)) {
			t.finish(link.Redirect, []byte(r.config.Self))
			return
		}
		t.finish(link.OK, r.lastChild())
	case link.ViewWork:
		t.finish(r.viewWorkLeft(call.Payload))
	default:
		t.finish(link.Refused, link.EncodeRefusal(errors.New("a newer node asked for an operation that this one lacks")))
	}
}

func addsRows(encoded []byte) bool {
	kind, _ := command.Open(encoded)
	return kind == command.Write || kind == command.Deliver
}

func (t *task) applied(value any, err error) {
	r := t.replica
	outcome, _ := value.(*result)
	switch {
	case err != nil:
		t.finish(link.Failure(r.Group(), err))
	case t.call.Op == link.ProposeToAll && (outcome == nil || outcome.status == link.OK):
		r.Group().WaitReplicated(r.applied.Load(), func(err error) {
			if err != nil {
				outcome = unknownResult
			}
			t.answer(outcome)
		})
	default:
		t.answer(outcome)
	}
}

func (t *task) answer(outcome *result) {
	switch {
	case outcome == nil:
		t.finish(link.OK, nil)
	case outcome.batch != 0:
		t.replica.deliver(outcome.batch, t.call.Op, waiter{t.call.ID, t.to})
		t.release()
	default:
		t.finish(outcome.status, outcome.payload)
	}
}

func (t *task) readAtFollower() {
	r := t.replica
	if r.config.Staleness == 0 {
		r.Group().ReadIndex(t.onConfirmed)
		return
	}
	began := time.Since(r.opened)
	if confirmed := time.Duration(r.confirmed.Load()); confirmed != 0 && began-confirmed < r.config.Staleness {
		t.confirmed(nil)
		return
	}
	r.Group().ReadIndex(func(err error) {
		if err == nil {
			r.confirmed.Store(int64(began))
		}
		t.confirmed(err)
	})
}

// confirmed runs a read once the replica is as fresh as the call asks.
func (t *task) confirmed(err error) {
	if err != nil {
		t.finish(link.Failure(t.replica.Group(), err))
		return
	}
	if _, err := partition.DecodeRead(t.call.Payload, &t.read); err != nil {
		t.finish(link.Refused, link.EncodeRefusal(err))
		return
	}
	// Other reads wait behind this goroutine, so one that may examine many rows goes to another.
	if t.read.Key == nil || len(t.read.Filters) > 0 || len(t.read.Folds) > 0 || t.read.Nearest != nil {
		longReads.add(t)
		return
	}
	t.runRead()
}

func (t *task) runRead() {
	r := t.replica
	if r.config.Host.Uptime()-t.arrived > abandonedAfter {
		t.finish(link.Busy, nil)
		return
	}
	table, refusal := r.tables.Load().find(t.read.Table, false)
	if refusal != nil {
		t.finish(refusal.status, refusal.payload)
		return
	}
	// A cell that a command has already seen expire must not come back.
	now := partition.Micros(max(r.config.Host.Now().UnixMicro(), r.time.Load()))
	b := pagePool.Get().(*pageBuffers)
	defer b.release()
	page, err := r.rows.Read(table, &t.read, now, b.rows)
	// Only now, and in this order, as a split or a snapshot may have come during the wait or the read.
	if sound := !r.failed.Load(); sound && !r.holdsRead(&t.read) {
		t.finish(link.Moved, r.lastChild())
	} else if err == nil && sound {
		b.rows, b.reply = page.Rows, partition.AppendPage(b.reply[:0], &page)
		t.finish(link.OK, b.reply)
	} else if refusal, ok := errors.AsType[*cqlerr.Error](err); ok && sound {
		t.finish(link.Refused, link.EncodeRefusal(refusal))
	} else {
		t.finish(link.Redirect, nil) // the file is damaged or closed, and another replica's is not
	}
}
