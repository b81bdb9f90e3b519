package raftgroup

import "sync"

// event wakes every goroutine that waits for a change. Call next before looking at the state that may change.
type event struct {
	mu    sync.Mutex
	fired chan struct{}
}

func (e *event) next() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.fired == nil {
		e.fired = make(chan struct{})
	}
	return e.fired
}

func (e *event) fire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.fired != nil {
		close(e.fired)
		e.fired = nil
	}
}
