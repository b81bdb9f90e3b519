// Package vectors measures search by vector on any CQL cluster: its speed, and its recall against exact search.
package vectors

import (
	"fmt"
	"slices"
	"sort"

	"github.com/tphakala/simd/f32"

	"flotilla/tests/embeddings"
)

const (
	nearest    = 10
	queryCount = 1000
	labels     = 1000
)

// Search is one kind of query. Row n has the label n % labels.
type Search struct {
	Name string
	// belowLabel, unless zero, keeps to the rows with a lower label.
	belowLabel int
}

// Searches lists them all.
var Searches = []Search{{"all rows", 0}, {"filter keeps 10%", labels / 10}, {"filter keeps 0.5%", labels / 200}}

// Data is rows, queries that are not among them, and the right answers by cosine similarity.
type Data struct {
	rows, queries [][]float32
	exact         map[Search][]ranking
}

// NewData takes its queries from the end of vectors, and scales all to length 1.
func NewData(vectors [][]float32) (*Data, error) {
	if len(vectors) < 3*queryCount {
		return nil, fmt.Errorf("%d vectors are too few: the last %d are queries, and the filters need %d rows", len(vectors), queryCount, 2*queryCount)
	}
	for _, v := range vectors {
		f32.Normalize(v, v)
	}
	d := &Data{rows: vectors[:len(vectors)-queryCount], queries: vectors[len(vectors)-queryCount:], exact: map[Search][]ranking{}}
	rankings := make([][]ranking, len(Searches))
	for i, search := range Searches {
		rankings[i] = make([]ranking, queryCount)
		d.exact[search] = rankings[i]
	}
	scores := make([]float32, queryCount)
	for row, v := range d.rows {
		f32.DotProductBatch(scores, d.queries, v)
		for i, search := range Searches {
			if search.keeps(row) {
				for query, score := range scores {
					rankings[i][query].offer(row, score)
				}
			}
		}
	}
	return d, nil
}

// Topics returns the standard data with that many rows.
func Topics(rows int) (*Data, error) { return NewData(embeddings.Topics(1, rows+queryCount, 384)) }

// Size returns the number of rows, and of elements in each.
func (d *Data) Size() (rows, dimensions int) { return len(d.rows), len(d.rows[0]) }

func (s Search) keeps(row int) bool { return s.belowLabel == 0 || row%labels < s.belowLabel }

// ranking is the nearest rows, best first.
type ranking []scoredRow

type scoredRow struct {
	row   int
	score float32
}

func (r *ranking) offer(row int, score float32) {
	best := *r
	if len(best) == nearest && score <= best[nearest-1].score {
		return
	}
	at := sort.Search(len(best), func(i int) bool { return best[i].score < score })
	*r = slices.Insert(best[:min(len(best), nearest-1)], at, scoredRow{row, score})
}

func (r ranking) has(row int) bool {
	return slices.ContainsFunc(r, func(s scoredRow) bool { return s.row == row })
}
