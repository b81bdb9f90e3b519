package coordinator

import (
	"sync"

	"flotilla/api/gather"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
)

// Half a log entry, so that clients' writes travel beside a parcel rather than behind it.
const maxParcelBytes = 256 << 10

// post gathers the outbox items of all this node's ranges, so that a range gets those for it in one command.
type post struct {
	mu      sync.Mutex
	items   []postedItem
	sending bool
}

type postedItem struct {
	token    token.Token
	op       link.Op
	asOf     partition.Micros
	mutation []byte
	done     func(error)
}

type parcelAddress struct {
	to *route
	op link.Op
}

type parcel struct {
	items []*postedItem
	bytes int
}

// Post commits an outbox item, as of a time, in the range that holds t. op is link.Propose or link.ProposeToAll.
func (c *Coordinator) Post(t token.Token, op link.Op, asOf partition.Micros, mutation []byte, done func(error)) {
	p := &c.post
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.items = append(p.items, postedItem{t, op, asOf, mutation, done}); !p.sending {
		p.sending = true
		go c.sendParcels()
	}
}

func (p *post) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.items)
}

func (c *Coordinator) sendParcels() {
	p := &c.post
	gather.While(p.size)
	p.mu.Lock()
	items := p.items
	p.items, p.sending = make([]postedItem, 0, min(len(items), 64)), false
	p.mu.Unlock()

	parcels := map[parcelAddress]parcel{}
	for i := range items {
		item := &items[i]
		address := parcelAddress{c.routeOf(item.token), item.op}
		open := parcels[address]
		if open.bytes > 0 && open.bytes+len(item.mutation) > maxParcelBytes {
			c.sendParcel(open)
			open = parcel{}
		}
		parcels[address] = parcel{append(open.items, item), open.bytes + len(item.mutation)}
	}
	for _, full := range parcels {
		c.sendParcel(full)
	}
}

func (c *Coordinator) sendParcel(full parcel) {
	delivery := command.NewDeliver(len(full.items), full.bytes)
	for _, item := range full.items {
		delivery = command.AppendDeliver(delivery, item.asOf, item.mutation)
	}
	c.Deliver(full.items[0].token, full.items[0].op, delivery, func(_ []byte, err error) {
		for _, item := range full.items {
			item.done(err)
		}
	})
}
