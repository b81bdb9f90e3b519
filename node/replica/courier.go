package replica

import (
	"cmp"
	"sync"
	"time"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
)

const (
	// Delivered batches leave the outbox together, in one command.
	tidyEvery = 100 * time.Millisecond
	// A write is committed whether or not its views have it, so its answer waits no longer than this for them.
	// That leaves time for the answer to reach a coordinator that gives up after 1.8 s.
	viewPatience = time.Second
	// A new leader that inherits a full outbox must leave room for clients' requests.
	maxRedeliveries = 4096
)

// courier is this replica's own progress in delivering the outbox. A new leader starts over, which is
// harmless, as a second delivery changes nothing.
type courier struct {
	// mu may be taken inside the replica's. It is apart, so that answers need not wait while an entry is applied.
	mu        sync.Mutex
	rounds    map[partition.Micros]*round
	delivered []int64 // not yet proposed for removal
	ticking   bool
	// behind says that the outbox has batches for which maxRedeliveries left no room.
	behind bool
}

// round is one attempt to deliver all of a batch. A failed one is dropped, for Tend to try again.
type round struct {
	replica *Replica
	id      partition.Micros
	began   time.Duration
	// left counts the items under way, and needed those among them that are not a view's.
	left, needed int
	failed       bool
	failure      error // of a needed item
	waiting      []waiter
}

// waiter is a call whose answer waits for a round.
type waiter struct {
	id uint64
	to link.Replier
}

func (c *courier) forget(ids []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		delete(c.rounds, partition.Micros(id))
	}
}

// deliver starts a round for a batch unless there is one, and answers the waiters when it ends.
func (r *Replica) deliver(id partition.Micros, op link.Op, waiting ...waiter) {
	c := &r.courier
	r.mu.Lock()
	c.mu.Lock()
	batch, current := r.state.outbox.batches[id], c.rounds[id]
	r.mu.Unlock()
	switch {
	case batch == nil || current != nil && current.left == 0:
		c.mu.Unlock()
		answer(waiting, nil)
		return
	case current != nil:
		current.waiting = append(current.waiting, waiting...)
		c.mu.Unlock()
		return
	}
	current = &round{replica: r, id: id, began: r.config.Host.Uptime(), left: len(batch.Items), waiting: waiting}
	for _, item := range batch.Items {
		if !item.View {
			current.needed++
		}
	}
	if c.rounds == nil {
		c.rounds = map[partition.Micros]*round{}
	}
	if c.rounds[id] = current; !c.ticking {
		c.ticking = true
		time.AfterFunc(tidyEvery, r.tickCourier)
	}
	c.mu.Unlock()
	for _, item := range batch.Items {
		r.config.Post(token.Token(item.Token), op, partition.Micros(item.Time), item.Mutation,
			func(err error) { current.itemDone(item.View, err) })
	}
}

func (current *round) itemDone(isView bool, err error) {
	c := &current.replica.courier
	c.mu.Lock()
	if current.failed = current.failed || err != nil; !isView {
		current.needed, current.failure = current.needed-1, cmp.Or(current.failure, err)
	}
	if current.left--; current.left > 0 {
		c.mu.Unlock()
		return
	}
	waiting := current.waiting
	if current.waiting = nil; current.failed {
		delete(c.rounds, current.id)
	} else {
		c.delivered = append(c.delivered, int64(current.id))
	}
	c.mu.Unlock()
	answer(waiting, current.failure)
}

// answer makes it final that a range has no room. That is said at once, and each of many retries would put another
// copy of the batch into the outbox. Any other failure may be this node's own, which the next leader does not share.
func answer(waiting []waiter, failure error) {
	status, payload := link.OK, []byte(nil)
	switch {
	case failure == nil:
	case cqlerr.From(failure).Code != cqlerr.Overloaded:
		status = link.Unknown
	default:
		status, payload = link.Refused, link.EncodeRefusal(cqlerr.New(cqlerr.WriteTimeout,
			"the batch is committed and will complete, but one part has to wait: %s", cqlerr.From(failure).Message))
	}
	for _, w := range waiting {
		w.to.Reply(w.id, status, payload)
	}
}

// tickCourier runs for as long as there are rounds.
func (r *Replica) tickCourier() {
	c, now := &r.courier, r.config.Host.Uptime()
	var impatient []waiter
	c.mu.Lock()
	for _, current := range c.rounds {
		if current.needed == 0 && current.failure == nil && now-current.began > viewPatience {
			impatient, current.waiting = append(impatient, current.waiting...), nil
		}
	}
	behind := c.behind && len(c.delivered) > 0
	if c.ticking = len(c.rounds) > 0; c.ticking {
		time.AfterFunc(tidyEvery, r.tickCourier)
	}
	c.mu.Unlock()
	answer(impatient, nil)
	if r.removeDelivered(); behind {
		r.config.Wake()
	}
}

func (r *Replica) removeDelivered() {
	c := &r.courier
	c.mu.Lock()
	delivered := c.delivered
	c.delivered = nil
	c.mu.Unlock()
	if len(delivered) == 0 {
		return
	}
	r.Group().Propose(command.New(command.Tidy, &peerpb.Tidy{Delivered: delivered}), func(_ any, err error) {
		if err != nil {
			c.forget(delivered)
		}
	})
}

// redeliver starts a round for the batches that have none: those of an earlier leader, and those that failed.
func (r *Replica) redeliver() {
	var orphans []partition.Micros
	c := &r.courier
	r.mu.Lock()
	c.mu.Lock()
	underWay := 0
	for _, current := range c.rounds {
		underWay += min(current.left, 1)
	}
	c.behind = false
	for id := range r.state.outbox.batches {
		if c.rounds[id] != nil {
			continue
		}
		if c.behind = underWay+len(orphans) >= maxRedeliveries; c.behind {
			break
		}
		orphans = append(orphans, id)
	}
	c.mu.Unlock()
	r.mu.Unlock()
	for _, id := range orphans {
		r.deliver(id, link.Propose)
	}
}
