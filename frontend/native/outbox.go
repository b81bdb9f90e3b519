package native

import (
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/api/gather"
)

const (
	// A write of this size that does not return shows that the client has stopped reading, not that it is slow.
	writeBytes = 128 << 10
	// A connection with more unsent bytes than this is among the causes if the node runs out of room for them.
	laggingBytes = 256 << 10
	// A busy client that reads promptly has a few replies unsent at any time, and must not wait for those that do not.
	promptBytes = 16 << 10
)

// buffer is pooled, so that an idle connection holds none.
type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= 2*writeBytes {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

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
	// frames is nil while nothing waits.
	frames *buffer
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
func (o *outbox) send(shareBytes int, appendFrame func([]byte) []byte) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.requestBytes -= shareBytes
	if o.closed {
		return
	}
	if o.frames == nil {
		o.frames = newBuffer()
	}
	start := len(o.frames.bytes)
	o.frames.bytes = appendFrame(o.frames.bytes)
	frame := o.frames.bytes[start:]
	endReply(frame)
	o.unsentBytes += len(frame)
	o.budget.addUnsent(len(frame))
	if !o.writing {
		o.writing = true
		go o.write()
	}
}

// write runs until the outbox is empty.
func (o *outbox) write() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for o.frames != nil {
		o.gather()
		frames, wrap := o.frames, o.wrap
		if frames == nil {
			break
		}
		o.frames = nil
		o.mutex.Unlock()
		sent := len(frames.bytes)
		if err := o.transmit(frames, wrap); err != nil {
			o.broken()
		}
		o.budget.unsent.Add(int64(-sent))
		o.mutex.Lock()
		o.unsentBytes -= sent
		o.changed.Signal()
	}
	o.writing = false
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

func (o *outbox) transmit(frames *buffer, wrap func(dst, frames []byte) []byte) error {
	if wrap != nil {
		wrapped := newBuffer()
		wrapped.bytes = wrap(wrapped.bytes, frames.bytes)
		frames.release()
		frames = wrapped
	}
	defer frames.release()
	defer o.writingSince.Store(0)
	for part := range slices.Chunk(frames.bytes, writeBytes) {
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
	if o.frames != nil {
		o.unsentBytes -= len(o.frames.bytes)
		o.budget.unsent.Add(int64(-len(o.frames.bytes)))
	}
	o.frames, o.closed = nil, true
	o.changed.Signal()
}
