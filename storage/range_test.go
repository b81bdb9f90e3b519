package storage

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage/run"
)

// While a small budget keeps the background work busy, each batch rewrites every row of a partition and
// moves a queue on by one. Readers must see whole batches, in order, and the queue's one row.
func TestReadsDuringWritesFlushesAndMerges(t *testing.T) {
	const rows, batches = 20, 1500
	store := newStore(Options{MemoryBytes: 64 << 10}, tinyTuning)
	store.tuning.SegmentBytes = 8 << 10
	store.start()
	t.Cleanup(store.Close)
	f := openFixture(t, store)
	var ended atomic.Int64
	apply := func(key int64, change partition.Change, batch int64) {
		_, err := f.Apply([]*schema.Table{queueTable}, []partition.Mutation{mutation(queueTable, key, change)}, epoch+partition.Micros(batch))
		f.must(err)
	}
	write := func(batch int64) {
		f.Begin()
		for i := range int64(rows) {
			apply(1, insert(clustering(queueTable, i), queueValue, types.EncodeBigint(batch)), batch)
		}
		apply(2, insert(clustering(queueTable, batch), queueValue, types.EncodeBigint(batch)), batch)
		apply(2, deletion(partition.DeleteRow, clustering(queueTable, batch-1), nil), batch)
		f.End()
		ended.Store(batch)
	}
	write(0)
	var readers sync.WaitGroup
	reverse := readOf(queueTable, 1, queueValue)
	reverse.Reverse = true
	for read, want := range map[*partition.Read]int{reverse: rows, readOf(queueTable, 2, queueValue): 1, scanOf(queueTable, queueValue): rows + 1} {
		readers.Go(func() {
			for before := int64(0); before < batches && !t.Failed(); before = ended.Load() {
				values := f.values(queueTable, read)
				if len(values) != want || len(slices.CompactFunc(values, bytes.Equal)) != 1 || types.DecodeBigint(values[0]) < before {
					t.Errorf("after batch %d, a read gave %x", before, values)
				}
			}
		})
	}
	for batch := range int64(batches) {
		if write(batch + 1); store.heldBytes.Load() > 2*store.budget {
			t.Errorf("the buffers hold %d bytes", store.heldBytes.Load())
		}
	}
	readers.Wait()
	if made := f.view.Load().file.lastRun.Load(); made < 20 {
		t.Errorf("only %d runs were made", made)
	}
}

// A copy of the file at each crash point must hold exactly the rows that its state claims.
func TestStateAndRowsAreAtomic(t *testing.T) {
	var f *fixture
	seen, durable := map[string]int{}, ""
	store := newStore(Options{CrashPoint: func(name string) {
		seen[name]++
		content, err := os.ReadFile(f.path)
		f.must(err)
		rows, state, err := readCopy(t, manualStore(tinyTuning), content)
		if want := string(f.State()); err != nil || state != want || (len(rows) > 0 && state != string(slices.MaxFunc(rows, bytes.Compare))) {
			t.Fatalf("at %s: %d rows, state %q, want %q: %v", name, len(rows), state, want, err)
		}
		if state != "" && len(rows) != int(types.DecodeBigint([]byte(state))) {
			t.Fatalf("at %s: %d rows under state %x", name, len(rows), state)
		}
	}}, tinyTuning)
	f = openFixture(t, store)
	f.hooks.Checkpoint = func() []byte { return types.EncodeBigint(int64(f.applied)) }
	f.hooks.Durable = func(state []byte) { durable = string(state) }
	for key := range int64(160) {
		if f.write(plainTable, key, insert(nil, plainValue, types.EncodeBigint(key+1))); key%20 == 19 {
			f.settle()
		}
	}
	if seen[CrashBeforeFlush] != 8 || seen[CrashAfterFlush] != 8 || seen[CrashDuringMerge] < 2 || durable != string(types.EncodeBigint(160)) {
		t.Errorf("passed %v, with %x durable", seen, durable)
	}
}

