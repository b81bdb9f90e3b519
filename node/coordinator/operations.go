package coordinator

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/node/command"
	"flotilla/node/link"
)

// A range remembers a result this long: past the last retry, with a second to spare for clocks.
const rememberMicros = partition.Micros(requestTimeout/1000) + 1_000_000

// Payloads are encoded here and then copied, which allocates once instead of at each growth.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Read implements cluster.Partitions.
func (c *Coordinator) Read(read *partition.Read, done func(partition.Page, error)) {
	if read.Key == nil {
		c.scan(read, done)
	} else {
		c.readFrom(c.routeOf(read.Token), read, done)
	}
}

func (c *Coordinator) readFrom(to *route, read *partition.Read, done func(partition.Page, error)) {
	buffer := scratch.Get().(*[]byte)
	*buffer = partition.AppendRead((*buffer)[:0], read)
	r := c.newRequest(to, link.ReadAtLeader, bytes.Clone(*buffer), read.Consistency)
	scratch.Put(buffer)
	r.onRead = done
	if read.Consistency == partition.One || read.Consistency == partition.LocalOne {
		// With one replica declared, ONE is consistent in Cassandra, and applications rely on that.
		table := c.config.Schema().TableByID(read.Table.ID)
		r.op, r.mayBeStale = link.ReadAtFollower, table != nil && table.Replicas > 1
		// A search by vector reads much of an index, which then needs to be in only one node's caches.
		r.prefersLeader = read.Nearest != nil && read.Key == nil
	}
	c.attempt(r)
}

// Write implements cluster.Partitions.
func (c *Coordinator) Write(write *partition.Write, done func(partition.Outcome, error)) {
	if len(write.Mutations) == 0 {
		done(partition.Outcome{}, nil)
		return
	}
	routes := c.table.Load()
	first := routes.routeOf(write.Mutations[0].Token)
	for i := 1; i < len(write.Mutations); i++ {
		switch {
		case routes.routeOf(write.Mutations[i].Token) == first:
		case write.Kind == partition.LoggedBatch:
			c.propose(c.batchOrigin(write), write, write.Mutations, command.Logged, done)
			return
		default:
			c.writeInParts(write, done)
			return
		}
	}
	c.propose(first, write, write.Mutations, 0, done)
}

// batchOrigin picks the range whose outbox carries a logged batch. One that is led here saves a hop.
func (c *Coordinator) batchOrigin(write *partition.Write) (origin *route) {
	for i := range write.Mutations {
		if origin = c.routeOf(write.Mutations[i].Token); c.leader(origin) == c.config.Self {
			break
		}
	}
	return origin
}

func (c *Coordinator) propose(to *route, write *partition.Write, mutations []partition.Mutation,
	flags command.Flags, done func(partition.Outcome, error),
) {
	header := command.Header{Flags: flags}
	if !write.Idempotent() {
		header.Flags |= command.Remembered
		copy(header.ID[:], c.idPrefix[:])
		binary.BigEndian.PutUint64(header.ID[8:], c.idCount.Add(1))
		header.Deadline = partition.Micros(c.config.Network.Now().UnixMicro()) + rememberMicros
	}
	if retry := write.Retry; retry != (partition.Retry{}) {
		header.Flags |= command.Retried
		header.ID, header.Deadline = retry.ID, cmp.Or(retry.NotAfter, header.Deadline)
	}
	buffer := scratch.Get().(*[]byte)
	*buffer = command.AppendHeader((*buffer)[:0], header)
	for i := range mutations {
		*buffer = partition.AppendMutation(*buffer, &mutations[i])
	}
	r := c.newRequest(to, link.Propose, bytes.Clone(*buffer), write.Consistency)
	scratch.Put(buffer)
	if needsAll(write.Consistency) {
		r.op = link.ProposeToAll
	}
	r.writeKind, r.notAfter, r.onWrite = write.Kind, write.Retry.NotAfter, done
	c.attempt(r)
}

// writeInParts sends each range its share of a write that promises nothing across ranges.
func (c *Coordinator) writeInParts(write *partition.Write, done func(partition.Outcome, error)) {
	parts, routes := map[*route][]partition.Mutation{}, c.table.Load()
	for _, mutation := range write.Mutations {
		to := routes.routeOf(mutation.Token)
		parts[to] = append(parts[to], mutation)
	}
	partDone := joinParts(len(parts), write.Consistency, write.Kind, done)
	for to, mutations := range parts {
		c.propose(to, write, mutations, command.Partial, partDone)
	}
}

// joinParts returns the callback for each of a write's parts. The last call answers for the whole.
func joinParts(left int, consistency partition.Consistency, kind partition.WriteKind, done func(partition.Outcome, error),
) func(partition.Outcome, error) {
	var (
		mu      sync.Mutex
		failure error
		applied bool // perhaps, by some part
	)
	return func(_ partition.Outcome, err error) {
		mu.Lock()
		left--
		failure = cmp.Or(failure, err)
		applied = applied || err == nil || cqlerr.From(err).Code == cqlerr.WriteTimeout
		last := left == 0
		mu.Unlock()
		switch {
		case !last:
		case failure != nil && applied:
			done(partition.Outcome{}, partlyApplied(consistency, kind, failure))
		default:
			done(partition.Outcome{}, failure)
		}
	}
}

// Deliver takes a call to the leader of the range that holds t. It may be served twice.
func (c *Coordinator) Deliver(t token.Token, op link.Op, delivery []byte, done func([]byte, error)) {
	c.call(c.routeOf(t), op, delivery, done)
}

// ProposeMetadata commits a command in the metadata group. It may be applied twice.
func (c *Coordinator) ProposeMetadata(command []byte, done func(result []byte, err error)) {
	c.call(c.table.Load().metadata, link.Propose, command, done)
}

// ReachesMetadata reports whether a majority of the metadata group is in reach.
func (c *Coordinator) ReachesMetadata() bool {
	metadata := c.table.Load().metadata
	return c.alive(metadata) >= metadata.majority()
}

// AwaitTables returns once every range has the table descriptors of a catalog version.
func (c *Coordinator) AwaitTables(version schema.Version) (failure error) {
	routes := c.table.Load().routes
	answers := make(chan error, len(routes))
	for _, to := range routes {
		c.call(to, link.AwaitTables, link.EncodeNumber(uint64(version)), func(lastChild []byte, err error) {
			c.learn(to.group, lastChild)
			answers <- err
		})
	}
	for range routes {
		failure = cmp.Or(<-answers, failure)
	}
	if failure == nil && len(c.table.Load().routes) > len(routes) {
		return c.AwaitTables(version) // a child may have left its parent before the change
	}
	return failure
}

func (c *Coordinator) call(to *route, op link.Op, payload []byte, done func([]byte, error)) {
	r := c.newRequest(to, op, payload, partition.Quorum)
	if to.group == MetadataGroup || op == link.AwaitTables {
		r.timeout = schemaTimeout
	}
	r.onPayload = done
	c.attempt(r)
}
