package run

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/row"
	"flotilla/storage/term"
)

type segmentsInMemory map[*Segment][]byte

func (m segmentsInMemory) SegmentBytes(s *Segment) []byte { return m[s] }
func (segmentsInMemory) ReadAhead([]byte)                 {}

var indexedTable = schema.NewTable(schema.Table{
	Columns: []*schema.Column{{Type: types.Bigint}, {ID: 1, Name: "v", Type: types.Bigint, Role: schema.Regular}},
	Indexes: []*schema.Index{{Column: 1}},
})

// buildIndexed returns a run with a row for each value, whose token is the value's position.
func buildIndexed(values []int64) (*Run, segmentsInMemory) {
	var b Builder
	var merger row.Merger
	b.Reset(Sizes{BlockBytes: 300, SegmentBytes: 2000}, ID{}, 0)
	b.Index(indexedTable, 0)
	for i, value := range values {
		key := append(row.AppendPrefix(nil, token.Token(i), []byte{1}), row.KindRegular)
		b.Add(key, merger.Of([]row.Cell{{Slot: row.ColumnSlot(1), Value: types.EncodeBigint(value)}}), 0)
	}
	var segments []*Segment
	source := segmentsInMemory{}
	for _, built := range b.Finish() {
		segments, source[built.Segment] = append(segments, built.Segment), built.Bytes
	}
	return New(ID{}, segments, nil), source
}

func findBetween(r *Run, source Source, least, most int64) (found []int) {
	bound := func(op partition.Operator, value int64) partition.Predicate {
		return partition.Predicate{Column: 1, Operator: op, Values: [][]byte{types.EncodeBigint(value)}}
	}
	filters := []partition.Predicate{bound(partition.GreaterOrEqual, least), bound(partition.LessOrEqual, most)}
	if least == most {
		filters = []partition.Predicate{bound(partition.Equal, least)}
	}
	var c HitCursor
	c.Open(r, source, nil, &new(term.Deriver).Searches(indexedTable, filters)[0], Begin(), nil)
	defer c.Close()
	for key := c.Seek(row.AppendToken(nil, 0), false); key != nil; key = c.Seek(append(bytes.Clone(key), 0), false) {
		found = append(found, int(row.Token(key)))
	}
	return found
}

// The run is searched as a merge shows it: growing at its end, and then cut at its front.
func TestSearchesAgreeWithValuesBeforeAndAfterAnAtlas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	values := make([]int64, 3000)
	for i := range values {
		values[i] = random.Int64N(1<<random.IntN(62)) - 1000 // dense in places, and sparse in others
	}
	sorted := slices.Sorted(slices.Values(values))
	whole, source := buildIndexed(values)
	for _, segments := range [][]*Segment{whole.Segments[:10], whole.Segments, whole.Segments[3:]} {
		r := New(ID{}, segments, nil)
		for range 3 * missesPerAtlas {
			at := random.IntN(len(sorted) - 100)
			least, most := sorted[at]+random.Int64N(2), sorted[at+[]int{0, 0, 3, 99}[random.IntN(4)]]
			var want []int
			for i := int(row.Token(segments[0].First)); i <= int(row.Token(segments[len(segments)-1].Last)); i++ {
				if least <= values[i] && values[i] <= most {
					want = append(want, i)
				}
			}
			if got := findBetween(r, source, least, most); !slices.Equal(got, want) {
				t.Fatalf("[%d, %d] in %d segments: got %v, want %v", least, most, len(segments), got, want)
			}
		}
		if segments[0].directory.Load().postings[0].atlas.Load() == nil || len(whole.Segments) <= groupSegments {
			t.Fatalf("no atlas was drawn for %d of %d segments", len(segments), len(whole.Segments))
		}
	}
}

func TestDamagedPostingsAreNoticed(t *testing.T) {
	r, source := buildIndexed([]int64{1, 2, 3})
	s := r.Segments[0]
	source[s][s.BlockBytes+2] ^= 1
	for name, read := range map[string]func(){"a search": func() { findBetween(r, source, 1, 3) }, "Verify": func() { s.Verify(source) }} {
		func() {
			defer func() {
				if _, ok := recover().(Damage); !ok {
					t.Errorf("%s found no damage", name)
				}
			}()
			read()
		}()
	}
}
