package ivf

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// The signs of a difference's elements, one bit each, tell roughly how it lies to a target (Gao and Long, RaBitQ,
// SIGMOD 2024). That rules out most of a list for an eighth of the memory traffic that the codes take. It holds only
// if no element matters more than another, so all vectors are first rotated.

// With fewer elements, signs say too little and codes are small anyway.
const minSignedDimensions = 64

// signBytes is 0 for vectors that have no signs, and are not rotated.
func signBytes(dimensions int) int {
	if dimensions < minSignedDimensions {
		return 0
	}
	return (dimensions + 63) / 64 * 8
}

// rotate applies a fixed rotation that looks random. It is part of the format.
func rotate(v []float32) {
	if signBytes(len(v)) == 0 {
		return
	}
	block, half := 1<<(bits.Len(uint(len(v)))-1), len(v)/2
	state := uint64(1)
	for round := range 4 {
		for i := range v {
			state = state*6364136223846793005 + 1442695040888963407
			v[i] = math.Float32frombits(math.Float32bits(v[i]) ^ uint32(state>>63)<<31)
		}
		hadamard(v[round%2*(len(v)-block):][:block])
		if block < len(v) {
			butterfly(v[:half], v[half:], math.Sqrt2/2)
		}
	}
}

// hadamard transforms a vector whose size is a power of two, and keeps its length.
func hadamard(v []float32) {
	scale := float32(1 / math.Sqrt(float64(len(v))))
	for rest := v; len(rest) >= 4; rest = rest[4:] {
		a, b, c, d := rest[0]+rest[1], rest[0]-rest[1], rest[2]+rest[3], rest[2]-rest[3]
		rest[0], rest[1], rest[2], rest[3] = (a+c)*scale, (b+d)*scale, (a-c)*scale, (b-d)*scale
	}
	for width := 4; width < len(v); width *= 2 {
		for at := 0; at < len(v); at += 2 * width {
			butterfly(v[at:at+width], v[at+width:], 1)
		}
	}
}

func butterfly(a, b []float32, scale float32) {
	b = b[:len(a)]
	for i := range a {
		a[i], b[i] = (a[i]+b[i])*scale, (a[i]-b[i])*scale
	}
}

// planes holds the three highest bits of 64 elements of a code, each raised by 128. The first is their signs.
type planes struct{ high, middle, low uint64 }

// slice fills dst from a code that is padded to its size with the lowest value, whose bits are all zero.
func slice(dst []planes, code []int8) {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(code))), 64*len(dst))
	// The product gathers the lowest bit of each byte in the highest byte.
	const lowest, gather = 0x0101010101010101, 0x0102040810204080
	for i := range dst {
		var p planes
		for at := 56; at >= 0; at -= 8 {
			eight := binary.LittleEndian.Uint64(data[64*i+at:]) ^ lowest<<7
			p.high = p.high<<8 | eight>>7&lowest*gather>>56
			p.middle = p.middle<<8 | eight>>6&lowest*gather>>56
			p.low = p.low<<8 | eight>>5&lowest*gather>>56
		}
		dst[i] = p
	}
}

// disagreement weighs the bits in which a target's planes differ from signs. The dot product of the target's code
// with the signs, taken as ±1, is about 16·(7·dimensions - 2·disagreement).
func disagreement(target []planes, signs []uint64) int {
	var high, middle, low int
	signs = signs[:len(target)]
	for i := range target {
		p, word := &target[i], signs[i]
		high += bits.OnesCount64(p.high ^ word)
		middle += bits.OnesCount64(p.middle ^ word)
		low += bits.OnesCount64(p.low ^ word)
	}
	return 4*high + 2*middle + low
}
