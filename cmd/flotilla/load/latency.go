package load

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// Each power of two has 2^precisionBits buckets, so a percentile is within 0.4%, and a run of any length takes
// the same memory.
const (
	precisionBits = 7
	bucketCount   = (64 - precisionBits) << precisionBits
)

// histogram counts latencies. It is safe for concurrent use.
type histogram [bucketCount]atomic.Int64

func (h *histogram) add(latency time.Duration) {
	nanos := uint64(max(latency, 0))
	shift := max(bits.Len64(nanos)-precisionBits-1, 0)
	h[shift<<precisionBits+int(nanos>>shift)].Add(1)
}

func middleOf(bucket int) time.Duration {
	shift := max(bucket>>precisionBits-1, 0)
	return time.Duration(bucket-shift<<precisionBits)<<shift + 1<<shift/2
}

// counts is a copy of a histogram.
type counts [bucketCount]int64

// since describes what was added after seen was copied, and brings seen up to date.
func (h *histogram) since(seen *counts) (r Result) {
	var added counts
	for i := range h {
		now := h[i].Load()
		added[i], seen[i] = now-seen[i], now
		r.Operations += added[i]
	}
	var below int64
	for i, count := range added {
		if count == 0 {
			continue
		}
		for perMille, figure := range map[int64]*time.Duration{500: &r.P50, 950: &r.P95, 990: &r.P99, 999: &r.P999} {
			if below <= r.Operations*perMille/1000 {
				*figure = middleOf(i)
			}
		}
		below, r.Longest = below+count, middleOf(i)
	}
	return r
}
