package replica

import "flotilla/cql/schema"

// tableByID implements storage.Hooks.Table.
func (r *Replica) tableByID(id schema.TableID) *schema.Table {
	if tables := r.tables.Load(); tables != nil {
		return tables.byID[id].Table
	}
	return nil
}

// IndexIsBuilt reports whether reads of this replica can use an index.
func (r *Replica) IndexIsBuilt(table *schema.Table, index *schema.Index) bool {
	return r.rows.IndexIsBuilt(table, index)
}
