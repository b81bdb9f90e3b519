package ivf

import (
	"math"
	"math/bits"
	"slices"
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

// signsOf returns which of a group's elements are negative, and which are larger in size than a level.
func signsOf(v []float32, group int, level float32) (negative, larger signGroup) {
	v = v[group*groupElements : min(len(v), (group+1)*groupElements)]
	for word := 0; len(v) > 0; word++ {
		var signs, above uint64
		part := v[:min(len(v), 64)]
		for _, element := range slices.Backward(part) {
			// The bits of floats that are not negative are in the order of their values.
			raw := math.Float32bits(element)
			signs, above = signs<<1|uint64(raw>>31), above<<1|uint64((math.Float32bits(level)-raw&^(1<<31))>>31)
		}
		negative[word], larger[word], v = signs, above, v[len(part):]
	}
	return negative, larger
}
