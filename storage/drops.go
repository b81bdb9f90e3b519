package storage

import (
	"context"
	"maps"
	"slices"

	"flotilla/cql/schema"
)

// DropTable, inside a batch, removes a table for good. Its space is freed after the next flush.
func (r *Range) DropTable(id schema.TableID) {
	active := r.view.Load().active
	dropped := append(slices.Clone(active.droppedTables()), id, HeldID(id))
	active.dropped.Store(&dropped)
}

func (g *generation) droppedTables() []schema.TableID {
	if dropped := g.dropped.Load(); dropped != nil {
		return *dropped
	}
	return nil
}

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

func (v *view) isDropped(table schema.TableID) bool {
	return v.edition.Trees[table].Dropped || slices.Contains(v.active.droppedTables(), table) ||
		v.frozen != nil && slices.Contains(v.frozen.droppedTables(), table)
}

// FinishDrops, outside a batch, lets a table or a column that was dropped be written again. It removes their old cells
// now, as a later merge would take the new ones too. Its errors are as Split's.
func (r *Range) FinishDrops(ctx context.Context, table *schema.Table) error {
	tableDropped := func() bool {
		v := r.view.Load()
		return v.isDropped(table.ID) || v.isDropped(HeldID(table.ID))
	}
	isBack := func(id schema.ColumnID) bool { return table.ColumnByID(id) != nil }
	if !tableDropped() && !slices.ContainsFunc(r.view.Load().droppedColumns(table.ID), isBack) {
		return nil
	}
	err := r.Flush()
	for err == nil && tableDropped() {
		r.merging.Lock()
		if err = r.Err(); err == nil {
			_, err = r.stepMerge()
		}
		r.merging.Unlock()
	}
	if err == nil {
		err = r.MergeAll(ctx, table.ID)
	}
	return r.failUnlessRepeatable(ctx, err)
}
