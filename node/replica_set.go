package node

import (
	"maps"
	"sync"
	"sync/atomic"

	"flotilla/node/replica"
	"flotilla/raftgroup"
)

type replicaMap = map[raftgroup.GroupID]*replica.Replica

// replicaSet holds this node's replicas. A reader takes no lock, and may hold a replica that has since been closed.
type replicaSet struct {
	byID atomic.Pointer[replicaMap] // replaced, never changed

	mu sync.Mutex
	// taken has the ids whose files are in use, from before a replica starts until after it is gone.
	taken map[raftgroup.GroupID]bool
}

func newReplicaSet() *replicaSet {
	s := &replicaSet{taken: map[raftgroup.GroupID]bool{}}
	s.byID.Store(&replicaMap{})
	return s
}

func (s *replicaSet) all() replicaMap { return *s.byID.Load() }

func (s *replicaSet) get(id raftgroup.GroupID) *replica.Replica { return s.all()[id] }

func (s *replicaSet) take(id raftgroup.GroupID) (won bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	won, s.taken[id] = !s.taken[id], true
	return won
}

func (s *replicaSet) release(id raftgroup.GroupID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, id)
}

func (s *replicaSet) change(edit func(replicaMap)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := maps.Clone(s.all())
	edit(next)
	s.byID.Store(&next)
}