func TestSpaceIsReclaimed(t *testing.T) {
	table := newTable(2, 10, column(schema.PartitionKey, types.Bigint), column(schema.Clustering, types.Bigint), column(schema.Regular, types.Blob))
	const rows = 200
	for name, remove := range map[string]func(*fixture){
		"ttl":       func(*fixture) {},
		"partition": func(f *fixture) { f.write(table, 1, deletion(partition.DeletePartition, nil, nil)) },
		"range":     func(f *fixture) { f.write(table, 1, deletion(partition.DeleteRange, clustering(table, 0), nil)) },
		"rows": func(f *fixture) {
			for i := range int64(rows) {
				f.write(table, 1, deletion(partition.DeleteRow, clustering(table, i), nil))
			}
		},
		"drop": func(f *fixture) {
			f.Begin()
			f.DropTable(table.ID)
			f.End()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, random := openFixture(t, manualStore(tinyTuning)), rand.NewChaCha8([32]byte{})
			empty := f.hash()
			for i := range int64(rows) {
				change := insert(clustering(table, i), queueValue, make([]byte, 300))
				if _, _ = random.Read(change.Edits[0].Value); name == "ttl" {
					change.TTLSeconds = 2
				}
				f.write(table, 1, change)
			}
			f.settle()
			full := f.Estimates()[table.ID]
			if full.Partitions != 1 || full.Bytes < rows*300 || f.hash() == empty {
				t.Fatalf("the estimate is %+v, and the hash %x", full, f.hash())
			}
			remove(f)
			f.pass(3)
			if left := f.Estimates()[table.ID].Bytes; left > full.Bytes/4 {
				t.Errorf("within grace, %d of %d bytes are left", left, full.Bytes)
			}
			if f.pass(10); len(f.runs(table)) > 0 || f.hash() != empty {
				t.Errorf("after grace, %d runs are left", len(f.runs(table)))
			}
		})
	}
}

func (f *fixture) pass(seconds partition.Micros) {
	f.now += seconds * 1e6
	_, err := f.command(nil, nil, f.now)
	f.must(err)
	f.settle()
}

func TestOverwritesReuseTheFile(t *testing.T) {
	f, random := openFixture(t, manualStore(defaultTuning)), rand.NewChaCha8([32]byte{})
	const rounds, roundBytes = 60, 500 << 10
	for range rounds {
		for key := range int64(roundBytes / 1000) {
			value := make([]byte, 1000)
			_, _ = random.Read(value)
			f.write(plainTable, key, insert(nil, plainValue, value))
		}
		f.settle()
	}
	if info, err := os.Stat(f.path); err != nil || info.Size() > 7*roundBytes {
		t.Errorf("the file has %d bytes: %v", info.Size(), err)
	}
}

