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

// split gives a span at one end of the ring to a child, which it returns.
func (f *fixture) split(span token.Span) *fixture {
	child := &fixture{TB: f.TB, now: f.now, failed: make(chan error, 8), tables: f.tables}
	state, path := []byte(strconv.Itoa(f.applied)), filepath.Join(f.TempDir(), "child")
	f.must(f.Split(f.Context(), Split{
		Kept: otherSide(span), Child: span, KeptState: state, ChildState: state,
		HandOver: func(move func(string) error) error { return move(path) },
	}))
	child.open(f.store, path)
	f.Cleanup(func() { f.must(child.Close()) })
	return child
}

func upTo(at token.Token) token.Span { return token.Span{Start: token.Min, End: at} }

func otherSide(span token.Span) token.Span {
	if span.Start == token.Min {
		return token.Span{Start: span.End, End: token.Max}
	}
	return upTo(span.Start)
}

// planCut picks a side of a token at, or just below, that of a partition.
func planCut(w *workload, replicas []*fixture) {
	lower := upTo(mutation(plainTable, int64(w.IntN(w.partitions))).Token - token.Token(w.IntN(2)))
	child := pick(w.Rand, lower, otherSide(lower))
	for _, f := range replicas {
		f.plannedChild = child
	}
}

// splitModel splits the model and the replicas, checks both halves, and goes on with one. A parent crashes with
// segments that it has shed and not freed.
func splitModel(t *testing.T, w *workload, model *naiveRange, replicas []*fixture) (rows int) {
	child := replicas[0].plannedChild
	halves := [][]*fixture{nil, slices.Clone(replicas)}
	for _, f := range replicas {
		halves[0] = append(halves[0], f.split(child))
	}
	replicas[1].reopen()
	models := []*naiveRange{model.within(child), model.within(otherSide(child))}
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

func TestMiddleHalvesTheRows(t *testing.T) {
	f := openFixture(t, manualStore(defaultTuning))
	f.fill(plainTable, 12_000, 0)
	whole := f.fileBytes()
	at, lighter := f.Middle(upTo(token.Max - 1))
	child := f.split(upTo(at))
	below, above := len(child.values(plainTable, scanOf(plainTable, 0))), len(f.values(plainTable, scanOf(plainTable, 0)))
	if below+above != 12_000 || min(below, above) < 5_500 || lighter < whole*4/10 || child.fileBytes() > whole*6/10 {
		t.Errorf("%d and %d rows, the first in %d of %d bytes; %d were expected in the lighter half", below, above, child.fileBytes(), whole, lighter)
	}
}

func TestSplitCopiesTheLighterSideAndTheParentReusesItsSpace(t *testing.T) {
	for _, at := range []token.Token{token.Min / 4, token.Max / 4} {
		f := openFixture(t, manualStore(defaultTuning))
		f.fill(plainTable, 12_000, 0)
		whole := f.fileBytes()
		child := f.split(f.LighterSide(token.Ring, at))
		if sent := int64(len(f.snapshotBytes())); child.fileBytes() > whole*5/10 || sent > whole*7/10 {
			t.Errorf("of %d bytes, %d were copied, and the parent's snapshot has %d", whole, child.fileBytes(), sent)
		}
		f.reopen()
		f.settle()
		f.must(f.Flush()) // bbolt reuses pages from the second commit after they were freed
		if f.fill(bystanderTable, 3000, 0); f.fileBytes() > whole+1<<20 {
			t.Errorf("the parent's file grew from %d to %d bytes", whole, f.fileBytes())
		}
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
