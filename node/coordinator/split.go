package coordinator

import (
	"bytes"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// split is one that a replica has told of. Requests follow it at once, and so do not wait for the metadata group.
type split struct {
	parent raftgroup.GroupID
	child  *peerpb.ChildRange
}

// divide returns ranges with the split made, or nil if it does not follow on what they show.
func (s split) divide(ranges []*peerpb.Range) []*peerpb.Range {
	i := slices.IndexFunc(ranges, func(r *peerpb.Range) bool { return r.Id == uint64(s.parent) })
	if i < 0 {
		return nil
	}
	parent := ranges[i]
	rest, ok := ring.Rest(ring.Span(parent), s.child)
	if !ok {
		return nil
	}
	halves := []*peerpb.Range{
		{Id: s.child.Id, Start: s.child.Start, End: s.child.End, Replicas: parent.Replicas},
		{Id: parent.Id, Start: int64(rest.Start), End: int64(rest.End), Replicas: parent.Replicas, Learners: parent.Learners},
	}
	ring.SortRanges(halves)
	return slices.Concat(ranges[:i], halves, ranges[i+1:])
}

// LearnSplit makes requests follow a committed split that the layout may not show yet.
func (c *Coordinator) LearnSplit(parent raftgroup.GroupID, child *peerpb.ChildRange) {
	c.routing.Lock()
	defer c.routing.Unlock()
	if r := c.table.Load().byGroup[parent]; r != nil {
		if _, follows := ring.Rest(r.span, child); follows {
			c.splits = append(c.splits, split{parent, child})
			c.route()
		}
	}
}

// learn takes what a range has said of its last child, which is nothing if it has had none.
func (c *Coordinator) learn(parent raftgroup.GroupID, encoded []byte) {
	if child := new(peerpb.ChildRange); len(encoded) > 0 && child.UnmarshalVT(encoded) == nil {
		c.LearnSplit(parent, child)
	}
}

// rangesWithSplits returns the layout's ranges with the splits that it lacks, and forgets the others.
func (c *Coordinator) rangesWithSplits() []*peerpb.Range {
	ranges := c.layout.Ranges
	c.splits = slices.DeleteFunc(c.splits, func(s split) bool {
		divided := s.divide(ranges)
		if divided != nil {
			ranges = divided
		}
		return divided == nil
	})
	return ranges
}

// reroute follows a split that has turned r away. It reports false, and leaves r alone, if it knows of no better range.
func (c *Coordinator) reroute(r *request) bool {
	switch {
	case r.onRead != nil:
		return c.rerouteRead(r)
	case r.onWrite != nil:
		return c.rerouteWrite(r)
	}
	return false
}

func (c *Coordinator) moveTo(r *request, to *route) bool {
	if to.group == r.route.group {
		return false
	}
	r.route, r.attempts = to, 0
	c.attempt(r)
	return true
}

func (c *Coordinator) rerouteRead(r *request) bool {
	read := new(partition.Read)
	if _, err := partition.DecodeRead(r.payload, read); err != nil {
		return false
	}
	if read.Key != nil {
		return c.moveTo(r, c.routeOf(read.Token))
	}
	if to := c.routeOf(read.Span.Start + 1); to.span.Contains(read.Span.End) {
		return c.moveTo(r, to)
	}
	c.scan(read, r.onRead)
	return true
}

// rerouteWrite keeps the request id. Both halves of a range remember what it applied before the split, and neither
// applies a command that is not wholly its own, so each mutation is still applied once.
func (c *Coordinator) rerouteWrite(r *request) bool {
	_, body := command.Open(r.payload)
	header, mutations := command.CutHeader(body)
	parts, routes := map[*route][]byte{}, c.table.Load()
	var to *route
	var mutation partition.Mutation
	for encoded := mutations; len(encoded) > 0; {
		rest, err := partition.DecodeMutation(encoded, &mutation)
		if err != nil {
			return false
		}
		to = routes.routeOf(mutation.Token)
		parts[to], encoded = append(parts[to], encoded[:len(encoded)-len(rest)]...), rest
	}
	switch {
	case len(parts) == 1:
		return c.moveTo(r, to)
	case r.writeKind == partition.LoggedBatch:
		header.Flags |= command.Logged
		r.payload = append(command.AppendHeader(nil, header), mutations...)
		c.attempt(r)
		return true
	}
	header.Flags |= command.Partial
	partDone := joinParts(len(parts), r.consistency, r.writeKind, r.onWrite)
	for to, encoded := range parts {
		part := *r
		part.route, part.attempts, part.onWrite = to, 0, partDone
		part.payload = append(command.AppendHeader(nil, header), encoded...)
		c.attempt(&part)
	}
	return true
}

// scan reads a span that may have come to cross ranges since it was cut. It goes on into the next range until one
// ends the page, as a position cannot name the end of a range.
func (c *Coordinator) scan(read *partition.Read, done func(partition.Page, error)) {
	first := read.Span.End
	if !read.Span.Empty() {
		first = read.Span.Start + 1
	}
	if read.After != nil {
		first = min(max(first, token.Of(read.After.Key)), read.Span.End)
	}
	to, head := c.routeOf(first), *read
	if head.Span = read.Span.Intersect(to.span); head.Span.End == read.Span.End {
		c.readFrom(to, &head, done)
		return
	}
	c.readFrom(to, &head, func(page partition.Page, err error) {
		if err != nil || page.Next != nil {
			done(page, err)
			return
		}
		rows, rest := bytes.Clone(page.Rows), *read
		rest.Span.Start, rest.After, rest.Limit = head.Span.End, nil, max(read.Limit-page.Count, 0)
		c.scan(&rest, func(more partition.Page, err error) {
			more.Rows, more.Count = append(rows, more.Rows...), page.Count+more.Count
			done(more, err)
		})
	})
}

// moved handles the answer of a range that no longer holds all of r's tokens.
func (c *Coordinator) moved(r *request, lastChild []byte) {
	c.learn(r.route.group, lastChild)
	if r.last = link.Redirect; !c.reroute(r) {
		c.park(r)
	}
}