// One of the dead rows is damaged, so a read that opened its block would fail.
func TestReadsDoNotOpenDeadBlocks(t *testing.T) {
	const rows = 3000
	deleteRows := func(f *fixture) {
		for i := range int64(rows) {
			f.write(queueTable, 1, deletion(partition.DeleteRow, clustering(queueTable, i), nil))
		}
	}
	for name, remove := range map[string]func(*fixture){
		"expired": func(f *fixture) { f.now += 10e6 },
		"range": func(f *fixture) {
			f.write(queueTable, 1, deletion(partition.DeleteRange, clustering(queueTable, 0), clustering(queueTable, rows)))
		},
		"rows, once read": func(f *fixture) {
			deleteRows(f)
			f.values(queueTable, readOf(queueTable, 1, queueValue))
			f.write(queueTable, 1, insert(clustering(queueTable, rows), queueValue, []byte("last")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, random := openFixture(t, manualStore(defaultTuning)), rand.NewChaCha8([32]byte{})
			var middle []byte
			for i := range int64(rows) {
				change := insert(clustering(queueTable, i), queueValue, make([]byte, 300))
				change.TTLSeconds = 5
				if _, _ = random.Read(change.Edits[0].Value); i == rows/2 {
					middle = change.Edits[0].Value
				}
				f.write(queueTable, 1, change)
			}
			f.write(queueTable, 1, insert(clustering(queueTable, -1), queueValue, []byte("first")), insert(clustering(queueTable, rows), queueValue, []byte("last")))
			f.must(f.Flush())
			remove(f)
			f.damage(middle)
			read := readOf(queueTable, 1, queueValue)
			for _, read.Reverse = range []bool{false, true} {
				if values := f.values(queueTable, read); len(values) != 2 {
					t.Errorf("read %q", values)
				}
			}
		})
	}
}

func TestLargeKeysAndValues(t *testing.T) {
	table := newTable(1, 0, column(schema.PartitionKey, types.Blob), column(schema.Clustering, types.Blob), column(schema.Regular, types.Blob))
	f, read := openFixture(t, manualStore(defaultTuning)), readOf(table, 0, 2)
	read.Key = bytes.Repeat([]byte{7}, 65535)
	var want [][]byte
	for i, size := range []int{3 << 20, 0, 1, 300 << 10, 20 << 10, 5, 5, 5} {
		want = append(want, make([]byte, size))
		_, _ = rand.NewChaCha8([32]byte{}).Read(want[i])
		m := mutation(table, 0, insert(partition.AppendClustering(nil, table, [][]byte{append(make([]byte, 65534), byte(i))}), 2, want[i]))
		m.Key = read.Key
		_, err := f.command([]*schema.Table{table}, []partition.Mutation{m}, f.now)
		f.must(err)
		if !slices.EqualFunc(f.values(table, read), want, bytes.Equal) {
			t.Fatalf("the rows differ after write %d", i)
		}
		f.settle()
	}
	if f.reopen(); !slices.EqualFunc(f.values(table, read), want, bytes.Equal) {
		t.Fatal("the rows differ after reopening")
	}
}

func TestPartitionsThatShareAToken(t *testing.T) {
	f := openFixture(t, manualStore(tinyTuning))
	var want [][]byte
	for key := range int64(40) {
		m := mutation(plainTable, key*7%40, insert(nil, plainValue, types.EncodeBigint(key*7%40)))
		m.Token, want = 5, append(want, types.EncodeBigint(key))
		_, err := f.command([]*schema.Table{plainTable}, []partition.Mutation{m}, f.now)
		if f.must(err); key == 20 {
			f.settle()
		}
	}
	read := readOf(plainTable, 14, plainValue)
	read.Token = 5
	if all, one := f.values(plainTable, scanOf(plainTable, plainValue)), f.values(plainTable, read); !slices.EqualFunc(all, want, bytes.Equal) || !slices.EqualFunc(one, want[14:15], bytes.Equal) {
		t.Errorf("the scan gave %x, and the read %x", all, one)
	}
}

func TestRowOfADroppedColumnIsGone(t *testing.T) {
	f, update := openFixture(t, manualStore(defaultTuning)), insert(nil, plainValue, []byte("x"))
	f.write(plainTable, 1, update)
	update.Kind = partition.Update
	f.write(plainTable, 2, update)
	altered := newTable(plainTable.ID, 0, column(schema.PartitionKey, types.Bigint))
	if keys := f.values(altered, scanOf(altered, 0)); len(keys) != 1 || types.DecodeBigint(keys[0]) != 1 {
		t.Errorf("the keys are %x, but only 1 was inserted", keys)
	}
}

func TestReadOfAnOlderTableHidesNoRowFromLaterReads(t *testing.T) {
	key := func(role schema.ColumnRole) *schema.Column { return column(role, types.Bigint) }
	before := newTable(queueTable.ID, 0, key(schema.PartitionKey), key(schema.Clustering))
	before.Version = queueTable.Version + 1 // versions only have to differ
	f := openFixture(t, manualStore(tinyTuning))
	for n := range int64(3) {
		f.write(queueTable, 1, deletion(partition.DeleteRow, clustering(queueTable, n), nil))
	}
	update := insert(clustering(queueTable, 3), queueValue, []byte("in the new column"))
	update.Kind = partition.Update
	f.write(queueTable, 1, update)
	if rows := f.values(before, readOf(before, 1, 1)); len(rows) != 0 {
		t.Errorf("the table without the column has rows %x", rows)
	}
	if rows := f.values(queueTable, readOf(queueTable, 1, queueValue)); len(rows) != 1 {
		t.Errorf("the table with the column has rows %q", rows)
	}
}

func TestMalformedConditionIsRefused(t *testing.T) {
	f, m := openFixture(t, manualStore(defaultTuning)), mutation(plainTable, 1, insert(nil, plainValue, nil))
	unknownColumn := partition.Predicate{Column: 99, Operator: partition.Equal, Values: [][]byte{nil}}
	m.Check = &partition.Check{Conditions: []partition.Condition{{Kind: partition.IfPredicates, Predicates: []partition.Predicate{unknownColumn}}}}
	_, err := f.command([]*schema.Table{plainTable}, []partition.Mutation{m}, epoch)
	if _, refused := errors.AsType[*cqlerr.Error](err); !refused {
		t.Errorf("the error is %v, which says that the range has failed", err)
	}
}

func TestFlushThatWaitsForAnInstallStoresTheNewState(t *testing.T) {
	leader, follower := openFixture(t, manualStore(defaultTuning)), openFixture(t, manualStore(defaultTuning))
	leader.write(plainTable, 1, insert(nil, plainValue, nil))
	leader.must(leader.Flush())
	flushed := make(chan error, 1)
	follower.store.crashPoint = func(name string) {
		if name == CrashBeforeInstall {
			go func() { flushed <- follower.Flush() }()
		}
	}
	follower.copyFrom(leader)
	follower.must(<-flushed)
	if state := string(follower.State()); state != "1" {
		t.Errorf("the snapshot's rows are stored with state %q", state)
	}
}

func TestDeliveringTwiceChangesNothing(t *testing.T) {
	table := newTable(1, 100, column(schema.PartitionKey, types.Bigint), column(schema.Regular, types.ListOf(types.Int)))
	change := partition.Change{Kind: partition.Update, Timestamp: partition.NoTimestamp, TTLSeconds: 500}
	for i, op := range []partition.EditOp{partition.Append, partition.Prepend, partition.Append, partition.Prepend} {
		change.Edits = append(change.Edits, partition.Edit{Op: op, Column: 1, Value: types.EncodeInt(int32(i))})
	}
	want := table.Regular[0].Type.Join([][]byte{types.EncodeInt(1), types.EncodeInt(3), types.EncodeInt(0), types.EncodeInt(2)})
	f := openFixture(t, manualStore(defaultTuning))
	for range 2 {
		_, err := f.command([]*schema.Table{table}, []partition.Mutation{mutation(table, 1, change)}, epoch)
		f.must(err)
		if f.pass(1); !bytes.Equal(f.values(table, readOf(table, 1, 1))[0], want) {
			t.Fatalf("the list is %x", f.values(table, readOf(table, 1, 1)))
		}
	}
}

func TestBackloggedUntilFlushed(t *testing.T) {
	store := newStore(Options{MemoryBytes: 1 << 20}, defaultTuning)
	busy, calm := openFixture(t, store), openFixture(t, store)
	busy.write(plainTable, 1, insert(nil, plainValue, make([]byte, 1100<<10)))
	calm.write(plainTable, 1, insert(nil, plainValue, nil))
	if !busy.Backlogged() || calm.Backlogged() {
		t.Errorf("busy: %v, calm: %v", busy.Backlogged(), calm.Backlogged())
	}
	if !store.flushOne() || store.flushOne() || busy.Backlogged() || len(calm.State()) > 0 {
		t.Error("just the busy range should have been flushed")
	}
}

func TestLongMergeDoesNotCrowdTheRange(t *testing.T) {
	f, rows := openFixture(t, manualStore(tinyTuning)), int64(0)
	flush := func(count int) {
		for range count {
			rows++
			f.write(plainTable, rows, insert(nil, plainValue, nil))
		}
		f.must(f.Flush())
	}
	flush(1200)
	long := newMerge(f.view.Load(), f.runs(plainTable))
	f.merge = long
	for range crowdedRuns {
		flush(1)
		if f.mergeStep(); f.Backlogged() {
			t.Fatalf("writes are held back by %d runs", len(f.runs(plainTable)))
		}
	}
	if long.next == nil {
		t.Fatal("the merge ended too soon to crowd anything")
	}
	f.settle()
	if found := len(f.values(plainTable, scanOf(plainTable, 0))); found != int(rows) || long.next != nil {
		t.Errorf("%d of %d rows are left, and the long merge stands at %x", found, rows, long.next)
	}
}

func TestRemoveLeavesNoFile(t *testing.T) {
	f, _ := filledFixture(t)
	_, err := f.PrepareSplit(t.Context(), upTo(0))
	f.must(errors.Join(err, f.Remove()))
	if left, err := os.ReadDir(filepath.Dir(f.path)); err != nil || len(left) > 0 {
		t.Errorf("%v are left: %v", left, err)
	}
}

func TestClosedRange(t *testing.T) {
	f := openFixture(t, manualStore(defaultTuning))
	f.write(plainTable, 1, insert(nil, plainValue, nil))
	f.must(f.Close())
	_, readErr := f.Read(plainTable, readOf(plainTable, 1), f.now, nil)
	_, applyErr := f.command(nil, nil, f.now)
	for i, err := range []error{readErr, applyErr, f.Flush(), f.Install(filepath.Join(t.TempDir(), "staged"), f.restore)} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("error %d is %v", i, err)
		}
	}
	if held := f.store.heldBytes.Load(); held != 0 {
		t.Errorf("%d bytes are still counted", held)
	}
}

