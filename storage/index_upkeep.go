package storage

import (
	"fmt"
	"runtime/debug"

	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
	"flotilla/storage/term"
)

// An index is the postings in its table's segments. Each replica derives them as it writes a segment, so a build is
// just the merges that rewrite the runs without them: bounded in each step, and resumed from the file after a crash,
// a snapshot or a split.

// describe returns a table's descriptor, or nil if the owner knows none.
func (r *Range) describe(id schema.TableID) *schema.Table {
	if r.hooks.Table == nil {
		return nil
	}
	return r.hooks.Table(id)
}

// TablesChanged says that Hooks.Table has other answers, so that indexes may have to be built.
func (r *Range) TablesChanged() {
	wake(r.store.mergeDue)
	wake(r.store.vectorsDue)
}

// planBuild returns a merge that rewrites one run whose postings are not those of its table's indexes, or nil.
func (r *Range) planBuild(v *view) *merge {
	for id, tree := range v.edition.Trees {
		table := r.describe(id)
		if table == nil || tree.Dropped {
			continue
		}
		coverage := term.CoverageOf(term.Indexes(table))
		for i, stored := range tree.Runs {
			if !stored.Covers(coverage) {
				return newMerge(v, tree.Runs[i:i+1])
			}
		}
	}
	return nil
}

// wouldLosePostings reports whether a merge of a table's runs must wait for its descriptor. Too many cannot: a
// dropped table has none for a day, and would keep the range from taking writes.
func (r *Range) wouldLosePostings(id schema.TableID, runs []*run.Run) bool {
	return len(runs) > 0 && len(runs) <= maxRuns && !runs[0].Covers(0) && r.describe(id) == nil
}

// indexBuilds describes the progress of each table whose segments do not all have the postings of its indexes.
func (r *Range) indexBuilds(edition *file.Edition) (builds []Task) {
	for id, tree := range edition.Trees {
		task, coverage := Task{Kind: IndexTask, Table: id}, term.CoverageOf(term.Indexes(r.describe(id)))
		for _, stored := range tree.Runs {
			for _, s := range stored.Segments {
				if task.TotalBytes += s.Stats.Bytes; s.Coverage == coverage {
					task.DoneBytes += s.Stats.Bytes
				}
			}
		}
		if coverage != 0 && task.DoneBytes < task.TotalBytes {
			builds = append(builds, task)
		}
	}
	return builds
}

// IndexStats describes one index in a range.
type IndexStats struct {
	// Runs counts those with postings, whose bytes count among the table's too, or the pieces of a vector index.
	Runs, LargestRunBytes, StoredBytes int64
	// Built says that reads can use the index.
	Built bool
}

// IndexStats describes an index. Two on the same part of a column share their postings.
func (r *Range) IndexStats(table *schema.Table, index *schema.Index) (stats IndexStats, err error) {
	v, err := r.hold()
	if err != nil {
		return stats, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))
	if index.IsVector() {
		return vectorStats(v.edition, table.ID, subjectOf(index)), nil
	}
	id, built := term.NewIndex(table, table.IndexOn(index.Column, index.Part)).ID, true
	for _, stored := range v.edition.Trees[table.ID].Runs {
		var bytes int64
		for _, s := range stored.Segments {
			if postings := s.Postings(v.edition, id); postings != nil {
				bytes += int64(postings.Bytes())
			} else {
				built = false
			}
		}
		stats.Runs += min(bytes, 1)
		stats.StoredBytes, stats.LargestRunBytes = stats.StoredBytes+bytes, max(stats.LargestRunBytes, bytes)
	}
	stats.Built = built
	return stats, nil
}

// checkIndexes returns an error unless a table's postings list each stored cell that is live at now.
func checkIndexes(table *schema.Table, s *sources, now row.Seconds) error {
	indexes := term.Indexes(table)
	for _, stored := range s.runs {
		for _, segment := range stored.Segments {
			for i := range indexes {
				if key := findUnlisted(table, &indexes[i], s.edition, segment, now); key != nil {
					return fmt.Errorf("the index on %s of %s lacks a row with the token %d: this is a bug",
						indexes[i].Column.Name, table, row.Token(key))
				}
			}
		}
	}
	return nil
}

// findUnlisted returns a key of a segment that an index does not list under all its terms, or nil.
func findUnlisted(table *schema.Table, index *term.Index, source run.Source, segment *run.Segment, now row.Seconds) []byte {
	postings := segment.Postings(source, index.ID)
	if postings == nil {
		return nil // no read uses the index before it is built
	}
	type posting struct {
		term  uint64
		place run.Place
	}
	listed := make(map[posting]bool, segment.Stats.Entries)
	postings.All(func(t []byte, place run.Place) { listed[posting{term.Hash(t), place}] = true })

	var cursor run.Cursor
	var deriver term.Deriver
	var versions []row.Version
	cursor.Open(run.New(segment.Run, []*run.Segment{segment}, nil), source, nil)
	for key, whole := cursor.Seek(firstKey), true; key != nil; key = cursor.Next() {
		versions = cursor.AppendVersions(versions[:0])
		if live := deriver.Live(table, key, versions[0], now); live != nil {
			deriver.Each(index, table, key, live, func(t []byte) { whole = whole && listed[posting{term.Hash(t), cursor.Place()}] })
		}
		if !whole {
			return key
		}
	}
	return nil
}
