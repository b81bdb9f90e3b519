package storage

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/cql/vector"
	"flotilla/storage/file"
)

// The columns of a vectorFixture's table.
const (
	vectorKey schema.ColumnID = iota
	vectorClustering
	vectorValue
	vectorLabel
)

const (
	vectorDimensions = 8
	vectorLabels     = 20
)

type vectorFixture struct {
	*fixture
	table  *schema.Table
	random *rand.Rand
}

func openVectorFixture(t *testing.T, seed uint64, role schema.ColumnRole, similarity schema.Similarity, pieceVectors int) *vectorFixture {
	table := newTable(1, 2, column(schema.PartitionKey, types.Bigint), column(schema.Clustering, types.Bigint),
		column(role, types.VectorOf(types.Float, vectorDimensions)), column(schema.Regular, types.Int))
	table.Indexes = []*schema.Index{
		{Name: "near", Column: vectorValue, Class: "sai", Similarity: similarity},
		{Name: "labels", Column: vectorLabel, Class: "sai"},
	}
	sizes := tuning{BlockBytes: 400, SegmentBytes: 3000, stepSegments: 2, stepEntries: 200, gapRows: 2, pieceVectors: pieceVectors}
	f := &vectorFixture{openFixture(t, manualStore(sizes)), table, rand.New(rand.NewPCG(seed, 1))}
	f.tables = []*schema.Table{table}
	return f
}

func (f *vectorFixture) vector() (value []byte) {
	for range vectorDimensions {
		value = append(value, types.EncodeFloat(float32(f.random.NormFloat64()))...)
	}
	return value
}

func (f *vectorFixture) put(key, row int64, value []byte, ttlSeconds int32) {
	near := insert(clustering(f.table, row), vectorValue, value)
	if near.TTLSeconds = ttlSeconds; f.table.HasStatics() {
		near.Kind, near.Clustering = partition.UpdateStatic, nil
	}
	f.write(f.table, key, near, insert(clustering(f.table, row), vectorLabel, types.EncodeInt(f.random.Int32N(vectorLabels))))
}

func (f *vectorFixture) fill(rows int64) {
	for i := range rows {
		f.put(i/4, i%4, f.vector(), 0)
	}
	f.settleVectors()
}

func (f *vectorFixture) settleVectors() {
	for f.settle(); f.vectorStep(); {
	}
	f.hash() // checks the pieces against the rows
}

func (f *vectorFixture) pieces() []*file.Piece { return f.view.Load().edition.Pieces }

type vectorCoverage struct {
	Vectors        int
	UncoveredBytes int64
}

func (f *vectorFixture) stats() (sum vectorCoverage) {
	for _, p := range f.pieces() {
		sum.Vectors += p.Vectors
	}
	for _, r := range f.runs(f.table) {
		sum.UncoveredBytes += uncoveredBytes(f.view.Load().edition, r, subjectOf(f.table.Indexes[0]))
	}
	return sum
}

// compare returns what a search finds, and the best that a plain read gives. A row is its encoded outputs.
func (f *vectorFixture) compare(read partition.Read, target []byte, count int) (found, best []string) {
	read.Outputs = scanOf(f.table, vectorKey, vectorClustering, vectorValue).Outputs
	var query vector.Query
	query.Reset(target, vectorDimensions, f.table.Indexes[0].Similarity)
	scores := map[string]float64{}
	for next := read; ; {
		page, err := f.Read(f.table, &next, f.now, nil)
		f.must(err)
		for values := range page.All(len(read.Outputs)) {
			if score, ok := query.Score(values[2]); ok {
				var one partition.Page
				one.AppendRow(values...)
				best, scores[string(one.Rows)] = append(best, string(one.Rows)), score
			}
		}
		if next.After = page.Next; page.Next == nil {
			break
		}
	}
	slices.SortStableFunc(best, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })

	read.Nearest, read.PerPartitionLimit = &partition.Nearest{Column: vectorValue, Vector: target, Count: count}, count
	page, err := f.Read(f.table, &read, f.now, nil)
	f.must(err)
	for n := range page.Neighbours() {
		if score, live := scores[string(n.Outputs)]; !live || score != n.Score || slices.Contains(found, string(n.Outputs)) {
			f.Fatalf("row %x %x is gone, filtered out, changed or found twice", n.Key, n.Clustering)
		}
		found = append(found, string(n.Outputs))
	}
	if best = best[:min(len(best), count)]; len(found) != len(best) {
		f.Fatalf("found %d rows, want %d", len(found), len(best))
	}
	return found, best
}

