// Package meta is the metadata group's state machine: the cluster's layout and its schema. Every node has a
// replica. Deciding on a change, and waiting for others to have it, are left to package node.
package meta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"flotilla/api/disk"
	"flotilla/api/peerpb"
	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/node/digest"
	"flotilla/node/folder"
	"flotilla/raftgroup"
)

// A change is retried for a few seconds, in which far fewer than this can commit.
const recentChanges = 4096

// State is this node's copy of the metadata. It implements raftgroup.StateMachine.
//
// Each change is stored before anyone sees it, unless the disk is full. So a node that restarts knows every table
// that it ever served, even while the group has no leader.
type State struct {
	path    string
	catalog atomic.Pointer[schema.Catalog]
	layout  atomic.Pointer[peerpb.Layout]
	durable atomic.Pointer[raftgroup.Position]
	hashes  digest.Waiters

	mu       sync.Mutex
	record   *peerpb.Metadata
	unstored bool
	watchers []func(before, after *schema.Catalog)
	onLayout func()
}

// Open reads the state at path, or starts from genesis if there is none. If the file is damaged, it starts
// from genesis too and says so: the replica must then be rebuilt from its peers.
func Open(path string, genesis *peerpb.Layout) (state *State, damaged bool, err error) {
	first := ddl.First()
	state = &State{path: path, record: &peerpb.Metadata{Layout: genesis}}
	if state.record.Catalog, err = json.Marshal(first); err != nil {
		return nil, false, err
	}
	state.catalog.Store(first)
	state.layout.Store(genesis)
	state.durable.Store(new(raftgroup.Position))
	err = state.load()
	if damaged = errors.Is(err, folder.ErrDamaged); damaged || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return state, damaged, err
}

func (s *State) load() error {
	record, catalog := new(peerpb.Metadata), schema.Empty()
	if err := folder.ReadRecord(s.path, record); err != nil {
		return err
	}
	if err := json.Unmarshal(record.Catalog, catalog); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	s.record = record
	s.markDurable()
	s.publish(catalog)
	return nil
}

func (s *State) markDurable() {
	position := raftgroup.Position(s.record.Position)
	s.durable.Store(&position)
}

func (s *State) publish(after *schema.Catalog) {
	if before := s.layout.Swap(s.record.Layout); before != s.record.Layout && s.onLayout != nil {
		s.onLayout()
	}
	if before := s.catalog.Swap(after); before.Version != after.Version {
		for _, changed := range s.watchers {
			changed(before, after)
		}
	}
}

// Schema returns the catalog.
func (s *State) Schema() *schema.Catalog { return s.catalog.Load() }

// WatchSchema calls changed, which must not block, after each change to the catalog.
func (s *State) WatchSchema(changed func(before, after *schema.Catalog)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, changed)
}

// Apply implements raftgroup.StateMachine. A result is whether the change is committed.
func (s *State) Apply(entry *raftgroup.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	catalog := s.Schema()
	for i, encoded := range entry.Commands {
		command := decodeCommand(encoded)
		if change := command.GetLayoutChange(); change != nil {
			entry.Results[i] = s.applyLayout(change)
			continue
		}
		change := command.GetSchemaChange()
		if change == nil {
			s.hashes.Reach(command.GetHash().Id, func() digest.Pinned { return s.pin(catalog, entry.Index) })
			entry.Results[i] = true
			continue
		}
		if uint64(catalog.Version) == change.BaseVersion {
			delta := new(schema.Delta)
			mustSucceed(json.Unmarshal(change.Delta, delta))
			next, err := catalog.Apply(delta)
			mustSucceed(err)
			catalog = next
			s.remember(change.Id)
		}
		entry.Results[i] = slices.Contains(s.record.RecentChanges, change.Id)
	}
	s.record.Position = entry.Position
	if catalog != s.Schema() {
		encoded, err := json.Marshal(catalog)
		mustSucceed(err)
		s.record.Catalog = encoded
	}
	if catalog != s.Schema() || s.record.Layout != s.Layout() {
		mustSucceed(s.storeIfRoom())
		s.publish(catalog)
	}
}

func (s *State) remember(change uint64) {
	recent := append(s.record.RecentChanges, change)
	s.record.RecentChanges = recent[max(0, len(recent)-recentChanges):]
}

// Hashes is where to wait for a command from NewHash.
func (s *State) Hashes() *digest.Waiters { return &s.hashes }

func (s *State) pin(catalog *schema.Catalog, index uint64) digest.Pinned {
	content := &peerpb.Metadata{Layout: s.record.Layout, RecentChanges: slices.Clone(s.record.RecentChanges)}
	return func() (_ *peerpb.HashResponse, err error) {
		if content.Catalog, err = json.Marshal(catalog); err != nil {
			return nil, err
		}
		return digest.Of(index, 0, content)
	}
}

// mustSucceed stops the node, which replays the entry when it starts again. Going on would skip it.
func mustSucceed(err error) {
	if err != nil {
		panic(fmt.Sprintf("cannot apply a committed change to the metadata: %v", err))
	}
}

// storeIfRoom leaves the change to Tend if the disk is full. The log has it meanwhile.
func (s *State) storeIfRoom() error {
	err := s.store()
	if s.unstored = disk.IsFull(err); s.unstored {
		return nil
	}
	return err
}

// Tend stores the changes that a full disk had no room for. Call it now and then.
func (s *State) Tend() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unstored {
		return nil
	}
	return s.storeIfRoom()
}

func (s *State) store() error {
	if err := folder.WriteRecord(s.path, s.record); err != nil {
		return err
	}
	s.markDurable()
	return nil
}

// Durable implements raftgroup.StateMachine.
func (s *State) Durable() raftgroup.Position { return *s.durable.Load() }

// Flush implements raftgroup.StateMachine.
func (s *State) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store()
}

// OpenSnapshot implements raftgroup.StateMachine.
func (s *State) OpenSnapshot() (raftgroup.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, err := os.ReadFile(s.path)
	return snapshot{bytes.NewReader(record), s.Durable()}, err
}

type snapshot struct {
	*bytes.Reader
	position raftgroup.Position
}

func (s snapshot) Position() raftgroup.Position { return s.position }
func (snapshot) Close() error                   { return nil }

// Stage implements raftgroup.StateMachine.
func (s *State) Stage(path string, snapshot io.Reader) error {
	if err := folder.WriteSynced(path, snapshot); err != nil {
		return err
	}
	return folder.ReadRecord(path, new(peerpb.Metadata))
}

// Install implements raftgroup.StateMachine.
func (s *State) Install(staged string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := disk.Rename(staged, s.path); err != nil {
		return err
	}
	return s.load()
}
