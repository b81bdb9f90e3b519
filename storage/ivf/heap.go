package ivf

import (
	"cmp"
	"math"
	"slices"
)

// worstFirst keeps the candidates with the highest scores. It is a heap once it is full.
type worstFirst struct {
	items    []Candidate
	capacity int
}

func (h *worstFirst) reset(capacity int) { h.items, h.capacity = h.items[:0], capacity }

func (h *worstFirst) full() bool { return len(h.items) == h.capacity }

// least returns the score that a candidate must exceed to be kept.
func (h *worstFirst) least() float64 {
	if !h.full() {
		return math.Inf(-1)
	}
	return h.items[0].Score
}

// offer reports whether it kept c.
func (h *worstFirst) offer(c Candidate) bool {
	if !h.full() {
		if h.items = append(h.items, c); h.full() {
			slices.SortFunc(h.items, func(a, b Candidate) int { return cmp.Compare(a.Score, b.Score) })
		}
		return true
	}
	heap, at := h.items, 0
	if c.Score <= heap[0].Score {
		return false
	}
	for child := 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].Score < heap[child].Score {
			child++
		}
		if c.Score <= heap[child].Score {
			break
		}
		heap[at] = heap[child]
	}
	heap[at] = c
	return true
}
