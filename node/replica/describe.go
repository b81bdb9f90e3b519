package replica

import (
	"flotilla/cql/schema"
	"flotilla/storage"
)

// TableStats describes what a table holds here.
func (r *Replica) TableStats(id schema.TableID) storage.TableStats { return r.rows.TableStats(id) }

// Merges lists the merges that are due or under way here.
func (r *Replica) Merges() []storage.MergeStats { return r.rows.Merges() }
