package raftgroup

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"flotilla/api/gather"
	"flotilla/api/raftpb"
)

// Beats, votes and reads wait for the batch before them, so one batch takes no more entries than this, or one append.
const maxBatchBytes = 2 << 20

// refused stands for every request that got no answer from a replica.
var refused = &raftpb.Reply{}

type batchStream interface {
	Send(*raftpb.Batch) error
	Recv() (*raftpb.Batch, error)
}

// link is one stream to a peer, with the calls in flight on it. Its queues need no bound of their own: a group
// has one append and a few small requests in flight for each peer, and a link that falls silent is closed.
type link struct {
	peer   *peer
	stream batchStream
	ctx    context.Context
	cancel context.CancelFunc
	heard  atomic.Int64 // tick of the last batch received
	wake   gather.Signal

	mu      sync.Mutex
	next    *raftpb.Batch
	appends []*raftpb.Request
	lastID  uint64
	calls   map[uint64]func(*raftpb.Reply) // nil once closed
}

func newLink(ctx context.Context, p *peer, stream batchStream) *link {
	l := &link{
		peer:   p,
		stream: stream,
		wake:   gather.NewSignal(),
		next:   &raftpb.Batch{},
		calls:  map[uint64]func(*raftpb.Reply){},
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	l.heard.Store(p.host.ticks.Load())
	return l
}

func (l *link) call(request *raftpb.Request, done func(*raftpb.Reply)) {
	l.mu.Lock()
	if l.calls == nil {
		l.mu.Unlock()
		done(refused)
		return
	}
	l.lastID++
	request.Id = l.lastID
	l.calls[request.Id] = done
	if len(request.Entries) > 0 {
		l.appends = append(l.appends, request)
	} else {
		l.next.Requests = append(l.next.Requests, request)
	}
	l.mu.Unlock()
	l.wake.Notify()
}

func (l *link) reply(reply *raftpb.Reply) {
	l.mu.Lock()
	l.next.Replies = append(l.next.Replies, reply)
	l.mu.Unlock()
	l.wake.Notify()
}

func (l *link) sendBeat(beat *raftpb.Beat) {
	l.mu.Lock()
	l.next.Beat = beat
	l.mu.Unlock()
	l.wake.Notify()
}

func (l *link) queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.next.Requests) + len(l.next.Replies) + len(l.appends)
}

func (l *link) send() {
	defer l.cancel()
	batch := &raftpb.Batch{}
	for {
		select {
		case <-l.wake:
		case <-l.ctx.Done():
			return
		}
		gather.While(l.queued)
		batch = l.take(batch)
		if l.stream.Send(batch) != nil {
			return
		}
		clear(batch.Requests)
		clear(batch.Replies)
		batch.Requests, batch.Replies, batch.Beat = batch.Requests[:0], batch.Replies[:0], nil
	}
}

// take returns what is waiting, in exchange for an empty batch.
func (l *link) take(empty *raftpb.Batch) *raftpb.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.wake:
	default:
	}
	batch := l.next
	l.next = empty
	taken := 0
	for bytes := 0; taken < len(l.appends); taken++ {
		for _, entry := range l.appends[taken].Entries {
			bytes += len(entry.Data)
		}
		if bytes > maxBatchBytes && taken > 0 {
			l.wake.Notify()
			break
		}
	}
	batch.Requests = append(batch.Requests, l.appends[:taken]...)
	l.appends = slices.Delete(l.appends, 0, taken)
	return batch
}

// receive never waits for a group, so that one cannot hold up the others.
func (l *link) receive() {
	defer l.cancel()
	host := l.peer.host
	for {
		batch, err := l.stream.Recv()
		if err != nil || l.ctx.Err() != nil {
			return
		}
		l.heard.Store(host.ticks.Load())
		for _, request := range batch.Requests {
			call := incoming{l, request}
			if g := host.group(GroupID(request.Group)); g != nil {
				g.answer(call)
			} else {
				call.refuse()
			}
		}
		for _, reply := range batch.Replies {
			l.mu.Lock()
			done := l.calls[reply.Id]
			delete(l.calls, reply.Id)
			l.mu.Unlock()
			if done != nil {
				done(reply)
			}
		}
		if batch.Beat != nil {
			host.hearBeat(l.peer, batch.Beat)
		}
	}
}

func (l *link) close() {
	l.mu.Lock()
	calls := l.calls
	l.calls = nil
	l.mu.Unlock()
	for _, done := range calls {
		done(refused)
	}
}

// incoming is a request that awaits its reply. The reply takes the same link, as ids mean nothing on another.
type incoming struct {
	link *link
	*raftpb.Request
}

func (c incoming) reply(term uint64, ok bool, index uint64) {
	c.link.reply(&raftpb.Reply{Id: c.Id, Term: term, Ok: ok, Index: index})
}

func (c incoming) refuse() { c.reply(0, false, 0) }
