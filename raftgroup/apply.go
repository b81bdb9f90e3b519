package raftgroup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"
)

// The data of a log entry.
//
//	| format: 1 | time, in microseconds: 8 | length: uvarint | command | length: uvarint | command | ... |
const (
	entryFormat      = 1
	entryHeaderBytes = 9
)

func packEntry(time int64, batch []proposal) []byte {
	size := entryHeaderBytes
	for _, p := range batch {
		size += binary.MaxVarintLen32 + len(p.command)
	}
	data := le.AppendUint64(append(make([]byte, 0, size), entryFormat), uint64(time))
	for _, p := range batch {
		data = append(binary.AppendUvarint(data, uint64(len(p.command))), p.command...)
	}
	return data
}

// unpack panics at an entry that it cannot read, as a replica that skipped one would differ from the others.
func (e *Entry) unpack(data []byte) {
	if len(data) < entryHeaderBytes || data[0] != entryFormat {
		panic(fmt.Sprintf("log entry %d is not in format %d, which this release reads", e.Index, entryFormat))
	}
	e.Time = int64(le.Uint64(data[1:]))
	for data = data[entryHeaderBytes:]; len(data) > 0; {
		length, start := binary.Uvarint(data)
		if start <= 0 || length > uint64(len(data)-start) {
			panic(fmt.Sprintf("log entry %d ends inside command %d", e.Index, len(e.Commands)))
		}
		end := start + int(length)
		e.Commands, data = append(e.Commands, data[start:end:end]), data[end:]
	}
}

// applier is the library's view of a StateMachine. As a raft.BatchingFSM it also sees configuration entries.
type applier struct {
	group    *Group
	entry    Entry
	commands [][]byte
	unused   []any // results that nobody waits for
}

func (a *applier) ApplyBatch(logs []*raft.Log) []any {
	for _, log := range logs {
		a.Apply(log)
	}
	return make([]any, len(logs))
}

func (a *applier) Apply(log *raft.Log) any {
	g, entry := a.group, &a.entry
	g.position = g.position.after(log)
	*entry = Entry{Index: log.Index, Term: log.Term, Position: g.position, Commands: a.commands[:0], Stopping: g.ctx}
	r := g.reign.Load()
	if log.Type == raft.LogCommand {
		entry.unpack(log.Data)
		entry.Local = r != nil && r.flight.claim(log.Data)
	}
	if a.commands = entry.Commands; entry.Local {
		entry.Results = r.flight.results
	} else {
		a.unused = slices.Grow(a.unused[:0], len(a.commands))[:len(a.commands)]
		entry.Results = a.unused
	}
	local := entry.Local

	g.machine.Apply(entry)
	clear(a.commands)
	clear(a.unused)
	if log.Type == raft.LogConfiguration {
		g.configured.Store(g.position.Configuration())
	}
	g.applied.set(log.Index)
	if local {
		r.flight.applied <- struct{}{}
	}
	return nil
}

// Snapshot and Restore are never called: see snapshotStore.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (a *applier) Restore(io.ReadCloser) error         { return errors.ErrUnsupported }