func (f *vectorFixture) recall(read *partition.Read) float64 {
	const queries, count = 20, 10
	hits := 0
	for range queries {
		found, best := f.compare(*read, f.vector(), count)
		hits += len(slices.DeleteFunc(found, func(row string) bool { return !slices.Contains(best, row) }))
	}
	return float64(hits) / (queries * count)
}

func (f *vectorFixture) wantIndexed(read *partition.Read, when string) {
	f.Helper()
	f.hash() // checks the pieces against the rows
	if stats, recall := f.stats(), f.recall(read); stats.UncoveredBytes > 0 || stats.Vectors == 0 || recall < 0.95 {
		f.Fatalf("%s: recall is %.2f with %+v", when, recall, stats)
	}
}

func (f *vectorFixture) randomRead(keys int64) partition.Read {
	read := scanOf(f.table)
	switch f.random.IntN(4) {
	case 0:
		if read = readOf(f.table, f.random.Int64N(keys)); f.random.IntN(2) == 0 {
			read.Slices = []partition.Slice{{Start: clustering(f.table, 2), End: clustering(f.table, 5)}}
		}
	case 1:
		read.Span.Start = token.Token(f.random.Uint64() >> 2)
	}
	if f.random.IntN(3) == 0 {
		operator := []partition.Operator{partition.Equal, partition.Less}[f.random.IntN(2)]
		read.Filters = []partition.Predicate{{Column: vectorLabel, Operator: operator, Values: [][]byte{types.EncodeInt(f.random.Int32N(vectorLabels))}}}
	}
	return *read
}

// Pieces of so few vectors are read whole, so every search must be exact.
func TestVectorSearchEqualsAScan(t *testing.T) {
	const keys, rows = 40, 8
	for seed := range uint64(6) {
		role := []schema.ColumnRole{schema.Regular, schema.Static}[seed/3]
		f := openVectorFixture(t, seed, role, []schema.Similarity{schema.Cosine, schema.DotProduct, schema.Euclidean}[seed%3], 24)
		for step := range 2500 {
			key, row := f.random.Int64N(keys), f.random.Int64N(rows)
			switch choice := f.random.IntN(200); {
			case choice < 100:
				f.put(key, row, f.vector(), int32(f.random.IntN(8)/7*2))
			case choice < 102: // as from before the index
				f.put(key, row, bytes.Repeat([]byte{byte(0xff * (choice % 2))}, 4*vectorDimensions), 0)
			case choice < 115:
				f.write(f.table, key, deletion(partition.DeleteRow, clustering(f.table, row), nil))
			case choice < 119:
				f.write(f.table, key, deletion(partition.DeleteRange, clustering(f.table, row), clustering(f.table, row+3)))
			case choice < 121:
				f.write(f.table, key, deletion(partition.DeletePartition, nil, nil))
			case choice < 123:
				f.now += 1e6
			case choice < 127:
				f.must(f.Flush())
			case choice < 140:
				f.mergeStep()
			case choice < 165:
				f.vectorStep()
			case choice < 166:
				f.reopen()
				f.hash() // checks the pieces against the rows
			case choice < 167:
				f.must(f.Rewrite(t.Context()))
			default:
				if found, best := f.compare(f.randomRead(keys), f.vector(), 1+f.random.IntN(12)); !slices.Equal(found, best) {
					t.Fatalf("seed %d, step %d:\nfound %x\nwant  %x", seed, step, found, best)
				}
			}
		}
		f.settleVectors()
	}
}

