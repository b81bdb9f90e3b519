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

// wouldLosePostings reports whether a merge of a table's runs must wait for its descriptor.
func (r *Range) wouldLosePostings(id schema.TableID, runs []*run.Run) bool {
	return len(runs) > 0 && !runs[0].Covers(0) && r.describe(id) == nil
}

// IndexIsBuilt reports whether reads can use an index. A vector index serves them from the start.
func (r *Range) IndexIsBuilt(table *schema.Table, index *schema.Index) bool {
	if index.IsVector() {
		return true
	}
	built, _ := r.hasPostings(table, table.IndexOn(index.Column, index.Part)) // a range reports its own failure
	return built
}

func (r *Range) hasPostings(table *schema.Table, index *schema.Index) (has bool, err error) {
	v, err := r.hold()
	if err != nil {
		return false, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))
	s := v.table(table.ID, allWrites, nil)
	return s.hasPostings(term.NewIndex(table, index).ID, term.CoverageOf(term.Indexes(table))), nil
}

// IndexState is how far the indexes of one table are built in a range.
type IndexState struct {
	// Bytes is what their postings take, and UnbuiltBytes is the size of the segments that have yet to be rewritten.
	Bytes, UnbuiltBytes int64
}

// IndexState describes a table's indexes.
func (r *Range) IndexState(table *schema.Table) (state IndexState) {
	coverage := term.CoverageOf(term.Indexes(table))
	for _, stored := range r.view.Load().edition.Trees[table.ID].Runs {
		for _, s := range stored.Segments {
			if state.Bytes += int64(s.PostingsBytes); s.Coverage != coverage {
				state.UnbuiltBytes += s.Stats.Bytes
			}
		}
	}
	return state
}

// checkIndexes returns an error unless a table's postings list each stored cell that is live at now.
func checkIndexes(table *schema.Table, s *sources, now row.Seconds) error {
	indexes := term.Indexes(table)
	for _, stored := range s.runs {
		for _, segment := range stored.Segments {
			for i := range indexes {
				if key := findUnlisted(table, &indexes[i], s.edition, segment, now); key != nil {
					return fmt.Errorf("the index on %s of %s lacks a row with the token %d: drop it and create it again",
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
