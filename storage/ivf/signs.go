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

// signGroup has a bit for each of 128 elements.
type signGroup [2]uint64

const groupElements, groupBytes = 128, 16

// signGroups is 0 for vectors that have no signs, and are not rotated.
func signGroups(dimensions int) int {
	if dimensions < minSignedDimensions {
		return 0
	}
	return (dimensions + groupElements - 1) / groupElements
}

// rotate applies a fixed rotation that looks random. It is part of the format.
func rotate(v []float32) {
	if signGroups(len(v)) == 0 {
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

// planes holds the two highest bits of a group of bytes, each raised by 128. The first is their signs.
type planes struct{ high, low signGroup }

// slice fills dst from bytes that are padded to its size with the lowest value, whose bits are all zero.
func slice(dst []planes, code []int8) {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(code))), groupElements*len(dst))
	// The product gathers the lowest bit of each byte in the highest byte.
	const lowest, gather = 0x0101010101010101, 0x0102040810204080
	for word := range 2 * len(dst) {
		var high, low uint64
		for at := 56; at >= 0; at -= 8 {
			eight := binary.LittleEndian.Uint64(data[64*word+at:]) ^ lowest<<7
			high, low = high<<8|eight>>7&lowest*gather>>56, low<<8|eight>>6&lowest*gather>>56
		}
		dst[word/2].high[word%2], dst[word/2].low[word%2] = high, low
	}
}

// addDisagreements weighs the bits in which a target's planes differ from each vector's signs. Most of a search is
// spent here. Inlined, it would spill its caller's registers around each bit count.
//
//go:noinline
func addDisagreements(sums []int32, target *planes, signs []signGroup) {
	signs = signs[:len(sums)]
	for i := range signs {
		a, b := signs[i][0], signs[i][1]
		sums[i] += int32(2*(bits.OnesCount64(target.high[0]^a)+bits.OnesCount64(target.high[1]^b)) +
			bits.OnesCount64(target.low[0]^a) + bits.OnesCount64(target.low[1]^b))
	}
}
