package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"flotilla/tests/bench/vectors"
	"flotilla/tests/embeddings"
)

// More would only queue, as a search takes a processor for a millisecond or longer.
const searchesInFlight = 16

// Flotilla indexes the rows that are still in its buffers a few seconds after the last write.
const flotillaWarmUp = 6 * time.Second

// measureVectors measures one side after the other.
func measureVectors(ctx context.Context, s settings) error {
	data, err := vectorData(s.vectors)
	if err != nil {
		return err
	}
	rows, dimensions := data.Size()
	fmt.Printf("%d vectors of %d dimensions, the nearest 10 by cosine, %d in flight\n\n", rows, dimensions, searchesInFlight)
	fmt.Print("| Side | Search | Recall | Per second | p50 | p99 | Server CPU | Memory per node |\n|---|---|---|---|---|---|---|---|\n")
	if s.cassandra.addresses != "" && s.only != "flotilla" {
		cassandra, err := s.cassandra.side("Cassandra")
		if err == nil {
			err = cassandra.measureVectors(ctx, s, data, s.warmUp)
		}
		if err != nil || s.only == "cassandra" {
			return err
		}
	}
	flotilla, stop, err := reachFlotilla(ctx, s)
	if err != nil {
		return err
	}
	defer stop()
	return flotilla.measureVectors(ctx, s, data, flotillaWarmUp)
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

func (s *side) measureVectors(ctx context.Context, with settings, data *vectors.Data, warmUp time.Duration) error {
	client, err := vectors.Connect(ctx, s.addresses, data)
	if err != nil {
		return err
	}
	defer client.Close()
	began, cpu := time.Now(), s.nodes.cpu()
	written, err := client.Load(ctx)
	elapsed, memory := time.Since(began), s.nodes.meanMemoryBytes()
	if err = cmp.Or(err, awaitIdle(ctx, []*side{s})); err != nil {
		return err
	}
	if written > 0 {
		fmt.Printf("| %s | loading | | %.0f | | | %s | %d MiB |\n", s.name, float64(written)/elapsed.Seconds(),
			((s.nodes.cpu() - cpu) / time.Duration(written)).Round(time.Microsecond), memory>>20)
	}
	if with.runs == 0 {
		return nil
	}
	for i, search := range vectors.Searches {
		if i == 1 { // The first has warmed most of the code.
			warmUp /= 4
		}
		if _, err := client.Run(ctx, search, searchesInFlight, warmUp); err != nil {
			return fmt.Errorf("%s on %s: %w", search.Name, s.name, err)
		}
		cpu, queries, results := s.nodes.cpu(), 0, make([]vectors.Result, with.runs)
		for run := range results {
			if results[run], err = client.Run(ctx, search, searchesInFlight, with.pace.Duration); err != nil {
				return fmt.Errorf("%s on %s: %w", search.Name, s.name, err)
			}
			queries += results[run].Queries
			log.Printf("%s on %s: %.0f a second", search.Name, s.name, results[run].PerSecond)
		}
		slices.SortFunc(results, func(a, b vectors.Result) int { return cmp.Compare(a.PerSecond, b.PerSecond) })
		median := results[len(results)/2]
		fmt.Printf("| %s | %s | %.3f | %.0f | %s | %s | %s | %d MiB |\n", s.name, search.Name, median.Recall, median.PerSecond,
			median.P50.Round(100*time.Microsecond), median.P99.Round(100*time.Microsecond),
			((s.nodes.cpu() - cpu) / time.Duration(queries)).Round(time.Microsecond), s.nodes.meanMemoryBytes()>>20)
	}
	return nil
}