func TestABufferIsFlushedOnceSlicesHavePaidForIt(t *testing.T) {
	const rows = 1000
	f := openFixture(t, manualStore(defaultTuning))
	for n := range int64(rows) {
		f.write(queueTable, 1, insert(clustering(queueTable, n), queueValue, []byte("v")))
	}
	reads := 0
	for ; reads < 1000 && !f.store.flushOne(); reads++ {
		f.values(queueTable, readOf(queueTable, 1, queueValue))
	}
	if want := int((flushCost + rows*flushCostPerWrite) / (rows * extraPerWalkedRow)); reads != want || len(f.runs(queueTable)) != 1 {
		t.Fatalf("%d runs after %d reads, want 1 after %d", len(f.runs(queueTable)), reads, want)
	}
}

func TestAMergeStillExpiresALargeRow(t *testing.T) {
	f := openFixture(t, manualStore(defaultTuning))
	value := make([]byte, 50<<10)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(value)
	for key, seconds := range []int32{0, 10, 1000} {
		change := insert(nil, plainValue, value)
		change.TTLSeconds = seconds
		f.write(plainTable, int64(key), change)
		f.must(f.Flush())
	}
	_, err := f.command(nil, nil, f.now+100e6)
	f.must(errors.Join(err, f.Flush(), f.MergeAll(t.Context(), plainTable.ID)))
	if stored := f.runs(plainTable)[0].Stats.Bytes; stored/int64(len(value)) != 2 || len(f.values(plainTable, scanOf(plainTable, plainValue))) != 2 {
		t.Errorf("%d bytes are stored, want those of the two rows that live", stored)
	}
}

