package replica

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/view"
	"flotilla/node/command"
)

// tableSet is a range's descriptors at one catalog version. It never changes once it is shared.
type tableSet struct {
	version schema.Version
	byID    map[schema.TableID]installedTable
	views   map[schema.TableID][]*view.View // by the id of their table
}

type installedTable struct {
	*schema.Table
	encoded []byte
}

// with returns the set at a later version, with the given descriptors added or replaced, and some dropped.
func (s *tableSet) with(version uint64, encoded [][]byte, dropped ...uint32) (*tableSet, error) {
	next := &tableSet{version: schema.Version(version), byID: map[schema.TableID]installedTable{}}
	maps.Copy(next.byID, s.byID)
	for _, descriptor := range encoded {
		table := new(schema.Table)
		if err := json.Unmarshal(descriptor, table); err != nil {
			return nil, err
		}
		next.byID[table.ID] = installedTable{table, descriptor}
	}
	for _, id := range dropped {
		delete(next.byID, schema.TableID(id))
	}
	return next, next.findViews()
}

// tableByID implements storage.Hooks.Table.
func (r *Replica) tableByID(id schema.TableID) *schema.Table {
	if tables := r.tables.Load(); tables != nil {
		return tables.byID[id].Table
	}
	return nil
}

// finishUndoneDrops runs before the entry of an InstallTables. Metadata that was recovered from a lagging replica may
// bring back a column or a table whose cells this range is still removing. They come back empty on every replica.
func (r *Replica) finishUndoneDrops(stopping context.Context, body []byte) {
	var install peerpb.InstallTables
	mustDecode(install.UnmarshalVT(body))
	if r.failed.Load() || install.FromVersion != uint64(r.tables.Load().version) {
		return
	}
	for _, encoded := range install.Tables {
		table := new(schema.Table)
		mustDecode(json.Unmarshal(encoded, table))
		r.insist(stopping, "finish a drop", func() error { return r.rows.FinishDrops(stopping, table) })
	}
}

func (r *Replica) applyInstall(body []byte) {
	var install peerpb.InstallTables
	mustDecode(install.UnmarshalVT(body))
	before := r.state.tables
	if install.FromVersion != uint64(before.version) {
		return
	}
	after, err := before.with(install.ToVersion, install.Tables, install.Dropped...)
	mustDecode(err)
	for _, id := range install.Dropped {
		r.state.dropped[id] = int64(r.state.time)
	}
	r.state.tables = after
	r.reviseViewWork(before)
	r.dropColumns(before, after)
	for _, id := range slices.Sorted(maps.Keys(r.state.dropped)) {
		if after.byID[schema.TableID(id)].Table != nil {
			r.undrop(id)
		}
	}
}

// dropColumns has storage remove the cells of the columns that a change of descriptors takes away.
func (r *Replica) dropColumns(before, after *tableSet) {
	for id, old := range before.byID {
		table := after.byID[id].Table
		if table == nil || table == old.Table {
			continue
		}
		var dropped []schema.ColumnID
		for _, column := range old.Columns {
			if table.ColumnByID(column.ID) == nil {
				dropped = append(dropped, column.ID)
			}
		}
		if len(dropped) > 0 {
			r.rows.DropColumns(id, dropped)
		}
	}
}

// keepLateItem keeps part of a batch that another range committed before its table's DROP or TRUNCATE. Without it, an
// undrop would bring back only the batch's other parts. It goes when the table's rows do.
func (r *Replica) keepLateItem(table schema.TableID, asOf partition.Micros, mutation []byte) {
	id := uint32(table)
	r.state.lateItems[id] = command.AppendDeliver(r.state.lateItems[id], asOf, mutation)
	if _, known := r.state.dropped[id]; !known { // the table may have come and gone between two installs
		r.state.dropped[id] = int64(r.state.time)
	}
}

func (r *Replica) undrop(id uint32) {
	late := r.state.lateItems[id]
	delete(r.state.dropped, id)
	delete(r.state.lateItems, id)
	r.startSweep(schema.TableID(id)) // the drop may have cut one short
	r.applyDelivery(late)            // what that owes to other ranges is left to Tend
}
