package replica

import (
	"encoding/binary"

	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
)

// result is what a command came to. The nil result is a plain success, which needs no allocation.
type result struct {
	status  link.Status
	payload []byte
	// batch, if set, names the outbox batch whose delivery the answer waits for.
	batch partition.Micros
}

// results remembers what commands came to until their deadlines, after which the range refuses them. So a
// command that is sent twice applies once.
type results struct {
	// seen has a bit for each id. A coordinator counts its ids up, so recent ones share a few words, which stay in
	// the processor's cache.
	seen map[command.RequestID]uint64
	// others has the results that are not a plain success.
	others map[command.RequestID]*result
	// order is by arrival, which is close enough to the order of deadlines.
	order []remembered
	// bytes estimates the memory that they take, the same on every replica.
	bytes int
}

type remembered struct {
	id       command.RequestID
	deadline partition.Micros
}

func (r *result) bytes() int {
	const entryBytes = 80 // in the map and in the order, with their spare room
	if r == nil {
		return entryBytes
	}
	return entryBytes + len(r.payload)
}

// placeOf returns an id's key in seen, and its bit there.
func placeOf(id command.RequestID) (word command.RequestID, bit uint64) {
	last := &id[len(id)-1]
	bit, *last = 1<<(*last%64), *last/64
	return id, bit
}

func (rs *results) find(id command.RequestID) (_ *result, seen bool) {
	if word, bit := placeOf(id); rs.seen[word]&bit == 0 {
		return nil, false
	}
	return rs.others[id], true
}

func (rs *results) add(id command.RequestID, deadline partition.Micros, r *result) {
	if rs.seen == nil {
		rs.seen, rs.others = map[command.RequestID]uint64{}, map[command.RequestID]*result{}
	}
	word, bit := placeOf(id)
	if rs.seen[word] |= bit; r != nil {
		rs.others[id] = r
	}
	rs.bytes += r.bytes()
	rs.order = append(rs.order, remembered{id, deadline})
}

func (rs *results) forgetBefore(now partition.Micros) {
	for ; len(rs.order) > 0 && rs.order[0].deadline < now; rs.order = rs.order[1:] {
		id := rs.order[0].id
		rs.bytes -= rs.others[id].bytes()
		delete(rs.others, id)
		word, bit := placeOf(id)
		if left := rs.seen[word] &^ bit; left != 0 {
			rs.seen[word] = left
		} else {
			delete(rs.seen, word)
		}
	}
	if len(rs.order) == 0 {
		*rs = results{} // a map never shrinks
	}
}

// Each result is stored as
//
//	| request id: 16 | deadline: 8 | batch: 8 | status: 1 | payload length: 4 | payload |
const resultHeaderBytes = 37

func (rs *results) encode() []byte {
	encoded := make([]byte, 0, len(rs.order)*resultHeaderBytes)
	for _, entry := range rs.order {
		var r result
		if known := rs.others[entry.id]; known != nil {
			r = *known
		}
		encoded = binary.LittleEndian.AppendUint64(append(encoded, entry.id[:]...), uint64(entry.deadline))
		encoded = append(binary.LittleEndian.AppendUint64(encoded, uint64(r.batch)), byte(r.status))
		encoded = append(binary.LittleEndian.AppendUint32(encoded, uint32(len(r.payload))), r.payload...)
	}
	return encoded
}

func decodeResults(encoded []byte) (rs results) {
	for len(encoded) > 0 {
		end := resultHeaderBytes + int(binary.LittleEndian.Uint32(encoded[33:]))
		rs.add(command.RequestID(encoded), partition.Micros(binary.LittleEndian.Uint64(encoded[16:])), &result{
			batch:   partition.Micros(binary.LittleEndian.Uint64(encoded[24:])),
			status:  link.Status(encoded[32]),
			payload: encoded[resultHeaderBytes:end],
		})
		encoded = encoded[end:]
	}
	return rs
}
