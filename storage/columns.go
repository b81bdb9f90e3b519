package storage

import (
	"maps"
	"slices"

	"flotilla/cql/schema"
)

type columnsByTable = map[schema.TableID][]schema.ColumnID

// DropColumns, inside a batch, removes columns' cells for good, in a merge after the next flush. Not before: the
// commands that a crash makes the owner apply again may still read them.
func (r *Range) DropColumns(table schema.TableID, columns []schema.ColumnID) {
	active := r.view.Load().active
	dropped := columnsByTable{}
	maps.Copy(dropped, active.droppedColumns())
	dropped[table] = slices.Concat(dropped[table], columns)
	active.columns.Store(&dropped)
}

func (g *generation) droppedColumns() columnsByTable {
	if dropped := g.columns.Load(); dropped != nil {
		return *dropped
	}
	return nil
}

// droppedColumns returns those of a table whose cells may still be anywhere in the view.
func (v *view) droppedColumns(table schema.TableID) []schema.ColumnID {
	dropped := slices.Concat(v.edition.Trees[table].DroppedColumns, v.active.droppedColumns()[table])
	if v.frozen != nil {
		dropped = append(dropped, v.frozen.droppedColumns()[table]...)
	}
	return dropped
}