func TestMergesPassOnLargeRowsWithoutWritingThem(t *testing.T) {
	const flushes, rowsEach, valueBytes = 2 * mergeWidth, 3, 50 << 10
	f := openFixture(t, manualStore(defaultTuning))
	random, want := rand.NewChaCha8([32]byte{1}), map[int64][]byte{}
	homes := map[run.Name]bool{}
	for flush := range int64(flushes) {
		for key := flush * (rowsEach - 1); key <= (flush+1)*(rowsEach-1); key++ { // the first overwrites the last before
			want[key] = make([]byte, valueBytes)
			_, _ = random.Read(want[key])
			f.write(plainTable, key, insert(nil, plainValue, want[key]))
		}
		f.must(f.Flush())
		for _, s := range f.runs(plainTable)[0].Segments {
			homes[s.Name()] = true
		}
		for f.mergeStep() {
		}
	}
	f.must(f.MergeAll(t.Context(), plainTable.ID))
	f.reopen()
	merged := f.runs(plainTable)
	if len(merged) != 1 || len(merged[0].Segments) != len(want) {
		t.Fatalf("%d runs, the first of %d segments; want 1 of %d", len(merged), len(merged[0].Segments), len(want))
	}
	for _, s := range merged[0].Segments {
		if !homes[s.Home()] {
			t.Errorf("a merge wrote segment %v", s.Home())
		}
	}
	other := openFixture(t, f.store)
	other.copyFrom(f)
	for key, value := range want {
		if got := other.values(plainTable, readOf(plainTable, key, plainValue)); len(got) != 1 || !bytes.Equal(got[0], value) {
			t.Errorf("row %d changed", key)
		}
	}
}
