package storage

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// ended lets a copy make just one step.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// split returns the child.
func (f *fixture) split(at token.Token) *fixture {
	child := &fixture{TB: f.TB, now: f.now, failed: make(chan error, 8)}
	state, path := []byte(strconv.Itoa(f.applied)), filepath.Join(f.TempDir(), "child")
	f.must(f.Split(f.Context(), Split{
		At: at, KeptState: state, ChildState: state, HandOver: func(move func(string) error) error { return move(path) },
	}))
	child.open(f.store, path)
	f.Cleanup(func() { f.must(child.Close()) })
	return child
}

// planCut picks a token at, or just below, that of a partition.
func planCut(w *workload, replicas []*fixture) {
	at := mutation(plainTable, int64(w.IntN(w.partitions))).Token - token.Token(w.IntN(2))
	for _, f := range replicas {
		f.plannedCut = at
	}
}

// splitModel splits the model and the replicas, checks both halves, and goes on with one.
func splitModel(t *testing.T, w *workload, model *naiveRange, replicas []*fixture) (rows int) {
	at := replicas[0].plannedCut
	halves := [][]*fixture{nil, slices.Clone(replicas)}
	for _, f := range replicas {
		halves[0] = append(halves[0], f.split(at))
	}
	models := []*naiveRange{model.within(token.Span{Start: token.Min, End: at}), model.within(token.Span{Start: at, End: token.Max})}
	for i, half := range halves {
		for range 40 {
			rows += compareRead(t, w, models[i], half)
		}
		if a, b, c := half[0].hash(), half[1].hash(), half[2].hash(); a != b || a != c {
			t.Fatalf("after a split, the hashes are %x, %x and %x", a, b, c)
		}
	}
	kept := w.IntN(2)
	*model = *models[kept]
	copy(replicas, halves[kept])
	return rows
}

func (f *fixture) fill(table *schema.Table, rows int64, ttlSeconds int32) {
	for key := range rows {
		f.writeRandom(table, key, insert(nil, plainValue, nil), ttlSeconds)
	}
	f.settle()
}

// writeRandom gives an insert 1,000 bytes that do not compress.
func (f *fixture) writeRandom(table *schema.Table, key int64, change partition.Change, ttlSeconds int32) {
	change.Edits[0].Value, change.TTLSeconds = make([]byte, 1000), ttlSeconds
	_, _ = rand.NewChaCha8([32]byte{byte(f.now), byte(f.now >> 8)}).Read(change.Edits[0].Value)
	f.write(table, key, change)
}

func (f *fixture) fileBytes() int64 {
	info, err := os.Stat(f.path)
	f.must(err)
	return info.Size()
}

func TestSplitInTheMiddleHalvesTheFile(t *testing.T) {
	f := openFixture(t, manualStore(defaultTuning))
	f.fill(plainTable, 12_000, 0)
	whole := f.fileBytes()
	at, lighter := f.Middle(token.Span{Start: token.Min, End: token.Max - 1})
	child := f.split(at)
	below, above := len(child.values(plainTable, scanOf(plainTable, 0))), len(f.values(plainTable, scanOf(plainTable, 0)))
	if below+above != 12_000 || min(below, above) < 5_500 || lighter < whole*4/10 || max(f.fileBytes(), child.fileBytes()) > whole*6/10 {
		t.Errorf("%d and %d rows, in %d and %d of %d bytes; %d were expected in the lighter half",
			below, above, child.fileBytes(), f.fileBytes(), whole, lighter)
	}
}

func TestOnePartitionHasNoMiddle(t *testing.T) {
	f := openFixture(t, manualStore(tinyTuning))
	for i := range int64(500) {
		f.write(queueTable, 1, insert(clustering(queueTable, i), queueValue, types.EncodeBigint(i)))
	}
	f.settle()
	if at, lighter := f.Middle(token.Ring); lighter != 0 || at != -1 {
		t.Errorf("the middle is %d, with %d bytes on its lighter side", at, lighter)
	}
}

func TestUpkeepReturnsSpace(t *testing.T) {
	table := newTable(1, 10, column(schema.PartitionKey, types.Bigint), column(schema.Regular, types.Blob), column(schema.Regular, types.Blob))
	for name, remove := range map[string]func(*fixture){
		"expiry": func(f *fixture) {
			f.fill(table, 9000, 5)
			if f.AwaitsClock(f.now+1e6) || !f.AwaitsClock(f.now+6e6) {
				f.Error("the range should await the clock from the moment that its rows expire")
			}
			f.now += 20e6
			_, _ = f.command(nil, nil, f.now)
		},
		"expiry among longer TTLs": func(f *fixture) {
			for key := range int64(9000) {
				f.writeRandom(table, key, insert(nil, plainValue, nil), pick[int32](rand.New(rand.NewPCG(uint64(key), 0)), 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 9999))
			}
			f.settle()
			f.now += 20e6
			_, _ = f.command(nil, nil, f.now)
		},
		"short range deletes": func(f *fixture) {
			for i := range int64(9000) {
				f.writeRandom(queueTable, i/20, insert(clustering(queueTable, i%20), queueValue, nil), 0)
			}
			f.settle()
			for key := range int64(9000 / 20) {
				f.write(queueTable, key, deletion(partition.DeleteRange, clustering(queueTable, 1), nil))
			}
		},
		"deletes": func(f *fixture) {
			f.fill(table, 9000, 0)
			for key := range int64(9000) {
				f.write(table, key, deletion(partition.DeleteRow, nil, nil))
			}
		},
		"dropped column": func(f *fixture) {
			f.fill(table, 9000, 0)
			f.Begin()
			f.DropColumns(table.ID, []schema.ColumnID{plainValue})
			f.End()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := openFixture(t, manualStore(defaultTuning))
			f.fill(bystanderTable, 1000, 0)
			remove(f)
			full, hash := f.fileBytes(), f.hash()
			for range 3 {
				for f.keepUp(); f.mergeStep(); {
				}
			}
			if left := f.fileBytes(); left > full/3 || f.hash() != hash || len(f.values(bystanderTable, scanOf(bystanderTable, 0))) != 1000 {
				t.Errorf("%d of %d bytes are left, and the hash went from %x to %x", left, full, hash, f.hash())
			}
		})
	}
}

var bystanderTable = newTable(3, 864000, column(schema.PartitionKey, types.Bigint), column(schema.Regular, types.Blob))
