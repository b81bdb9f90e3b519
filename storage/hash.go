package storage

import (
	"cmp"
	"encoding/binary"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"

	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

// Hash, inside a batch, pins the present content. Call the result exactly once, on any goroutine: it returns
// a hash of the cells and the deletes still in grace, which is equal on replicas that applied the same commands.
// It fails if an index does not match its table.
func (r *Range) Hash() func() (uint64, error) {
	v, err := r.hold()
	if err != nil {
		return func() (uint64, error) { return 0, err }
	}
	clock, ids := row.SecondsOf(r.clock), v.tableIDs()
	tables, dropped := make([]sources, len(ids)), make([][]schema.ColumnID, len(ids))
	for i, id := range ids {
		tables[i], dropped[i] = v.table(id, v.active.Written(), nil), v.droppedColumns(id)
	}
	return func() (sum uint64, err error) {
		defer r.release(v, &err)
		defer file.Recover(&err, debug.SetPanicOnFault(true))
		w := rewriters.Get().(*rewriter)
		defer w.release()
		digest := xxhash.New()
		for i, id := range ids {
			w.sources, w.droppedColumns, w.clock, w.whole = tables[i], dropped[i], clock, true
			hashTable(digest, id, w)
			table := r.describe(id)
			if err := cmp.Or(checkIndexes(table, &tables[i], clock), checkPieces(table, &tables[i], clock)); err != nil {
				return 0, err
			}
		}
		return digest.Sum64(), nil
	}
}

func hashTable(digest *xxhash.Digest, id schema.TableID, w *rewriter) {
	var entry []byte
	w.each(firstKey, func(key []byte, v row.Version) bool {
		if v.Body == nil {
			return true
		}
		body := v.Body
		if key[len(row.Prefix(key))] != row.KindIntervals {
			body = v.CellBytes() // whether a row was settled depends on what had been merged
		}
		entry = entry[:0]
		for _, number := range []uint64{uint64(id), uint64(v.Timestamp), uint64(len(key)), uint64(len(body))} {
			entry = binary.AppendUvarint(entry, number)
		}
		entry = append(append(entry, key...), body...)
		_, _ = digest.Write(entry) // it cannot fail
		return true
	})
}
