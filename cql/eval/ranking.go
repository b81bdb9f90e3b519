package eval

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/vector"
)

// ranking is what a Collector keeps for a Read that has Nearest. It takes rows in any order, but each only once.
type ranking struct {
	column *schema.Column
	query  vector.Query
	// best is nearest first, and then in the table's order. Its spare capacity has memory to reuse.
	best        []rankedRow
	outputBytes int
}

type rankedRow struct {
	partition.Neighbour
	memory []byte
}

func (c *Collector) resetRanking() {
	r, nearest := &c.ranking, c.read.Nearest
	r.column, r.best, r.outputBytes = c.view.column(nearest.Column), r.best[:0], 0
	index := c.view.table.VectorIndex(nearest.Column)
	if index == nil || !r.query.Reset(nearest.Vector, r.column.Type.Dimension, index.Similarity) {
		c.view.err = fmt.Errorf("column %s of table %s has no vector index that takes this query", r.column.Name, c.view.table)
	}
}

// Query returns the vector of a search, or nil if the read does not fit the table.
func (c *Collector) Query() *vector.Query {
	if c.stopped {
		return nil
	}
	return &c.ranking.query
}

// Threshold returns the score below which a row is of no use to a search. It only rises.
func (c *Collector) Threshold() float64 {
	if best := c.ranking.best; len(best) == c.read.Nearest.Count {
		return best[len(best)-1].Score
	}
	return math.Inf(-1)
}

// rank keeps the row in view if it is among the nearest so far.
func (c *Collector) rank() {
	r := &c.ranking
	score, ok := r.query.Score(c.view.output(partition.Value, r.column))
	if !ok || score < c.Threshold() {
		return
	}
	found := partition.Neighbour{Score: score, Key: c.key}
	if c.view.row != nil {
		found.Clustering = c.view.row.Clustering
	}
	at, _ := slices.BinarySearchFunc(r.best, &found, compareRanks)
	if at == c.read.Nearest.Count {
		return
	}
	if last := len(r.best) - 1; last+1 == c.read.Nearest.Count {
		r.outputBytes -= len(r.best[last].Outputs)
		r.best = r.best[:last]
	}
	r.best = slices.Grow(r.best, 1)[:len(r.best)+1]
	memory := append(append(r.best[len(r.best)-1].memory[:0], found.Key...), found.Clustering...)
	keyEnd, clusteringEnd := len(found.Key), len(memory)
	if r.outputBytes < maxPageBytes {
		for i, column := range c.outputs {
			memory = c.view.appendOutput(memory, c.read.Outputs[i].Kind, column)
		}
		found.Outputs = memory[clusteringEnd:]
		r.outputBytes += len(found.Outputs)
	}
	found.Key, found.Clustering = memory[:keyEnd], memory[keyEnd:clusteringEnd]
	copy(r.best[at+1:], r.best[at:])
	r.best[at] = rankedRow{found, memory}
}

func compareRanks(a rankedRow, b *partition.Neighbour) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Or(cmp.Compare(token.Of(a.Key), token.Of(b.Key)), bytes.Compare(a.Key, b.Key), bytes.Compare(a.Clustering, b.Clustering))
}

// rankedPage returns the answer to a search.
func (c *Collector) rankedPage() partition.Page {
	const mostKeptBytes = 256 << 10
	page, best := c.page, c.ranking.best
	for i := range best {
		page.AppendNeighbour(&best[i].Neighbour)
	}
	if len(page.Rows) > mostKeptBytes {
		c.ranking.best = nil
	}
	return page
}
