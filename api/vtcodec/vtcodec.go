// Package vtcodec is a gRPC codec that uses a message's generated vtprotobuf methods where it has them, and
// the standard codec elsewhere. The bytes on the wire are ordinary protobuf.
//
// Install it with grpc.ForceServerCodecV2(vtcodec.Codec{}) on a server, and with
// grpc.ForceCodecV2(vtcodec.Codec{}) on a call.
package vtcodec

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"

	"flotilla/api/bytepool"
)

// Codec implements encoding.CodecV2. The byte and string fields of a decoded message share one garbage-collected
// buffer, so they stay valid for ever, but keeping one keeps the whole message in memory.
type Codec struct{}

type marshaler interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

type unmarshaler interface {
	UnmarshalVTUnsafe([]byte) error
}

// Name is that of the standard codec, so the other side may use either.
func (Codec) Name() string { return proto.Name }

// Marshal encodes v. The result does not refer to v, which may be reused at once.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	m, ok := v.(marshaler)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(v)
	}
	size := m.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		buf := make([]byte, size)
		_, err := m.MarshalToSizedBufferVT(buf)
		return mem.BufferSlice{mem.SliceBuffer(buf)}, err
	}
	var pool Pool
	buf := pool.Get(size)
	if _, err := m.MarshalToSizedBufferVT(*buf); err != nil {
		pool.Put(buf)
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buf, pool)}, nil
}

// Unmarshal decodes data into v, which must be empty.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(unmarshaler)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	return m.UnmarshalVTUnsafe(data.Materialize())
}

// Pool implements mem.BufferPool. gRPC's own zeroes each buffer, which costs as much as filling it.
type Pool struct{}

// Get returns a buffer of this length.
func (Pool) Get(length int) *[]byte {
	buffer := bytepool.Get(length)
	*buffer = (*buffer)[:length]
	return buffer
}

// Put takes a buffer back.
func (Pool) Put(buffer *[]byte) { bytepool.Put(buffer) }
