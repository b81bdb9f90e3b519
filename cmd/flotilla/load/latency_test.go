package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestPercentilesMatchSorting(t *testing.T) {
	random, latencies, seen := rand.New(rand.NewPCG(1, 2)), new(histogram), new(counts)
	for _, count := range []int{1, 10, 20_000} {
		var all []time.Duration
		for range count {
			all = append(all, time.Duration(math.Exp(random.Float64()*28)))
			latencies.add(all[len(all)-1])
		}
		slices.Sort(all)
		r := latencies.since(seen)
		for rank, got := range map[int]time.Duration{count / 2: r.P50, count * 99 / 100: r.P99, count * 999 / 1000: r.P999, count - 1: r.Longest} {
			if want := all[rank]; r.Operations != int64(count) || (got-want).Abs() > want/250 {
				t.Errorf("rank %d of %d (%d counted): got %v, want %v", rank, count, r.Operations, got, want)
			}
		}
	}
}

func TestZipfianFollowsItsLaw(t *testing.T) {
	const items, draws = 1000, 200_000
	random, z, drawn := rand.New(rand.NewPCG(1, 2)), newZipfian(items), make([]float64, items)
	for range draws {
		drawn[z.rank(random.Float64())]++
	}
	var total, got, want float64
	for rank := range items {
		total += math.Pow(float64(rank+1), -zipfSkew)
	}
	for rank := range items {
		got, want = got+drawn[rank]/draws, want+math.Pow(float64(rank+1), -zipfSkew)/total
		if math.Abs(got-want) > 0.02 {
			t.Fatalf("the ranks up to %d have %.3f of the draws, not %.3f", rank, got, want)
		}
	}
}
