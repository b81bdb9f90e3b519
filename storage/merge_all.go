package storage

import (
	"context"
	"time"

	"flotilla/cql/schema"
)

// MergeAll merges a table's runs into one, which drops all that is overwritten, expired or past its grace as of the
// last flush. It takes the place of the merge under way.
func (r *Range) MergeAll(ctx context.Context, table schema.TableID) error {
	var m *merge
	for ctx.Err() == nil {
		r.merging.Lock()
		v := r.view.Load()
		tree := v.edition.Trees[table]
		done := m != nil && m.next == nil || len(tree.Runs) == 0 || tree.Dropped
		if !done && (m == nil || r.merge != m && (r.merge == nil || r.merge.paused != m)) {
			m = newMerge(v, tree.Runs)
			r.merge = m
		}
		err, waits := v.file.err(), r.outrunsPieces(v)
		if !done && err == nil && !waits {
			_, err = r.stepMerge()
		}
		r.merging.Unlock()
		if done || err != nil {
			return err
		}
		if waits {
			time.Sleep(pieceBuildTime / 10)
		}
	}
	return ctx.Err()
}
