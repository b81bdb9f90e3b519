package token

import (
	"encoding/binary"
	"math/bits"
)

const (
	murmurC1 = 0x87c37b91114253d5
	murmurC2 = 0x4cf5ad432745937f
)

// Stored returns the token under which a key's rows lie. That is Of but for the empty key, which only a
// materialized view can have: Min is in no span, so it takes the first token that is.
func Stored(key []byte) Token { return max(Of(key), Min+1) }

// Of returns the token of a serialized partition key: the first half of its 128-bit Murmur3 hash.
// The empty key is at Min.
func Of(key []byte) Token {
	if len(key) == 0 {
		return Min
	}
	var h1, h2 uint64
	rest := key
	for ; len(rest) >= 16; rest = rest[16:] {
		h1 ^= mixLow(binary.LittleEndian.Uint64(rest))
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= mixHigh(binary.LittleEndian.Uint64(rest[8:]))
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	// Cassandra sign-extends the tail's bytes, which is why a stock Murmur3 library will not do.
	var tail [2]uint64
	for i, b := range rest {
		tail[i/8] ^= uint64(int8(b)) << (i % 8 * 8)
	}
	h1 ^= mixLow(tail[0]) ^ uint64(len(key))
	h2 ^= mixHigh(tail[1]) ^ uint64(len(key))
	h1 += h2
	h2 += h1
	if t := Token(avalanche(h1) + avalanche(h2)); t != Min {
		return t
	}
	return Max
}

func mixLow(k uint64) uint64  { return bits.RotateLeft64(k*murmurC1, 31) * murmurC2 }
func mixHigh(k uint64) uint64 { return bits.RotateLeft64(k*murmurC2, 33) * murmurC1 }

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
