// Package command encodes what a range's log holds. The coordinator writes these and the replica applies
// them.
//
//	| format: 1 | kind: 1 | body |
//
//	Write:         | flags: 1 | request id: 16 | deadline: 8 | mutations |   (id and deadline if Remembered)
//	Deliver:       | time: 8 | mutation | ...
//	InstallTables: the message of that name
//	Tidy:          the message of that name
//	Hash:          the message of that name
//	ViewStep:      | id of the work: 4 |
//	Split:         the message of that name
package command

import (
	"encoding/binary"
	"fmt"
	"slices"

	"flotilla/cql/partition"
)

const format = 1

// Kind says what a command does.
type Kind uint8

// The kinds of command.
const (
	Write         Kind = iota // applies a client's mutations
	Deliver                   // applies mutations from other ranges' outboxes
	InstallTables             // changes the range's table descriptors
	Tidy                      // forgets delivered batches and long-dropped tables, and moves the rows' clock
	Hash                      // marks where replicas are compared
	ViewStep                  // goes on with a view's build, or with a table's held deletes
	Split                     // gives part of the range to a new one
)

// Flags qualify a Write.
type Flags uint8

// The flags.
const (
	// Remembered makes the range keep the result until the deadline, so that a retry applies nothing.
	Remembered Flags = 1 << iota
	// Logged puts the mutations of other ranges into the outbox.
	Logged
	// Partial marks one range's part of a larger write. Other parts may have applied, so it cannot be planned
	// again, and is accepted on an older version of its table.
	Partial
	// Retried marks a Remembered write whose id is its client's, and whose result is kept for the client's retries.
	Retried
)

// RequestID names a Remembered write.
type RequestID [16]byte

// Header is the start of a Write.
type Header struct {
	Flags    Flags
	ID       RequestID
	Deadline partition.Micros
}

// AppendHeader starts a Write. The mutations follow, each from partition.AppendMutation.
func AppendHeader(dst []byte, header Header) []byte {
	dst = append(dst, format, byte(Write), byte(header.Flags))
	if header.Flags&Remembered != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, header.ID[:]...), uint64(header.Deadline))
	}
	return dst
}

// CutHeader splits the body of a Write into its header and its mutations.
func CutHeader(body []byte) (Header, []byte) {
	header := Header{Flags: Flags(body[0])}
	if header.Flags&Remembered == 0 {
		return header, body[1:]
	}
	header.ID = RequestID(body[1:])
	header.Deadline = partition.Micros(binary.LittleEndian.Uint64(body[17:]))
	return header, body[25:]
}

// WithDeadline returns a copy of a Remembered write with another deadline.
func WithDeadline(write []byte, deadline partition.Micros) []byte {
	_, body := Open(write)
	header, mutations := CutHeader(body)
	header.Deadline = deadline
	return append(AppendHeader(nil, header), mutations...)
}

// NewDeliver starts a Deliver, with room for this many mutations of this size in all.
func NewDeliver(count, bytes int) []byte {
	return append(make([]byte, 0, 2+8*count+bytes), format, byte(Deliver))
}

// AppendDeliver adds to a Deliver an encoded mutation, to be applied as of a time.
func AppendDeliver(dst []byte, asOf partition.Micros, mutation []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(dst, uint64(asOf)), mutation...)
}

// CutDeliver takes the time off the front of what is left of a Deliver's body. Its mutation comes next.
func CutDeliver(body []byte) (asOf partition.Micros, rest []byte) {
	return partition.Micros(binary.LittleEndian.Uint64(body)), body[8:]
}

// NewViewStep returns the command that goes on with the work that has this id.
func NewViewStep(id uint32) []byte {
	return binary.LittleEndian.AppendUint32([]byte{format, byte(ViewStep)}, id)
}

// CutViewStep reverses NewViewStep, given the body.
func CutViewStep(body []byte) uint32 { return binary.LittleEndian.Uint32(body) }

// New returns a command whose body is a message.
func New(kind Kind, message interface{ MarshalVT() ([]byte, error) }) []byte {
	body, err := message.MarshalVT()
	if err != nil {
		panic(fmt.Sprintf("command of kind %d does not marshal: %v", kind, err))
	}
	return slices.Concat([]byte{format, byte(kind)}, body)
}

// Open returns a command's kind and body. Skipping a command would make this replica differ from the others,
// so one from a later release stops the node.
func Open(command []byte) (Kind, []byte) {
	if command[0] != format || Kind(command[1]) > Split {
		panic(fmt.Sprintf("the log holds a command of format %d and kind %d: run a newer Flotilla", command[0], command[1]))
	}
	return Kind(command[1]), command[2:]
}
