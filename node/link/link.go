// Package link carries calls to the replicas on other nodes, in batches on one long-lived gRPC stream for
// each node. A replica serves a local call through the same Server interface. What a payload means, and
// what to do about a lost reply, is left to the coordinator.
package link

import (
	"encoding/binary"
	"errors"

	"flotilla/cql/cqlerr"
	"flotilla/raftgroup"
)

// Call asks one group's replica to do something.
type Call struct {
	ID    uint64
	Group raftgroup.GroupID
	Op    Op
	// Payload never changes, so the replica may keep it.
	Payload []byte
}

// Op is what a Call asks for.
type Op uint8

// The operations.
const (
	Propose        Op = iota // commit the command in Payload
	ProposeToAll             // the same, answered once every replica has applied it
	ReadAtLeader             // the partition.Read in Payload, on the leader, linearizably
	ReadAtFollower           // the same on any replica, once it has applied all that the leader had committed
	ReadStale                // the same on any replica that has caught up since it started
	AwaitTables              // succeed if the range has the catalog version in Payload, and answer as Moved does
	ViewWork                 // list the views and tables with work left, if the range has the version and span in Payload
)

// NeedsLeader reports whether only a group's leader serves the operation.
func (op Op) NeedsLeader() bool { return op != ReadAtFollower && op != ReadStale }

// Status is how a Call ended. Only OK and Unknown may have changed anything.
type Status uint8

// The statuses, and what their payload holds.
const (
	OK       Status = iota // the operation's result
	Unknown                // nothing
	Refused                // a final error, from EncodeRefusal
	Redirect               // the leader's id, if known: this replica cannot serve the call now
	Busy                   // nothing
	Stale                  // the range's catalog version: the call was planned on an older table
	Expired                // the range's time: the command's deadline is past, or too far ahead
	Moved                  // the range's last peerpb.ChildRange: a split has taken some of the call's tokens
)

// Server serves calls. It must not block, and answers each call once, from any goroutine.
type Server interface {
	Serve(call Call, to Replier)
}

// Replier takes a call's answer. The payload is borrowed.
type Replier interface {
	Reply(id uint64, status Status, payload []byte)
}

// EncodeNumber returns the payload that holds one number.
func EncodeNumber(n uint64) []byte { return binary.AppendUvarint(nil, n) }

// DecodeNumber reverses EncodeNumber.
func DecodeNumber(payload []byte) uint64 {
	n, _ := binary.Uvarint(payload)
	return n
}

// EncodeNumbers returns the payload that holds several numbers.
func EncodeNumbers(numbers ...uint64) (payload []byte) {
	for _, n := range numbers {
		payload = binary.AppendUvarint(payload, n)
	}
	return payload
}

// DecodeNumbers reverses EncodeNumbers.
func DecodeNumbers(payload []byte) (numbers []uint64) {
	for n, size := binary.Uvarint(payload); size > 0; n, size = binary.Uvarint(payload) {
		numbers, payload = append(numbers, n), payload[size:]
	}
	return numbers
}

// EncodeRefusal returns the payload of a Refused call: | code: 2 | message |.
func EncodeRefusal(err error) []byte {
	refusal := cqlerr.From(err)
	return append(binary.BigEndian.AppendUint16(nil, uint16(refusal.Code)), refusal.Message...)
}

// DecodeRefusal reverses EncodeRefusal.
func DecodeRefusal(payload []byte) *cqlerr.Error {
	return &cqlerr.Error{Code: cqlerr.Code(binary.BigEndian.Uint16(payload)), Message: string(payload[2:])}
}

// Failure returns the answer to a call that a Raft group failed with err.
func Failure(group *raftgroup.Group, err error) (Status, []byte) {
	switch {
	case errors.Is(err, raftgroup.ErrUnknown):
		return Unknown, nil
	case errors.Is(err, raftgroup.ErrBusy):
		return Busy, nil
	case errors.Is(err, raftgroup.ErrTooLarge):
		return Refused, EncodeRefusal(cqlerr.Invalidf(
			"the write is larger than %d MiB: split it into several", raftgroup.MaxCommandBytes>>20))
	case errors.Is(err, raftgroup.ErrDiskFull):
		return Refused, EncodeRefusal(cqlerr.New(cqlerr.Overloaded,
			"the write was not applied, as %v: writes resume when space is freed", err))
	}
	return Redirect, []byte(group.Leader())
}
