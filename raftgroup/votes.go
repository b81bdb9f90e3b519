package raftgroup

import (
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"flotilla/api/disk"
	"flotilla/api/raftpb"
	"flotilla/raftgroup/sharedlog"
)

// The library's keys.
const (
	keyCurrentTerm = "CurrentTerm"
	keyVoteTerm    = "LastVoteTerm"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	if err := checkBolt(path); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType, NoStatistics: true}
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	if err := reserveSpace(store); err != nil && !disk.IsFull(err) {
		return nil, errors.Join(err, store.Close())
	}
	if err := disk.SyncDir(filepath.Dir(path)); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// voteStore is a group's raft.StableStore: one record in the host's raft-boltdb file, under the group's id.
//
//	| CRC-32C of the rest: 4 | ReplicaState |
type voteStore struct {
	store *raftboltdb.BoltStore
	key   []byte
	// state is what is on disk, and is replaced rather than changed. It is nil for a replica that is new.
	state atomic.Pointer[raftpb.ReplicaState]

	mu sync.Mutex // held while writing
	// The library stores a vote's term, then its candidate. A crash in between would hand the new term's vote to
	// the previous candidate with no check of its log, so the term waits here and both are written at once.
	pendingVoteTerm uint64
}

func loadVotes(store *raftboltdb.BoltStore, id GroupID) (*voteStore, error) {
	v := &voteStore{store: store, key: le.AppendUint64(nil, uint64(id))}
	record, err := store.Get(v.key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return v, nil
	} else if err != nil {
		return nil, err
	}
	if len(record) < 4 || le.Uint32(record) != crc32.Checksum(record[4:], castagnoli) {
		return nil, errVotesLost
	}
	state := &raftpb.ReplicaState{}
	v.state.Store(state)
	return v, state.UnmarshalVT(record[4:])
}

var errVotesLost = fmt.Errorf("%w: its term and vote are lost, so it could vote twice; "+
	"empty this node's data folder and let it join again", ErrDamaged)

func (v *voteStore) update(change func(*raftpb.ReplicaState)) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	state := &raftpb.ReplicaState{}
	old := v.state.Load()
	if old != nil {
		state = proto.CloneOf(old)
	}
	if change(state); old != nil && proto.Equal(old, state) {
		return nil
	}
	body, err := state.MarshalVT()
	if err == nil {
		record := append(le.AppendUint32(nil, crc32.Checksum(body, castagnoli)), body...)
		err = sharedlog.AwaitSpace(func() error { return v.store.Set(v.key, record) })
	}
	if err == nil {
		v.state.Store(state)
	}
	return err
}

// term is never behind the library's, so a replica that reports T has not helped any later term.
func (v *voteStore) term() uint64     { return v.state.Load().GetTerm() }
func (v *voteStore) rebuilding() bool { return v.state.Load().GetRebuilding() }

func (v *voteStore) SetUint64(key []byte, value uint64) error {
	if string(key) == keyVoteTerm {
		v.pendingVoteTerm = value
		return nil
	}
	return v.update(func(state *raftpb.ReplicaState) { state.Term = value })
}

func (v *voteStore) GetUint64(key []byte) (uint64, error) {
	if string(key) == keyCurrentTerm {
		return v.term(), nil
	}
	return v.state.Load().GetVoteTerm(), nil
}

// Set and Get see only the key of the candidate.
func (v *voteStore) Set(_, candidate []byte) error {
	return v.update(func(state *raftpb.ReplicaState) { state.VoteTerm, state.VotedFor = v.pendingVoteTerm, candidate })
}

func (v *voteStore) Get([]byte) ([]byte, error) { return v.state.Load().GetVotedFor(), nil }
