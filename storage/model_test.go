package storage

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

var modelSeeds = flag.Uint64("model-seeds", 8, "how many seeds TestAgainstNaiveModel runs")

// TestAgainstNaiveModel gives the same commands to the model and to three replicas: one that never flushes,
// and two that flush, merge, build indexes, rewrite their files, crash and copy each other at random. Twice the range splits,
// and goes on as one of its halves. All answers and hashes must agree.
func TestAgainstNaiveModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runModel(t, seed) })
	}
}

func runModel(t *testing.T, seed uint64) {
	w, model := newWorkload(seed), &naiveRange{tables: map[schema.TableID]*naive{}}
	store := manualStore(tinyTuning)
	replicas := []*fixture{openFixture(t, store), openFixture(t, store), openFixture(t, store)}
	for _, f := range replicas {
		f.tables = w.tables
	}
	var log []command
	rows := 0
	for step := range 600 {
		if step%200 == 0 {
			if step > 0 {
				rows += splitModel(t, w, model, replicas)
			}
			planCut(w, replicas)
		}
		c := w.command()
		log = append(log, c)
		if c.narrowed != nil {
			model.dropColumn(c.narrowed, c.dropColumn)
		}
		want, wantErr := model.apply(c.tables, c.mutations, c.now)
		for i, f := range replicas {
			got, err := f.run(c)
			if (err == nil) != (wantErr == nil) || (err != nil && cqlerr.From(err).Code != cqlerr.Invalid) ||
				got.Rejected != want.Rejected || !samePages(got.Current, want.Current) {
				t.Fatalf("step %d, replica %d: %+v\ngot  %v, %v\nwant %v, %v", step, i, c.mutations, got, err, want, wantErr)
			}
		}
		disturb(w.Rand, replicas[1], replicas[2], 12, log)
		disturb(w.Rand, replicas[2], replicas[1], 2, log)
		for range 2 {
			rows += compareRead(t, w, model, replicas)
		}
		if step%25 == 0 {
			if a, b, c := replicas[0].hash(), replicas[1].hash(), replicas[2].hash(); a != b || a != c {
				t.Fatalf("step %d: the hashes are %x, %x and %x", step, a, b, c)
			}
		}
	}
	if rows < 50 {
		t.Errorf("the reads returned only %d rows", rows)
	}
}

func (f *fixture) run(c command) (partition.Outcome, error) {
	if c.drop != 0 {
		f.Begin()
		f.DropTable(c.drop)
		f.End()
	}
	if c.narrowed != nil {
		f.Begin()
		f.DropColumns(c.narrowed.ID, []schema.ColumnID{c.dropColumn})
		f.End()
	}
	return f.command(c.tables, c.mutations, c.now)
}

func disturb(r *rand.Rand, f, other *fixture, flushPercent int, log []command) {
	switch n := r.IntN(1000); {
	case n < 10*flushPercent:
		f.must(f.Flush())
	case n < 400:
		f.mergeStep()
	case n < 420 && f.merge == nil: // a merge that the policy would not choose
		if runs := f.runs(pick(r, log[len(log)-1].tables...)); len(runs) > 0 {
			from := pick(r, 0, r.IntN(len(runs)))
			f.merge = newMerge(f.view.Load(), runs[from:pick(r, len(runs), from+1+r.IntN(len(runs)-from))])
		}
	case n < 450: // a step of a copy, which later flushes and merges must be repeated in
		_, err := f.catchUp(ended, pick(r, token.Ring, f.plannedChild))
		if !errors.Is(err, errSplitting) {
			f.must(err)
		}
	case n < 460:
		f.must(f.Rewrite(f.Context()))
	case n < 470:
		f.AbandonSplit()
	case n < 475:
		f.must(f.MergeAll(f.Context(), pick(r, log[len(log)-1].tables...).ID))
	case n >= 995:
		f.copyFrom(other)
	case n >= 985:
		f.reopen()
	}
	for f.applied < len(log) {
		_, _ = f.run(log[f.applied]) // its result was checked the first time
	}
	f.must(f.view.Load().file.err())
}

func compareRead(t *testing.T, w *workload, model *naiveRange, replicas []*fixture) (rows int) {
	table, read := w.read()
	now := w.now + pick[partition.Micros](w.Rand, 0, 0, 0, -2e6, 2e6)
	for range 3 {
		want, err := model.read(table, read, now)
		replicas[0].must(err)
		for i, f := range replicas {
			if got, err := f.Read(table, read, now, nil); err != nil || !samePages(got, want) {
				t.Fatalf("after %d commands, replica %d: %+v\ngot  %v, %v\nwant %v", f.applied, i, read, got, err, want)
			}
		}
		rows += want.Count
		if read.After = want.Next; want.Next == nil {
			break
		}
	}
	return rows
}

func samePages(a, b partition.Page) bool {
	return a.Count == b.Count && bytes.Equal(a.Rows, b.Rows) && reflect.DeepEqual(a.Next, b.Next)
}
