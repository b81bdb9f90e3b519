package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"flotilla/tests/bench/vectors"
	"flotilla/tests/embeddings"
)

// More would only queue, as a search takes a processor for a millisecond or longer.
const searchesInFlight = 16

// Flotilla indexes the rows that are still in its buffers a few seconds after the last write.
const flotillaWarmUp = 6 * time.Second

// vectorSide is a side with its vectors loaded.
type vectorSide struct {
	*side
	searcher *vectors.Client
	warmUp   time.Duration
}

// measureVectors loads each side, and then has them take turns at each kind of search.
func measureVectors(ctx context.Context, s settings) error {
	data, err := vectorData(s.vectors)
	if err != nil {
		return err
	}
	var sides []*vectorSide
	if s.only != "cassandra" {
		flotilla, stop, err := reachFlotilla(ctx, s)
		if err != nil {
			return err
		}
		defer stop()
		sides = append(sides, &vectorSide{side: flotilla, warmUp: flotillaWarmUp})
	}
	if s.cassandra.addresses != "" && s.only != "flotilla" {
		cassandra, err := s.cassandra.side("Cassandra")
		if err != nil {
			return err
		}
		sides = append(sides, &vectorSide{side: cassandra, warmUp: s.warmUp})
	}
	rows, dimensions := data.Size()
	fmt.Printf("%d vectors of %d dimensions, the nearest 10 by cosine, %d in flight\n\n", rows, dimensions, searchesInFlight)
	fmt.Print("| Side | Search | Recall | Per second | p50 | p99 | Server CPU | Most memory |\n|---|---|---|---|---|---|---|---|\n")
	for _, side := range sides {
		if side.searcher, err = vectors.Connect(ctx, side.addresses, data); err != nil {
			return err
		}
		defer side.searcher.Close()
		if err := side.load(ctx); err != nil {
			return err
		}
	}
	for i := 0; i < len(vectors.Searches) && s.runs > 0; i++ {
		if err := measureSearch(ctx, s, sides, vectors.Searches[i]); err != nil {
			return err
		}
		for _, side := range sides {
			side.warmUp /= 2 // the first search has warmed most of the code
		}
	}
	return nil
}

func vectorData(source string) (*vectors.Data, error) {
	if rows, err := strconv.Atoi(source); err == nil {
		return vectors.Topics(max(rows, 0))
	}
	all, err := embeddings.ReadFile(source)
	if err != nil {
		return nil, err
	}
	return vectors.NewData(all)
}

func (s *vectorSide) load(ctx context.Context) error {
	began, cpu := time.Now(), s.nodes.cpu()
	written, err := s.searcher.Load(ctx)
	elapsed, memory := time.Since(began), s.nodes.memoryBytes()
	if err = cmp.Or(err, awaitIdle(ctx, []*side{s.side})); err == nil && written > 0 {
		fmt.Printf("| %s | loading | | %.0f | | | %s | %d MiB |\n", s.name, float64(written)/elapsed.Seconds(),
			((s.nodes.cpu() - cpu) / time.Duration(written)).Round(time.Microsecond), memory>>20)
	}
	return err
}

func measureSearch(ctx context.Context, s settings, sides []*vectorSide, search vectors.Search) error {
	type measured struct {
		vectors.Result
		serverCPU time.Duration
	}
	runs := make([][]measured, len(sides))
	for run := range s.runs + 1 { // run 0 warms up
		for i, side := range sides {
			duration, cpu := s.pace.Duration, side.nodes.cpu()
			if run == 0 {
				duration = side.warmUp
			}
			result, err := side.searcher.Run(ctx, search, searchesInFlight, duration)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", search.Name, side.name, err)
			}
			if run > 0 {
				log.Printf("%s on %s: %.0f a second", search.Name, side.name, result.PerSecond)
				runs[i] = append(runs[i], measured{result, (side.nodes.cpu() - cpu) / time.Duration(max(result.Queries, 1))})
			}
		}
	}
	for i, side := range sides {
		m := medianBy(runs[i], func(m measured) float64 { return m.PerSecond })
		fmt.Printf("| %s | %s | %.3f | %.0f | %s | %s | %s | %d MiB |\n", side.name, search.Name, m.Recall, m.PerSecond,
			m.P50.Round(100*time.Microsecond), m.P99.Round(100*time.Microsecond), m.serverCPU.Round(time.Microsecond), side.nodes.memoryBytes()>>20)
	}
	return nil
}
