package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// TestExportMakesAnEqualRange pins a range that then goes on changing. A range filled from the pin must answer as
// a twin that stopped at the pin, also after both have met late writes that only delete markers can turn away.
func TestExportMakesAnEqualRange(t *testing.T) {
	for seed := range 3 * *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, store := newWorkload(seed), manualStore(tinyTuning)
			original, twin, copied := openFixture(t, store), openFixture(t, store), openFixture(t, store)
			run := func(steps int, fixtures ...*fixture) {
				for range steps {
					c := w.command()
					for _, f := range fixtures {
						_, _ = f.run(c) // the model test checks the answers
					}
					if w.chance(10) {
						original.must(original.Flush())
						original.mergeStep()
					}
				}
			}
			run(200, original, twin)
			tables, now := append([]*schema.Table{}, w.tables...), w.now+1e6
			pin, err := original.Pin(now)
			original.must(err)
			defer pin.Release()
			run(50, original)
			original.must(original.Rewrite(t.Context()))

			w.tables = tables
			for _, table := range tables {
				blocks := exportBlocks(t, pin, table)
				w.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
				for _, block := range append(blocks, blocks...) {
					copied.load(table, block, now)
				}
			}
			compare := func(when string) {
				for range 40 {
					table, read := w.read()
					if table.IsCounter() {
						read.Outputs = readOf(table, 0, 0, 1, 2, table.Regular[0].ID).Outputs // counters keep no write times
					}
					want, err := twin.Read(table, read, now, nil)
					twin.must(err)
					if got, err := copied.Read(table, read, now, nil); err != nil || !samePages(got, want) {
						t.Fatalf("%s: %+v\ngot  %v, %v\nwant %v", when, read, got, err, want)
					}
				}
			}
			compare("after the copy")
			for range 100 {
				table := pick(w.Rand, tables...)
				if table.IsCounter() {
					continue
				}
				late := partition.Change{Kind: partition.Insert, Timestamp: epoch + partition.Micros(w.Int64N(int64(now-epoch))) | 1}
				late.Clustering, late.Exact = w.clustering(table, w.IntN(w.rows))
				if edit := w.edit(pick(w.Rand, table.Regular...)); edit.Op == partition.Set || edit.Op == partition.SetElement {
					late.Edits = append(late.Edits, edit)
				}
				m := mutation(table, int64(w.IntN(w.partitions)), late)
				for _, f := range []*fixture{twin, copied} {
					_, err := f.command([]*schema.Table{table}, []partition.Mutation{m}, now)
					f.must(err)
				}
			}
			compare("after late writes")
		})
	}
}

func TestExportCutsARowThatOutgrowsABlock(t *testing.T) {
	table := newTable(1, 10, column(schema.PartitionKey, types.Bigint), column(schema.Regular, types.ListOf(types.Blob)))
	store, random := manualStore(tinyTuning), rand.NewChaCha8([32]byte{})
	original, copied := openFixture(t, store), openFixture(t, store)
	for range 100 {
		element := make([]byte, 10_000)
		_, _ = random.Read(element)
		original.write(table, 1, partition.Change{
			Kind: partition.Update, Timestamp: partition.NoTimestamp, Edits: []partition.Edit{{Op: partition.Append, Column: 1, Value: element}},
		})
	}
	pin, err := original.Pin(original.now)
	original.must(err)
	defer pin.Release()
	blocks := exportBlocks(t, pin, table)
	for _, block := range blocks {
		copied.load(table, block, original.now)
	}
	if len(blocks) < 3 || !bytes.Equal(copied.values(table, readOf(table, 1, 1))[0], original.values(table, readOf(table, 1, 1))[0]) {
		t.Errorf("the list differs, or its megabyte is in only %d blocks", len(blocks))
	}
}

func exportBlocks(t *testing.T, pin *Pin, table *schema.Table) (blocks [][]byte) {
	packer := bulk.NewPacker(func(block []byte, _ int) error {
		blocks = append(blocks, bytes.Clone(block))
		return nil
	})
	for _, span := range []token.Span{{Start: token.Min, End: 0}, {Start: 0, End: token.Max}} {
		if err := pin.Export(table, span, true, packer); err != nil {
			t.Fatal(err)
		}
	}
	return blocks
}

func (f *fixture) load(table *schema.Table, block []byte, now partition.Micros) {
	mutations, err := new(bulk.Unpacker).Unpack(block)
	f.must(err)
	checker := bulk.Checker{Table: table}
	for i := range mutations {
		f.must(checker.Check(&mutations[i]))
		_, err := f.command([]*schema.Table{table}, mutations[i:i+1], now)
		f.must(err)
	}
}
