package link

import (
	"context"
	"encoding/binary"
	"sync"

	"flotilla/api/gather"
)

// Calls and replies are frames in a stream of bytes, which gRPC messages cut at any point.
//
//	| payload length: 4 | call id: 8 | group: 8, 0 in a reply | op or status: 1 | payload |
const headerBytes = 21

const (
	// A peer that stops reading must not take this node's memory with it.
	maxQueuedBytes = 32 << 20
	// Far below gRPC's limit, and large enough that a batch of small calls is one message.
	maxMessageBytes = 1 << 20
)

type frame struct {
	id, group uint64
	code      uint8
	payload   []byte
}

// queue gathers the frames for one stream.
type queue struct {
	wake gather.Signal

	mu     sync.Mutex
	frames []byte
}

func newQueue() *queue { return &queue{wake: gather.NewSignal()} }

// add queues a frame, unless it has a payload and the queue is full.
func (q *queue) add(f frame) bool {
	q.mu.Lock()
	queued := len(q.frames)
	if queued > maxQueuedBytes && len(f.payload) > 0 {
		q.mu.Unlock()
		return false
	}
	frames := binary.LittleEndian.AppendUint32(q.frames, uint32(len(f.payload)))
	frames = binary.LittleEndian.AppendUint64(frames, f.id)
	frames = binary.LittleEndian.AppendUint64(frames, f.group)
	q.frames = append(append(frames, f.code), f.payload...)
	q.mu.Unlock()
	if queued == 0 {
		q.wake.Notify()
	}
	return true
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.frames)
}

// drain sends what is queued until ctx ends or send fails. send must not keep its argument.
func (q *queue) drain(ctx context.Context, send func([]byte) error) error {
	var batch []byte
	for {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		gather.While(q.size)
		q.mu.Lock()
		batch, q.frames = q.frames, batch[:0]
		q.mu.Unlock()
		for rest := batch; len(rest) > 0; {
			n := min(len(rest), maxMessageBytes)
			if err := send(rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
		if cap(batch) > maxMessageBytes {
			batch = nil
		}
	}
}

// readFrames hands on each frame until receive fails. Payloads point into the received messages.
func readFrames(receive func() ([]byte, error), handle func(frame)) error {
	var unread []byte
	for {
		message, err := receive()
		if err != nil {
			return err
		}
		if len(unread) == 0 {
			unread = message
		} else {
			unread = append(unread, message...)
		}
		for len(unread) >= headerBytes {
			end := headerBytes + int(binary.LittleEndian.Uint32(unread))
			if len(unread) < end {
				break
			}
			handle(frame{
				id:      binary.LittleEndian.Uint64(unread[4:]),
				group:   binary.LittleEndian.Uint64(unread[12:]),
				code:    unread[20],
				payload: unread[headerBytes:end:end],
			})
			unread = unread[end:]
		}
	}
}
