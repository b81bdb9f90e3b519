package replica

import (
	"flotilla/cql/schema"
	"flotilla/storage"
)

// TableStats describes what a table holds here.
func (r *Replica) TableStats(id schema.TableID) storage.TableStats { return r.rows.TableStats(id) }

// Background lists the work on the range's file.
func (r *Replica) Background() (running, due []storage.Task) {
	return r.rows.Tasks(), r.rows.DueMerges()
}

// IndexStats describes an index here.
func (r *Replica) IndexStats(table *schema.Table, index *schema.Index) (storage.IndexStats, error) {
	return r.rows.IndexStats(table, index)
}

// Estimates returns roughly what each table holds here.
func (r *Replica) Estimates() map[schema.TableID]storage.Estimate { return r.rows.Estimates() }

// StoredBytes returns the size of the flushed rows.
func (r *Replica) StoredBytes() int64 { return r.rows.StoredBytes() }
