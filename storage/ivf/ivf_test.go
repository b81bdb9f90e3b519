package ivf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"flotilla/cql/schema"
	"flotilla/cql/vector"
	"flotilla/tests/embeddings"
)

func keyed(vectors [][]float32, similarity schema.Similarity) Vectors {
	return func(yield func([]byte, []float32) bool) {
		for i, v := range vectors {
			if !yield(binary.BigEndian.AppendUint32(nil, uint32(i)), newQuery(v, similarity).Elements) {
				return
			}
		}
	}
}

func newQuery(v []float32, similarity schema.Similarity) *vector.Query {
	query := new(vector.Query)
	query.Reset(embeddings.Encode(v), len(v), similarity)
	return query
}

func build(vectors [][]float32, similarity schema.Similarity) *Index {
	return Open(Build(len(vectors[0]), len(vectors), keyed(vectors, similarity)))
}

// scaled returns Gaussian vectors with each element changed.
func scaled(count, dimensions int, change func(row, i int, x float32) float32) [][]float32 {
	vectors := embeddings.Gaussian(rand.New(rand.NewPCG(1, 1)), count, dimensions)
	for row, v := range vectors {
		for i := range v {
			v[i] = change(row, i, v[i])
		}
	}
	return vectors
}

func TestRecallAndMargins(t *testing.T) {
	const rows, queries, wanted, proposed = 3000, 30, 10, 16
	for name, vectors := range map[string][][]float32{
		"topics":          embeddings.Topics(2, rows+queries, 96),
		"no clusters":     scaled(rows+queries, 127, func(_, _ int, x float32) float32 { return x }),
		"tight clusters":  scaled(rows+queries, 70, func(row, i int, x float32) float32 { return x + float32((row%37*(i+3))%11*20) }),
		"far from origin": scaled(rows+queries, 3, func(_, _ int, x float32) float32 { return 50 + x/10 }),
		"unequal lengths": scaled(rows+queries, 16, func(row, _ int, x float32) float32 { return x * float32(1+row%7) }),
		"one wide element": scaled(rows+queries, 64, func(_, i int, x float32) float32 {
			return x * float32(1+20*(1-min(i, 1)))
		}),
	} {
		for _, similarity := range []schema.Similarity{schema.Cosine, schema.DotProduct, schema.Euclidean} {
			index, hits, outside := build(vectors[:rows], similarity), 0, 0
			var values [][]byte
			for _, v := range vectors[:rows] {
				values = append(values, embeddings.Encode(v))
			}
			var searcher Searcher
			for _, v := range vectors[rows:] {
				query, scores := newQuery(v, similarity), make([]float64, rows)
				for i, value := range values {
					scores[i], _ = query.Score(value)
				}
				least := slices.SortedFunc(slices.Values(scores), func(a, b float64) int { return cmp.Compare(b, a) })[wanted-1]
				searcher.Aim(query)
				for _, c := range searcher.Search([]Scope{{index, 0, rows}}, proposed) {
					if scores[c.Ordinal] >= least {
						hits++
					}
					if math.Abs(scores[c.Ordinal]-c.Score) > c.Margin {
						outside++
					}
				}
			}
			if recall := float64(hits) / (queries * wanted); recall < 0.95 || outside > queries*proposed/50 {
				t.Errorf("%s by %s: recall is %.3f, and %d scores are outside their margin", name, similarity, recall, outside)
			}
		}
	}
}

func TestSearchFindsAllOfASmallScope(t *testing.T) {
	vectors := embeddings.Topics(3, 500, 16)
	var ordinals []int
	var searcher Searcher
	searcher.Aim(newQuery(vectors[0], schema.Cosine))
	for _, c := range searcher.Search([]Scope{{build(vectors, schema.Cosine), 70, 74}}, 5) {
		ordinals = append(ordinals, c.Ordinal)
	}
	if slices.Sort(ordinals); !slices.Equal(ordinals, []int{70, 71, 72, 73}) {
		t.Errorf("got %v", ordinals)
	}
}

func TestAuditFindsMissingAndChangedVectors(t *testing.T) {
	vectors := embeddings.Topics(4, 101, 80)
	index := build(vectors[:100], schema.Euclidean)
	audit := func(vectors [][]float32) string { return fmt.Sprint(index.Audit(keyed(vectors, schema.Euclidean))) }
	got := []string{audit(vectors[:100]), audit(vectors), audit(slices.Concat(vectors[:7], vectors[100:]))}
	if want := []string{"<nil>", "it lacks the row with key 00000064", "it has another vector for the row with key 00000007"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkIndex(b *testing.B) {
	const queries = 100
	for _, rows := range []int{2000, 8000, 50_000} {
		vectors := embeddings.Topics(1, rows+queries, 384)
		var index *Index
		b.Run(fmt.Sprint("build/", rows), func(b *testing.B) {
			for b.Loop() {
				index = build(vectors[:rows], schema.Cosine)
			}
		})
		b.Run(fmt.Sprint("search/", rows), func(b *testing.B) {
			var searcher Searcher
			for i := 0; b.Loop(); i++ {
				searcher.Aim(&vector.Query{Similarity: schema.Cosine, Elements: vectors[rows+i%queries]})
				searcher.Search([]Scope{{index, 0, rows}}, 16)
			}
		})
	}
}