func TestVectorIndexSurvives(t *testing.T) {
	const rows = 4000
	f := openVectorFixture(t, 1, schema.Regular, schema.Cosine, 1500)
	all := scanOf(f.table)
	f.fill(rows)
	f.wantIndexed(all, "when built")
	f.reopen()
	f.wantIndexed(all, "after a restart")

	copied := openVectorFixture(t, 2, schema.Regular, schema.Cosine, 1500)
	copied.copyFrom(f.fixture)
	copied.now = f.now
	copied.wantIndexed(all, "in a snapshot")

	child := &vectorFixture{copied.split(upTo(0)), f.table, f.random}
	copied.wantIndexed(all, "in the upper half")
	child.wantIndexed(all, "in the lower half")
	copied.split(otherSide(upTo(token.Max / 2)))
	copied.wantIndexed(all, "in the third quarter")

	// No merge runs, so nine in ten of the first pieces' vectors are out of date.
	for i := range int64(rows) {
		if i%10 > 4 {
			f.write(f.table, i/4, deletion(partition.DeleteRow, clustering(f.table, i%4), nil))
		} else if i%10 > 0 {
			f.put(i/4, i%4, f.vector(), 0)
		}
	}
	for f.must(f.Flush()); f.vectorStep(); {
	}
	f.wantIndexed(all, "after updates and deletes")
	if f.settleVectors(); f.stats().Vectors != rows/2 {
		t.Errorf("after a merge the index has %+v, want %d vectors", f.stats(), rows/2)
	}
}

func TestVectorIndexFollowsTheSchema(t *testing.T) {
	f := openVectorFixture(t, 1, schema.Regular, schema.Cosine, 100)
	indexed := *f.table
	at := func(version schema.Version, indexes []*schema.Index) int {
		table := indexed
		table.Version, table.Indexes = version, indexes
		f.table, f.tables = &table, []*schema.Table{&table}
		for f.vectorStep() {
		}
		return len(f.pieces())
	}
	at(1, nil)
	f.fill(200)
	if created, replaying, dropped := at(2, indexed.Indexes), at(1, nil), at(3, nil); created != 2 || replaying != 2 || dropped != 0 {
		t.Errorf("pieces: %d when created, %d under an older descriptor, %d when dropped; want 2, 2, 0", created, replaying, dropped)
	}
}

func TestSearchesGetALargeBufferIndexed(t *testing.T) {
	const rows = 2000
	f := openVectorFixture(t, 1, schema.Regular, schema.Euclidean, rows)
	for i := range int64(rows) {
		f.put(i, 0, f.vector(), 0)
	}
	searches := 0
	for ; searches < 100 && !f.store.flushOne(); searches++ {
		f.compare(*scanOf(f.table), f.vector(), 1)
	}
	if least := int(flushCost / (rows * extraPerSearchedRow)); searches < least || searches > 3*least {
		t.Fatalf("the buffer was flushed after %d searches, and want %d to %d", searches, least, 3*least)
	}
	if !f.vectorStep() || f.stats().Vectors != rows {
		t.Errorf("got %+v, want %d vectors", f.stats(), rows)
	}
}

func TestDamagedPieceIsFound(t *testing.T) {
	for part := range 8 {
		f := openVectorFixture(t, 1, schema.Regular, schema.Euclidean, 1000)
		f.fill(400)
		piece := bytes.Clone(f.view.Load().edition.PieceBytes(f.pieces()[0]))
		f.must(f.Close())
		data, err := os.ReadFile(f.path)
		f.must(err)
		data[bytes.Index(data, piece)+part*len(piece)/8] ^= 1
		f.must(os.WriteFile(f.path, data, 0o600))
		f.open(f.store, f.path)
		if err := f.sendSnapshot(); !errors.Is(err, ErrDamaged) {
			t.Errorf("part %d: a snapshot gave %v", part, err)
		}
		f.reopen()
		read := scanOf(f.table, vectorKey)
		read.Nearest = &partition.Nearest{Column: vectorValue, Vector: f.vector(), Count: 1000}
		if _, err := f.Read(f.table, read, f.now, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("part %d: a search gave %v", part, err)
		}
	}
}
