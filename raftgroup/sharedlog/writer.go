package sharedlog

import (
	"fmt"
	"time"

	"flotilla/api/bytepool"
	"flotilla/api/gather"
)

const (
	// Damage to the very last frame looks like a torn write, so a log that has been quiet this long is sealed.
	sealAfter = 100 * time.Millisecond
	// A busy node's frames are mostly smaller, so their buffers seldom have to grow.
	usualFrameBytes = 32 << 10
	emptyFrameBytes = frameHeaderBytes + recordHeaderBytes
)

type waiter struct {
	end  Offset
	done func()
}

// enqueue adds a record to the next frame and returns its offset. The caller holds mu.
func (l *Log) enqueue(r record) Offset {
	if l.pending == nil {
		l.pending = bytepool.Get(max(frameHeaderBytes+r.size(), usualFrameBytes))
		*l.pending = (*l.pending)[:frameHeaderBytes]
		l.wakeWriter.Notify()
	}
	offset := l.end()
	l.pending = bytepool.Grow(l.pending, r.size())
	*l.pending = r.appendTo(*l.pending)
	return offset
}

// end returns the offset that follows the last record. The caller holds mu.
func (l *Log) end() Offset {
	if l.pending == nil {
		return l.pendingStart
	}
	return l.pendingStart + Offset(len(*l.pending))
}

func (l *Log) unlockAndAwait(end Offset, done func()) {
	if end > l.synced {
		l.waiters = append(l.waiters, waiter{end, done})
		l.mu.Unlock()
		return
	}
	l.mu.Unlock()
	done()
}

func (l *Log) unlockAndSync(end Offset) {
	if end <= l.synced {
		l.mu.Unlock()
		return
	}
	synced := make(chan struct{})
	l.unlockAndAwait(end, func() { close(synced) })
	<-synced
}

func (l *Log) pendingBytes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int(l.end() - l.pendingStart)
}

// writer is the state of the one goroutine that writes frames.
type writer struct {
	*Log
	released []waiter
}

func (l *Log) writeFrames() {
	w := writer{Log: l}
	quiet := time.NewTimer(sealAfter)
	defer quiet.Stop()
	for {
		select {
		case <-l.wakeWriter:
			gather.While(l.pendingBytes)
			if w.writePending() > 0 {
				quiet.Reset(sealAfter)
			}
		case <-quiet.C:
			if w.seal() {
				quiet.Reset(sealAfter)
			}
		case <-l.closing:
			w.seal()
			return
		}
	}
}

// seal writes a frame after all the others, and tells whether new records slipped into it.
func (w *writer) seal() (shared bool) {
	w.writePending()
	w.mu.Lock()
	w.enqueue(record{kind: kindSeal})
	w.mu.Unlock()
	return w.writePending() > emptyFrameBytes
}

// writePending writes and syncs one frame, if there is any, and returns its size.
func (w *writer) writePending() int {
	w.mu.Lock()
	frame, start, end := w.pending, w.pendingStart, w.end()
	w.pending, w.pendingStart = nil, end
	w.mu.Unlock()
	if frame == nil {
		return 0
	}

	began := time.Now()
	w.segmentFor(start, end).mustWrite(*frame, start)
	if w.options.OnSync != nil {
		w.options.OnSync(time.Since(began))
	}
	bytepool.Put(frame)
	w.release(end)
	return int(end - start)
}

// segmentFor returns the segment for the next frame, moving on if it does not fit. With no spare at hand, or a
// frame larger than a segment, the file simply grows, which only makes the sync slower.
func (w *writer) segmentFor(start, end Offset) *segment {
	w.mu.Lock()
	current := w.segments[len(w.segments)-1]
	stay := current.fileOffset(end)+emptyFrameBytes <= current.size || start == current.start
	if !stay && len(w.spares) == 0 {
		if stay = true; !w.Full() {
			w.needSpare.Notify()
		}
	}
	w.mu.Unlock()
	if stay {
		return current
	}
	current.mustWrite(record{kind: kindLink}.appendTo(make([]byte, frameHeaderBytes)), start)

	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.spares[0]
	next.start = start
	w.segments, w.spares = append(w.segments, next), w.spares[1:]
	w.needSpare.Notify()
	return next
}

func (w *writer) release(synced Offset) {
	w.mu.Lock()
	w.synced = synced
	w.cache.dropBefore(synced - Offset(w.options.SegmentBytes))
	waiting := w.waiters[:0]
	for _, each := range w.waiters {
		if each.end <= synced {
			w.released = append(w.released, each)
		} else {
			waiting = append(waiting, each)
		}
	}
	clear(w.waiters[len(waiting):])
	w.waiters = waiting
	w.mu.Unlock()

	for _, each := range w.released {
		each.done()
	}
	clear(w.released)
	w.released = w.released[:0]
}

func (s *segment) mustWrite(frame []byte, start Offset) {
	finishFrame(frame, s.salt)
	err := s.writeAt(frame, s.fileOffset(start))
	if err == nil {
		err = s.file.Sync()
	}
	// The header states the file's least length, or a cut in a file that grew would pass for a torn write.
	if length := s.fileOffset(start) + int64(len(frame)); err == nil && length > s.size {
		err = s.writeAt(fileHeader(length), 0)
	}
	if err != nil {
		panic(fmt.Errorf("cannot write the Raft log %s: %w", s.path, err))
	}
}

func (s *segment) writeAt(data []byte, offset int64) error {
	return AwaitSpace(func() error {
		_, err := s.file.WriteAt(data, offset)
		return err
	})
}
