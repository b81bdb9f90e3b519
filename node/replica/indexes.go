package replica

import (
	"flotilla/cql/schema"
	"flotilla/storage"
)

// tableByID implements storage.Hooks.Table.
func (r *Replica) tableByID(id schema.TableID) *schema.Table {
	if tables := r.tables.Load(); tables != nil {
		return tables.byID[id].Table
	}
	return nil
}

// IndexStats describes an index here.
func (r *Replica) IndexStats(table *schema.Table, index *schema.Index) (storage.IndexStats, error) {
	return r.rows.IndexStats(table, index)
}
