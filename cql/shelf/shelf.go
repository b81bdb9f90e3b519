// Package shelf decides which dropped tables are kept, and how tables come back, from there or from a backup.
// It only derives one catalog from another: the rows stay under their table's id all along.
//
// The catalog is the only judge of what is kept. Ranges remove a table's rows once it has left the catalog, to
// which it never returns, so an undrop cannot race with a purge.
package shelf

import (
	"maps"
	"slices"
	"time"

	"flotilla/cql/schema"
)

const (
	keepDropped = 24 * time.Hour
	// A restore that has not finished in this time was abandoned.
	keepRestoring = 7 * 24 * time.Hour
	// Each schema change stores the whole catalog, and test suites truncate thousands of times.
	maxDrops = 256
)

// KeptUntil returns when a table leaves the shelf.
func KeptUntil(s *schema.Shelved) time.Time {
	if s.Reason == schema.Restoring {
		return time.UnixMicro(s.Micros).Add(keepRestoring)
	}
	return time.UnixMicro(s.Micros).Add(keepDropped)
}

// Expired returns the tables whose time is up.
func Expired(catalog *schema.Catalog, now time.Time) (ids []schema.TableID) {
	for _, s := range catalog.Shelf() {
		if KeptUntil(s).Before(now) {
			ids = append(ids, s.Table.ID)
		}
	}
	return ids
}

// Discard returns the catalog without some shelved tables, or nil if it has none of them.
func Discard(catalog *schema.Catalog, ids []schema.TableID) (*schema.Catalog, error) {
	delta := catalog.NewDelta()
	delta.Unshelved = slices.DeleteFunc(slices.Clone(ids), func(id schema.TableID) bool { return catalog.Shelved(id) == nil })
	if delta.IsEmpty() {
		return nil, nil
	}
	return catalog.Apply(delta)
}

// Keep completes the change from before to after, by shelving the tables that it takes away.
func Keep(before, after *schema.Catalog, now time.Time) (*schema.Catalog, error) {
	delta := amend(after)
	for _, table := range before.Tables() {
		if after.TableByID(table.ID) == nil && !table.IsView() {
			delta.Shelved = append(delta.Shelved, shelve(before, after, table, now))
		}
	}
	if delta.IsEmpty() {
		return after, nil
	}
	delta.Unshelved = crowdedOut(after)
	return after.Apply(delta)
}

// amend starts a delta that adds to a catalog which is not committed yet.
func amend(catalog *schema.Catalog) *schema.Delta {
	return &schema.Delta{From: catalog.Version, To: catalog.Version, LastTableID: catalog.LastTableID}
}

func shelve(before, after *schema.Catalog, table *schema.Table, now time.Time) *schema.Shelved {
	keyspace := before.Keyspace(table.Keyspace)
	s := &schema.Shelved{
		Table: table, Micros: now.UnixMicro(), Keyspace: settingsOf(keyspace), Types: typesOf(keyspace, table), Views: keyspace.Views(table),
	}
	switch successor := after.Table(table.Keyspace, table.Name); {
	case after.Keyspace(table.Keyspace) == nil:
		s.Reason = schema.KeyspaceDropped
	case successor == nil:
		s.Reason = schema.TableDropped
	case before.Shelved(successor.ID) != nil:
		s.Reason = schema.Replaced
	default:
		s.Reason = schema.Truncated
	}
	resources := []schema.Resource{schema.KeyspaceResource(table.Keyspace), schema.TablesResource(table.Keyspace)}
	for _, t := range append(keyspace.Views(table), table) {
		resources = append(resources, schema.TableResource(t.Keyspace, t.Name))
	}
	resources = slices.DeleteFunc(resources, after.Has)
	for _, role := range before.Roles() {
		lost := maps.Clone(role.Grants)
		maps.DeleteFunc(lost, func(r schema.Resource, _ schema.Permissions) bool { return !slices.Contains(resources, r) })
		if len(lost) > 0 {
			s.Grants = append(s.Grants, &schema.Role{Name: role.Name, Created: role.Created, Grants: lost})
		}
	}
	return s
}

// crowdedOut returns the tables of the drop that must make room for one more: the oldest under the name that has
// the most. So a loop of TRUNCATEs pushes out only its own kind. The tables of one statement count as one drop.
func crowdedOut(catalog *schema.Catalog) []schema.TableID {
	drops, counts := map[int64][]schema.TableID{}, map[string]int{}
	var most int
	var victim int64
	for _, s := range catalog.Shelf() {
		if s.Reason == schema.Restoring {
			continue
		}
		if drops[s.Micros] = append(drops[s.Micros], s.Table.ID); len(drops[s.Micros]) > 1 {
			continue
		}
		name := s.Table.String()
		if counts[name]++; counts[name] >= most {
			most, victim = counts[name], s.Micros
		}
	}
	if len(drops) < maxDrops {
		return nil
	}
	return drops[victim]
}

// Stage returns the catalog with an empty, hidden table for each of source's, and their ids. It discards those of
// an earlier restore under the same names.
func Stage(catalog, source *schema.Catalog, now time.Time) (*schema.Catalog, IDs, error) {
	delta, ids := catalog.NewDelta(), IDs{}
	for _, s := range catalog.Shelf() {
		if s.Reason == schema.Restoring && source.Table(s.Table.Keyspace, s.Table.Name) != nil {
			delta.Unshelved = append(delta.Unshelved, s.Table.ID)
		}
	}
	for _, table := range Stored(source) {
		delta.LastTableID++
		hidden := *table
		hidden.ID, hidden.Version, hidden.Indexes = delta.LastTableID, delta.To, nil
		ids[table.ID] = hidden.ID
		delta.Shelved = append(delta.Shelved, &schema.Shelved{Table: &hidden, Reason: schema.Restoring, Micros: now.UnixMicro()})
	}
	next, err := catalog.Apply(delta)
	return next, ids, err
}
