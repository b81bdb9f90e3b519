package bytepool

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestABufferIsEmptyAndLargeEnoughWhateverWasPutBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		size := random.IntN(1 << random.IntN(18))
		Put(new(make([]byte, size/2, size)))
		wanted := size + random.IntN(2)
		if got := *Get(wanted); len(got) != 0 || cap(got) < wanted || cap(got) > max(wanted, minBytes)*3/2 {
			t.Fatalf("asked for %d bytes, and got %d of %d", wanted, len(got), cap(got))
		}
	}
}

func TestGrowKeepsTheBytes(t *testing.T) {
	var buffer *[]byte
	var want []byte
	for size := 1; size < 1<<20; size *= 3 {
		part := bytes.Repeat([]byte{byte(size)}, size)
		if buffer = Grow(buffer, size); cap(*buffer)-len(*buffer) < size {
			t.Fatalf("no room for %d bytes", size)
		}
		*buffer, want = append(*buffer, part...), append(want, part...)
	}
	if !bytes.Equal(*buffer, want) {
		t.Fatal("the bytes changed")
	}
}
