package link

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"flotilla/api/bytepool"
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
	frames *[]byte // pooled, and nil while nothing waits
}

func newQueue() *queue { return &queue{wake: gather.NewSignal()} }

// add queues a frame, unless it has a payload and the queue is full.
func (q *queue) add(f frame) bool {
	q.mu.Lock()
	queued := q.queuedBytes()
	if queued > maxQueuedBytes && len(f.payload) > 0 {
		q.mu.Unlock()
		return false
	}
	q.frames = bytepool.Grow(q.frames, headerBytes+len(f.payload))
	frames := binary.LittleEndian.AppendUint32(*q.frames, uint32(len(f.payload)))
	frames = binary.LittleEndian.AppendUint64(frames, f.id)
	frames = binary.LittleEndian.AppendUint64(frames, f.group)
	*q.frames = append(append(frames, f.code), f.payload...)
	q.mu.Unlock()
	if queued == 0 {
		q.wake.Notify()
	}
	return true
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.queuedBytes()
}

func (q *queue) queuedBytes() int {
	if q.frames == nil {
		return 0
	}
	return len(*q.frames)
}

// drain sends what is queued until ctx ends or send fails. send must not keep its argument.
func (q *queue) drain(ctx context.Context, send func([]byte) error) error {
	for {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		gather.While(q.size)
		q.mu.Lock()
		batch := q.frames
		q.frames = nil
		q.mu.Unlock()
		for message := range slices.Chunk(*batch, maxMessageBytes) {
			if err := send(message); err != nil {
				return err
			}
		}
		bytepool.Put(batch)
	}
}

// missingBytes returns how much more belongs to the frame that has begun, as far as is known.
func missingBytes(begun []byte) int {
	if len(begun) < headerBytes {
		return 0
	}
	return min(headerBytes+int(binary.LittleEndian.Uint32(begun))-len(begun), maxQueuedBytes)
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
			unread = append(slices.Grow(unread, missingBytes(unread)), message...)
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
