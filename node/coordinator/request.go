package coordinator

import (
	"context"
	"sync"
	"time"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
)

const (
	// The Java driver gives up after 2 s. An answer from us says more than its own timeout.
	requestTimeout = 1800 * time.Millisecond
	// A schema change syncs several files in turn, and nobody retries one that timed out.
	schemaTimeout = 8 * time.Second
	// A lost majority is reported after this long, which rides out a peer that is only reconnecting.
	unavailableAfter = 250 * time.Millisecond
	// With a majority alive, a read at ONE waits this long for a leader before it risks a stale answer.
	staleAfter = 600 * time.Millisecond
	sweepEvery = 10 * time.Millisecond
)

// request is one call to one group, through all its attempts.
type request struct {
	route       *route
	op          link.Op
	payload     []byte
	consistency partition.Consistency
	began       time.Duration
	timeout     time.Duration

	target   raftgroup.NodeID // of the attempt under way, or "" between attempts
	attempts int
	last     link.Status
	// unknown means that some attempt may have been applied.
	unknown bool
	// mayBeStale allows a follower read to fall back on link.ReadStale.
	mayBeStale bool
	// prefersLeader sends a follower read to the leader, if one is known.
	prefersLeader bool
	// notAfter, unless zero, is a deadline that the client chose, and that therefore never moves.
	notAfter partition.Micros

	// One of these takes the answer.
	writeKind partition.WriteKind
	onWrite   func(partition.Outcome, error)
	onRead    func(partition.Page, error)
	onPayload func([]byte, error)
}

var requests = sync.Pool{New: func() any { return new(request) }}

func (c *Coordinator) newRequest(to *route, op link.Op, payload []byte, consistency partition.Consistency) *request {
	r := requests.Get().(*request)
	*r = request{route: to, op: op, payload: payload, consistency: consistency, began: c.clock(), timeout: requestTimeout}
	return r
}

func needsAll(level partition.Consistency) bool {
	return level == partition.All || level == partition.Three
}

// attempt sends r to the best replica, or leaves it for the sweeper if there is none.
func (c *Coordinator) attempt(r *request) {
	routes := c.table.Load()
	if r.route.table != routes {
		r.route = routes.current(r.route)
	}
	if needsAll(r.consistency) && !r.unknown && c.alive(r.route) < len(r.route.replicas) {
		c.giveUp(r)
		return
	}
	target, op := c.choose(r)
	r.target = target
	r.attempts++
	// r belongs to the table once it is added.
	call, local := link.Call{Group: r.route.group, Op: op, Payload: r.payload}, r.route.local
	var open bool
	switch call.ID, open = c.pending.add(r); {
	case !open:
		c.giveUp(r)
	case target == c.config.Self && local != nil:
		local.Serve(call, c)
	case target != "":
		routes.send(target, call, c)
	}
}

// choose picks the replica and the operation for r's next attempt.
func (c *Coordinator) choose(r *request) (raftgroup.NodeID, link.Op) {
	local := r.route.local != nil
	switch {
	case r.op.NeedsLeader():
	case c.settlesForStale(r):
		if local && r.attempts%2 == 0 { // the local replica may not have caught up
			return c.config.Self, link.ReadStale
		}
		return c.guess(r.route), link.ReadStale
	case local && r.attempts == 0 && (!r.prefersLeader || c.leader(r.route) == ""):
		return c.config.Self, r.op
	}
	return c.leader(r.route), r.op
}

func (c *Coordinator) settlesForStale(r *request) bool {
	return r.mayBeStale && r.attempts > 0 && (c.clock()-r.began > staleAfter || c.alive(r.route) < r.route.majority())
}

// Reply takes the answer to an attempt.
func (c *Coordinator) Reply(id uint64, status link.Status, payload []byte) {
	r := c.pending.take(id)
	if r == nil {
		return
	}
	r.last = status
	switch status {
	case link.OK:
		r.finish(payload, nil)
		return
	case link.Refused:
		c.fail(r, r.refusal(payload))
		return
	case link.Stale:
		// Planning again is of use only once this node has the newer table.
		if c.config.Schema().Version >= schema.Version(link.DecodeNumber(payload)) {
			c.fail(r, partition.ErrStaleSchema)
			return
		}
	case link.Expired:
		if r.notAfter != 0 && !r.unknown {
			r.finish(nil, outsideWindow(r, partition.Micros(link.DecodeNumber(payload))))
			return
		}
		// This node's clock is off. A new deadline could outlive the record of an attempt that applied.
		if r.unknown {
			c.giveUp(r)
			return
		}
		r.payload = command.WithDeadline(r.payload, partition.Micros(link.DecodeNumber(payload))+rememberMicros)
	case link.Moved:
		c.moved(r, payload)
		return
	case link.Redirect:
		r.route.redirect(r.target, raftgroup.NodeID(payload))
	case link.Unknown:
		r.unknown = true
	}
	if r.attempts == 1 && status != link.Busy {
		c.attempt(r)
		return
	}
	c.park(r)
}

// park leaves r for the next sweep.
func (c *Coordinator) park(r *request) {
	r.target = ""
	if _, open := c.pending.add(r); !open {
		c.giveUp(r)
	}
}

// abandon gives up the attempts at a node whose link broke.
func (c *Coordinator) abandon(node raftgroup.NodeID) {
	for _, r := range c.pending.takeAll(func(r *request) bool { return r.target == node }) {
		r.unknown = true
		c.park(r)
	}
}

func (c *Coordinator) sweepUntil(ctx context.Context) {
	for ctx.Err() == nil {
		if c.pending.rest() {
			select {
			case <-c.pending.wake:
			case <-ctx.Done():
			}
		}
		time.Sleep(sweepEvery)
		c.sweep(c.clock())
	}
	c.pending.close()
	c.sweep(c.clock() + 2*schemaTimeout)
}

func (c *Coordinator) sweep(now time.Duration) {
	for _, r := range c.pending.takeAll(func(r *request) bool { return c.isStuck(r, now-r.began) }) {
		r.unknown = r.unknown || r.target != ""
		waited := now - r.began
		hopeless := waited > unavailableAfter && !r.unknown && !r.mayBeStale && c.alive(r.route) < r.route.majority()
		if waited > r.timeout || hopeless {
			c.giveUp(r)
		} else {
			c.attempt(r)
		}
	}
}

// isStuck reports whether waiting any longer for r's attempt is of no use. A local replica always answers
// when it loses its leader, but a paused or cut-off node answers nothing.
func (c *Coordinator) isStuck(r *request, waited time.Duration) bool {
	switch {
	case r.target == "" || waited > r.timeout:
		return true
	case waited < sweepEvery || r.target == c.config.Self:
		return false
	case !c.reachable(r.target):
		return true
	}
	leader := c.leader(c.table.Load().current(r.route))
	return r.op.NeedsLeader() && leader != "" && leader != r.target
}
