// Package bulk is the form in which whole tables travel: in backups, and between the command line and a node.
// Rows are mutations that carry every cell's own timestamp and expiry, so they can be applied in any order, and
// twice, by the ordinary write path. Finding the cells, and applying them, are left to others.
package bulk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
)

// Block, format 1. Backups store it. The frame has its own checksum, which goes with it from replica to replica.
//
//	| length: 4, little-endian | a zstd frame of mutations, each from partition.AppendMutation |
//
// The mutations of a block are of one table, which they do not name.
const lengthBytes = 4

const (
	// A block becomes one command, and clients' writes wait behind it in the log.
	targetBytes = 256 << 10
	// MaxBlockBytes holds the largest value that a range takes, after a block that was nearly full.
	MaxBlockBytes = 40 << 20
)

// These are made on first use, as most runs of the program need neither. They fail only for a wrong option.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2*targetBytes))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBlockBytes))
		return d
	})
)

func appendBlock(dst, mutations []byte) []byte {
	start := len(dst)
	dst = encoder().EncodeAll(mutations, append(dst, make([]byte, lengthBytes)...))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	return dst
}

// ReadBlock reads the next block into the memory of buffer. Between blocks, the end of the input is io.EOF.
func ReadBlock(input io.Reader, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], lengthBytes)[:lengthBytes]
	_, err := io.ReadFull(input, buffer)
	if err == nil {
		length := int(binary.LittleEndian.Uint32(buffer))
		if length > MaxBlockBytes {
			return nil, damaged(fmt.Errorf("it claims %d bytes", length))
		}
		buffer = slices.Grow(buffer, length)[:lengthBytes+length]
		if _, err = io.ReadFull(input, buffer[lengthBytes:]); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged(errors.New("it is cut short"))
	}
	return buffer, err
}

func damaged(cause error) error { return cqlerr.Invalidf("a block of rows is damaged: %v", cause) }

// Unpacker reads blocks, reusing its memory. Its zero value is ready.
type Unpacker struct {
	plain     []byte
	mutations []partition.Mutation
}

// Unpack returns a block's mutations, which are valid until the next call. Check them before applying them.
func (u *Unpacker) Unpack(block []byte) (_ []partition.Mutation, err error) {
	if u.plain, err = decoder().DecodeAll(block[min(lengthBytes, len(block)):], u.plain[:0]); err != nil {
		return nil, damaged(err)
	}
	u.mutations = u.mutations[:0]
	for rest := u.plain; len(rest) > 0; {
		u.mutations = extend(u.mutations)
		if rest, err = partition.DecodeMutation(rest, &u.mutations[len(u.mutations)-1]); err != nil {
			return nil, damaged(err)
		}
	}
	return u.mutations, nil
}

// extend adds an item that keeps what an earlier use left in it, so that its slices can be reused.
func extend[T any](items []T) []T { return slices.Grow(items, 1)[:len(items)+1] }
