// Package gather lets a queue fill before its consumer pays a fixed cost, such as a system call.
package gather

import "runtime"

// Each yield delays the oldest item by a turn of every runnable goroutine.
const maxYields = 8

// While yields the processor for as long as size keeps growing. It needs no timer, so it costs a lone
// request next to nothing.
func While(size func() int) {
	before := size()
	for range maxYields {
		runtime.Gosched()
		after := size()
		if after == before {
			return
		}
		before = after
	}
}

// Signal wakes one consumer. Notifications that arrive before it wakes count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not set.
func NewSignal() Signal { return make(Signal, 1) }

// Notify sets the signal. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
