package native

import (
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/api/bytepool"
	"flotilla/api/gather"
)

const (
	// A write of this size that does not return shows that the client has stopped reading, not that it is slow.
	writeBytes = 128 << 10
	// A connection with more unsent bytes than this is among the causes if the node runs out of room for them.
	laggingBytes = 256 << 10
	// A busy client that reads promptly has a few replies unsent at any time, and must not wait for those that do not.
	promptBytes = 16 << 10
	// A reply mostly takes less than this beside its rows.
	replyOverheadBytes = 256
)

// outbox holds a connection's replies until they are written, and with them its budget.
type outbox struct {
	socket io.Writer
	budget *budget
	broken func()
	// writingSince is when the write now under way began, as time since processStart, or zero.
	writingSince atomic.Int64

	mutex sync.Mutex
	// changed wakes the connection's reader.
	changed sync.Cond
	// waiting holds whole frames in pooled buffers, so an idle connection has none. spare is for the next list.
	waiting, spare []*[]byte
	// wrap, if set, compresses frames or packs them into segments.
	wrap func(dst, frames []byte) []byte
	// requestBytes sums the shares of the requests under way. unsentBytes includes what is being written.
	requestBytes, unsentBytes int
	writing, closed           bool
}

var processStart = time.Now()

func (o *outbox) init(socket io.Writer, budget *budget, broken func()) {
	o.socket, o.budget, o.broken = socket, budget, broken
	o.changed.L = &o.mutex
}

// reserve waits until the connection may start another request.
func (o *outbox) reserve(shareBytes int) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for !o.closed && o.isFull() {
		o.changed.Wait()
	}
	if o.closed {
		return net.ErrClosed
	}
	o.requestBytes += shareBytes
	return nil
}

func (o *outbox) isFull() bool {
	return o.requestBytes+o.unsentBytes > connectionBytes ||
		o.unsentBytes > promptBytes && (o.writingSince.Load() != 0 || o.budget.exhausted())
}

// send queues the frame that appendFrame supplies, and takes back a request's share. It never waits for the client.
func (o *outbox) send(shareBytes, rowBytes int, appendFrame func([]byte) []byte) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.requestBytes -= shareBytes
	if o.closed {
		return
	}
	frames := o.roomFor(rowBytes + replyOverheadBytes)
	start := len(*frames)
	*frames = appendFrame(*frames)
	frame := (*frames)[start:]
	endReply(frame)
	o.unsentBytes += len(frame)
	o.budget.addUnsent(len(frame))
	if !o.writing {
		o.writing = true
		go o.write()
	}
}

// roomFor returns the buffer for the next frame. Only one that holds less than a write is grown, which copies it.
func (o *outbox) roomFor(frameBytes int) *[]byte {
	if len(o.waiting) == 0 {
		o.waiting = append(o.waiting, nil)
	} else if last := *o.waiting[len(o.waiting)-1]; len(last)+frameBytes > max(cap(last), writeBytes) {
		o.waiting = append(o.waiting, bytepool.Get(max(frameBytes, writeBytes)))
	}
	last := &o.waiting[len(o.waiting)-1]
	*last = bytepool.Grow(*last, frameBytes)
	return *last
}

// write runs until the outbox is empty.
func (o *outbox) write() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for len(o.waiting) > 0 {
		o.gather()
		taken, wrap := o.waiting, o.wrap
		o.waiting = o.spare
		for _, frames := range taken {
			o.mutex.Unlock()
			sent := len(*frames)
			if err := o.transmit(frames, wrap); err != nil {
				o.broken()
			}
			o.mutex.Lock()
			o.forget(sent)
		}
		clear(taken)
		o.spare = taken[:0]
	}
	o.writing = false
	o.changed.Signal()
}

func (o *outbox) forget(unsentBytes int) {
	o.unsentBytes -= unsentBytes
	o.budget.unsent.Add(int64(-unsentBytes))
	o.changed.Signal()
}

// gather waits for more replies, up to one write's worth, since a write costs as much as dozens of them.
func (o *outbox) gather() {
	o.mutex.Unlock()
	defer o.mutex.Lock()
	gather.While(func() int {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		return min(o.unsentBytes, writeBytes)
	})
}

func (o *outbox) transmit(frames *[]byte, wrap func(dst, frames []byte) []byte) error {
	if wrap != nil {
		wrapped := bytepool.Get(len(*frames) + replyOverheadBytes)
		*wrapped = wrap(*wrapped, *frames)
		bytepool.Put(frames)
		frames = wrapped
	}
	defer bytepool.Put(frames)
	defer o.writingSince.Store(0)
	for part := range slices.Chunk(*frames, writeBytes) {
		o.writingSince.Store(int64(time.Since(processStart)))
		if _, err := o.socket.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// drain waits until everything has been written.
func (o *outbox) drain() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for o.writing {
		o.changed.Wait()
	}
}

// wrapFromNow sets the wrapping of the frames after those sent so far. No request may be under way.
func (o *outbox) wrapFromNow(wrap func(dst, frames []byte) []byte) {
	o.drain()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.wrap = wrap
}

func (o *outbox) lagging() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.unsentBytes > laggingBytes
}

// blockedFor returns how long the client has not taken any bytes.
func (o *outbox) blockedFor() time.Duration {
	if since := o.writingSince.Load(); since != 0 {
		return time.Since(processStart) - time.Duration(since)
	}
	return 0
}

func (o *outbox) close() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, frames := range o.waiting {
		o.forget(len(*frames))
	}
	o.waiting, o.closed = nil, true
	o.changed.Signal()
}
